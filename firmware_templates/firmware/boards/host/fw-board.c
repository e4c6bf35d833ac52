/* This computer as a board: a library, to which Python gives the bytes and the time. */
#include <stddef.h>

#include "fw-board.h"
#include "fw-protocol.h"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

typedef void (*SpiDevice)(uint8_t *frame, uint8_t size);

static SpiDevice device;
static uint32_t now_us;
static uint8_t *written;
static size_t room;

void board_start_spi(void) {}
bool board_start(void) { return false; }
uint32_t board_micros(void) { return now_us; }
bool board_can_write(void) { return room > 0; }
void board_feed_watchdog(void) {}

void board_write(uint8_t byte)
{
    *written++ = byte;
    room--;
}

void board_spi_exchange(uint8_t *frame, uint8_t size)
{
    if (device != NULL) device(frame, size);
}

EXPORTED void host_start(SpiDevice attached)
{
    device = attached;
    fw_start();
}

/* Takes these bytes in at this time, and gives how many it wrote back. */
EXPORTED size_t host_run(uint32_t micros, const uint8_t *in, size_t count, uint8_t *out, size_t size)
{
    now_us = micros;
    written = out;
    room = size;
    for (size_t i = 0; i <= count; i++) {
        if (i < count) fw_receive(in[i]);
        while ((i == count || !in[i]) && fw_poll() && room) {}
    }
    return size - room;
}

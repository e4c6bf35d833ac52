#include "fw-link.h"

#include <stddef.h>

#include "fw-board.h"

#define CRC_BYTES 4
#define CRC_RESIDUE 0xDEBB20E3UL /* what a frame and its own CRC leave in the register */
#define LONGEST_BLOCK 0xFF

static Frame incoming;
static volatile uint16_t complete; /* the size of `incoming`, once it belongs to the main loop */
static uint8_t outgoing[sizeof(Frame) + sizeof(Frame) / 254 + 3];
static uint16_t sent, to_send;

static uint32_t crc_register(const uint8_t *bytes, uint16_t size)
{
    uint32_t crc = 0xFFFFFFFFUL;
    while (size--) {
        crc ^= *bytes++;
        for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xEDB88320UL : crc >> 1;
    }
    return crc;
}

/* Undoes COBS as the bytes come, so that no queue can overflow. */
void fw_receive(uint8_t byte)
{
    static uint16_t size;
    static uint8_t left_in_block;
    static bool zero_is_owed, spoilt;

    if (byte == 0) {
        if (!spoilt && !left_in_block && size >= FRAME_OVERHEAD) complete = size;
        size = left_in_block = 0;
        zero_is_owed = spoilt = false;
        return;
    }
    bool stores = true;
    if (left_in_block) {
        left_in_block--;
    } else {
        stores = zero_is_owed;
        zero_is_owed = byte != LONGEST_BLOCK;
        left_in_block = (uint8_t)(byte - 1);
        byte = 0;
    }
    spoilt = spoilt || complete || (stores && size == sizeof incoming);
    if (stores && !spoilt) ((volatile uint8_t *)&incoming)[size++] = byte;
}

const Frame *link_request(uint16_t *payload_size)
{
    if (!complete) return NULL;
    const uint16_t size = complete; /* read again: on an 8-bit core the first read can be torn */
    if (crc_register((const uint8_t *)&incoming, size) != CRC_RESIDUE) {
        link_release();
        return NULL;
    }
    *payload_size = (uint16_t)(size - FRAME_OVERHEAD);
    return &incoming;
}

void link_release(void)
{
    complete = 0;
}

void link_send(Frame *frame, uint16_t payload_size)
{
    uint8_t *const bytes = (uint8_t *)frame;
    uint16_t size = (uint16_t)(payload_size + FRAME_OVERHEAD - CRC_BYTES);
    frame->version = PROTOCOL_VERSION;
    uint32_t crc = ~crc_register(bytes, size);
    for (uint8_t i = 0; i < CRC_BYTES; i++, crc >>= 8) bytes[size++] = (uint8_t)crc;

    uint16_t code_at = 1, end = 2;
    for (uint16_t i = 0; i < size; i++) {
        if (bytes[i]) outgoing[end++] = bytes[i];
        if (!bytes[i] || end - code_at == LONGEST_BLOCK) {
            outgoing[code_at] = (uint8_t)(end - code_at);
            code_at = end++;
        }
    }
    outgoing[code_at] = (uint8_t)(end - code_at);
    outgoing[0] = outgoing[end++] = 0;
    sent = 0;
    to_send = end;
}

bool link_pump(void)
{
    while (sent < to_send && board_can_write()) board_write(outgoing[sent++]);
    return sent < to_send;
}

/* An Arduino under libsimavr, with its serial port and a device on its SPI pins. */
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <simavr/avr_ioport.h>
#include <simavr/avr_spi.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>

#define QUEUE 8192
#define SPI_BYTES 64

/* Called with `ended` 0 to fill in the reply, and with 1 when `size` bytes have been sent. */
typedef void (*SpiDevice)(int ended, uint8_t *frame, int size);

typedef struct {
    avr_t *avr;
    SpiDevice device;
    uint8_t to_chip[QUEUE], from_chip[QUEUE], reply[SPI_BYTES], command[SPI_BYTES];
    size_t queued, taken, received;
    int is_full, is_selected, spi_count, has_a_frame;
} Board;

static void quiet(avr_t *avr, const int level, const char *format, va_list arguments)
{
    (void)avr, (void)level, (void)format, (void)arguments;
}

static void do_not_wait(avr_t *avr, avr_cycle_count_t cycles)
{
    (void)avr, (void)cycles;
}

static avr_irq_t *uart(Board *board, int which)
{
    return avr_io_getirq(board->avr, AVR_IOCTL_UART_GETIRQ('0'), which);
}

static avr_irq_t *spi(Board *board, int which)
{
    return avr_io_getirq(board->avr, AVR_IOCTL_SPI_GETIRQ(0), which);
}

static void on_serial_byte(avr_irq_t *irq, uint32_t byte, void *context)
{
    Board *board = context;
    (void)irq;
    board->has_a_frame |= byte == 0 && board->received > 0;
    if (board->received < QUEUE) board->from_chip[board->received++] = (uint8_t)byte;
}

static void on_serial_room(avr_irq_t *irq, uint32_t value, void *context)
{
    Board *board = context;
    board->is_full = irq == uart(board, UART_IRQ_OUT_XOFF) && value;
}

static void on_select(avr_irq_t *irq, uint32_t level, void *context)
{
    Board *board = context;
    (void)irq;
    if (!level && !board->is_selected) {
        board->spi_count = 0;
        board->device(0, board->reply, SPI_BYTES);
    } else if (level && board->is_selected) {
        board->device(1, board->command, board->spi_count);
    }
    board->is_selected = !level;
}

static void on_spi_byte(avr_irq_t *irq, uint32_t byte, void *context)
{
    Board *board = context;
    (void)irq;
    if (board->is_selected && board->spi_count < SPI_BYTES) {
        board->command[board->spi_count] = (uint8_t)byte;
        avr_raise_irq(spi(board, SPI_IRQ_INPUT), board->reply[board->spi_count++]);
    }
}

void board_reset(void *context, uint32_t start)
{
    Board *board = context;
    uint32_t no_console_and_no_pauses = 0;
    board->avr->reset_pc = start;
    avr_reset(board->avr);
    avr_regbit_set(board->avr, board->avr->reset_flags.extrf);
    avr_ioctl(board->avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console_and_no_pauses);
    board->is_full = board->is_selected = 0;
    board->queued = board->taken = 0;
}

void *board_open(const char *model, const uint8_t *flash, uint32_t size, int select_pin, SpiDevice device)
{
    avr_global_logger_set(quiet);
    Board *board = calloc(1, sizeof *board);
    avr_t *avr = board->avr = avr_make_mcu_by_name(model);
    avr_init(avr);
    avr->frequency = 16000000;
    avr->sleep = do_not_wait;
    avr->codeend = avr->flashend;
    memcpy(avr->flash, flash, size);
    avr_irq_register_notify(uart(board, UART_IRQ_OUTPUT), on_serial_byte, board);
    avr_irq_register_notify(uart(board, UART_IRQ_OUT_XON), on_serial_room, board);
    avr_irq_register_notify(uart(board, UART_IRQ_OUT_XOFF), on_serial_room, board);
    if ((board->device = device) != NULL) {
        avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), select_pin), on_select, board);
        avr_irq_register_notify(spi(board, SPI_IRQ_OUTPUT), on_spi_byte, board);
    }
    board_reset(board, 0);
    return board;
}

void board_close(void *context)
{
    Board *board = context;
    avr_terminate(board->avr);
    free(board->avr);
    free(board);
}

uint64_t board_cycles(void *context)
{
    return ((Board *)context)->avr->cycle;
}

/* As if the program had gone astray, for trying the watchdog. */
void board_jump(void *context, uint32_t address)
{
    avr_t *avr = ((Board *)context)->avr;
    avr->pc = address;
    avr->state = cpu_Running;
}

void board_write(void *context, const uint8_t *bytes, size_t count)
{
    Board *board = context;
    if (board->taken == board->queued) board->taken = board->queued = 0;
    for (; count && board->queued < QUEUE; count--) board->to_chip[board->queued++] = *bytes++;
}

/* Runs to this cycle, or if `out` is given to the end of a frame. Gives the bytes put there. */
size_t board_run(void *context, uint64_t until, uint8_t *out)
{
    Board *board = context;
    avr_t *avr = board->avr;
    while (avr->cycle < until && !(out && board->has_a_frame)) {
        if (board->taken < board->queued && !board->is_full) {
            avr_raise_irq(uart(board, UART_IRQ_INPUT), board->to_chip[board->taken++]);
        }
        const int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) avr->cycle = until;
    }
    const size_t count = out ? board->received : 0;
    if (out) {
        memcpy(out, board->from_chip, count);
        board->received = 0;
        board->has_a_frame = 0;
    }
    return count;
}

/* The BBC micro:bit v1. Its nRF51 has no SysTick. */
#include "fw-board.h"
#include "fw-cortex-m.h"
#include "fw-protocol.h"

#define HFCLKSTART REGISTER(0x40000000UL)
#define UART(offset) REGISTER(0x40002000UL + (offset))
#define SPI(offset) REGISTER(0x40003000UL + (offset))
#define TIMER0(offset) REGISTER(0x40008000UL + (offset))
#define TIMER1(offset) REGISTER(0x40009000UL + (offset))
#define WDT(offset) REGISTER(0x40010000UL + (offset))
#define GPIO(offset) REGISTER(0x50000000UL + (offset))
#define UART_INTERRUPT 2
#define TIMER1_INTERRUPT 9

enum { START = 0x000, STARTTX = 0x008, CAPTURE0 = 0x040, RXDRDY = 0x108, READY = 0x108, TXDRDY = 0x11C };
enum { COMPARE0 = 0x140, SHORTS = 0x200, INTENSET = 0x304, ENABLE = 0x500, RXD = 0x518, TXD = 0x51C };
enum { PSELSCK = 0x508, PSELMOSI = 0x50C, PSELMISO = 0x510, PSELTXD = 0x50C, PSELRXD = 0x514 };
enum { BAUDRATE = 0x524, FREQUENCY = 0x524, CONFIG = 0x554, BITMODE = 0x508, PRESCALER = 0x510 };
enum { CC0 = 0x540, CRV = 0x504, RR0 = 0x600, OUTSET = 0x508, OUTCLR = 0x50C, PIN_CNF = 0x700 };
enum { SELECT_PIN = 16, MOSI_PIN = 21, MISO_PIN = 22, SCK_PIN = 23, TX_PIN = 24, RX_PIN = 25 };
enum { OUTPUT = 1, PULLED_UP_INPUT = 3 << 2 };

#if BAUD != 115200
#error "BAUDRATE below is for 115200"
#endif

static bool has_written;

static void set_up_pin(uint32_t pin, uint32_t how)
{
    GPIO(OUTSET) = 1UL << pin;
    GPIO(PIN_CNF + 4 * pin) = how;
}

void board_start_spi(void)
{
    set_up_pin(SELECT_PIN, OUTPUT);
    set_up_pin(SCK_PIN, OUTPUT);
    set_up_pin(MOSI_PIN, OUTPUT);
    set_up_pin(MISO_PIN, PULLED_UP_INPUT); /* with no cable it reads as ones, which are no rig's id */
    SPI(PSELSCK) = SCK_PIN;
    SPI(PSELMOSI) = MOSI_PIN;
    SPI(PSELMISO) = MISO_PIN;
    SPI(FREQUENCY) = 0x10000000UL;
    SPI(CONFIG) = 1 << 2; /* clock idle high */
    SPI(ENABLE) = 1;
}

bool board_start(void)
{
    HFCLKSTART = 1;
    set_up_pin(TX_PIN, OUTPUT);
    set_up_pin(RX_PIN, PULLED_UP_INPUT);
    UART(PSELTXD) = TX_PIN;
    UART(PSELRXD) = RX_PIN;
    UART(BAUDRATE) = 0x01D7E000UL;
    UART(ENABLE) = 4;
    UART(INTENSET) = 1 << 2;
    UART(START) = UART(STARTTX) = 1;
    ENABLE_INTERRUPT(UART_INTERRUPT);

    TIMER0(BITMODE) = 3;
    TIMER0(PRESCALER) = TIMER1(PRESCALER) = 4;
    TIMER1(CC0) = 1000;
    TIMER1(SHORTS) = 1;
    TIMER1(INTENSET) = 1UL << 16;
    TIMER0(START) = TIMER1(START) = 1;
    ENABLE_INTERRUPT(TIMER1_INTERRUPT);

    WDT(CRV) = 32768; /* a second */
    WDT(START) = 1;
    return cortex_hung_before();
}

static void on_tick(void)
{
    TIMER1(COMPARE0) = 0;
    (void)TIMER1(COMPARE0); /* so that the event is clear before the handler ends */
    cortex_count_a_millisecond();
}

static void on_byte(void)
{
    while (UART(RXDRDY)) {
        UART(RXDRDY) = 0;
        fw_receive((uint8_t)UART(RXD));
    }
}

INTERRUPTS static const Handler interrupts[] = {
    [VECTOR(UART_INTERRUPT)] = on_byte,
    [VECTOR(TIMER1_INTERRUPT)] = on_tick,
};

uint32_t board_micros(void)
{
    TIMER0(CAPTURE0) = 1;
    return TIMER0(CC0);
}

bool board_can_write(void)
{
    return !has_written || UART(TXDRDY);
}

void board_write(uint8_t byte)
{
    has_written = true;
    UART(TXDRDY) = 0;
    UART(TXD) = byte;
}

void board_feed_watchdog(void)
{
    WDT(RR0) = 0x6E524635UL;
    cortex_feed_watchdog();
}

void board_spi_exchange(uint8_t *frame, uint8_t size)
{
    GPIO(OUTSET) = 1UL << SELECT_PIN;
    SPI(READY) = 0;
    GPIO(OUTCLR) = 1UL << SELECT_PIN;
    for (; size; size--, frame++) {
        SPI(TXD) = *frame;
        cortex_await(&SPI(READY), 1);
        SPI(READY) = 0;
        *frame = (uint8_t)SPI(RXD);
    }
    GPIO(OUTSET) = 1UL << SELECT_PIN;
}

/* All that a board's folder gives the portable core, and all that it calls there. */
#ifndef FW_BOARD_H
#define FW_BOARD_H

#include <stdbool.h>
#include <stdint.h>

void board_start_spi(void);  /* mode 2, 1 MHz, first of all */
bool board_start(void);      /* the rest; true if fw_hung caused this start */
uint32_t board_micros(void); /* wraps */
bool board_can_write(void);
void board_write(uint8_t byte);
void board_feed_watchdog(void);
/* One frame, with the reply in its place. It also ends a frame that an interrupt cut short. */
void board_spi_exchange(uint8_t *frame, uint8_t size);

void fw_start(void);
bool fw_poll(void);            /* false if there is nothing to do before the next interrupt */
void fw_receive(uint8_t byte); /* from the serial port's interrupt */
void fw_hung(void);            /* from the watchdog's, before the board restarts */

#endif

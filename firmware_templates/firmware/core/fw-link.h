/* Frames on the serial port. */
#ifndef FW_LINK_H
#define FW_LINK_H

#include <stdbool.h>
#include <stdint.h>

#include "fw-protocol.h"

/* A frame whose CRC is right, or null. No other is taken in until link_release. */
const Frame *link_request(uint16_t *payload_size);
void link_release(void);

void link_send(Frame *frame, uint16_t payload_size);
bool link_pump(void); /* true while bytes are still to go */

#endif

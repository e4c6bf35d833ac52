/* The rig's Embedded panel, over SPI. It holds its last command for ever. */
#ifndef FW_RIG_H
#define FW_RIG_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t pitch;
    int16_t milliamps[2], speeds[2]; /* rad/s */
    uint8_t status;
    int16_t accel_x, accel_z;
    uint16_t base_id, core_id;
} Sample;

void rig_off_and_clear(void); /* amplifiers off, and the counts cleared */
void rig_exchange(bool amplifiers_on, int32_t microvolts, Sample *sample);

#endif

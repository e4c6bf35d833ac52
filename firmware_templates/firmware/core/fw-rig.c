#include "fw-rig.h"

#include "fw-board.h"
#include "fw-constants.h"

static void put16(uint8_t *at, uint16_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static uint16_t get16(const uint8_t *at)
{
    return (uint16_t)((uint16_t)at[0] << 8 | at[1]);
}

static uint32_t get24(const uint8_t *at)
{
    return (uint32_t)at[0] << 16 | get16(at + 1);
}

static int16_t get_little(const uint8_t *at)
{
    return (int16_t)(uint16_t)((uint16_t)at[1] << 8 | at[0]);
}

static void fill_with_amplifiers_off(uint8_t *frame)
{
    /* volatile keeps this from becoming a call of memset, which the Arm boards do not have. */
    for (uint8_t i = 0; i < SPI_FRAME_BYTES; i++) ((volatile uint8_t *)frame)[i] = 0;
    frame[SPI_BASE_MODE_AT] = frame[SPI_CORE_MODE_AT] = 1;
    frame[SPI_BASE_MASK_AT] = SPI_WRITE_LEDS;
    frame[SPI_CORE_MASK_AT] = SPI_WRITE_MOTORS;
    put16(frame + SPI_RED_AT, SPI_LARGEST_DUTY);
}

void rig_off_and_clear(void)
{
    uint8_t frame[SPI_FRAME_BYTES];
    fill_with_amplifiers_off(frame);
    frame[SPI_BASE_MASK_AT] |= SPI_LOAD_BASE_COUNTERS;
    frame[SPI_CORE_MASK_AT] |= SPI_LOAD_CORE_COUNTERS;
    board_spi_exchange(frame, SPI_FRAME_BYTES);
}

static uint16_t motor_word(int32_t duty)
{
    return (uint16_t)(SPI_AMPLIFIER_ON | ((uint32_t)duty & 0x7FFF));
}

static int16_t speed_of(uint32_t tachometer)
{
    const uint32_t ticks = tachometer & SPI_TACHOMETER_STOPPED;
    /* So short a period is no real speed, and must not pass for a rotor that turns. */
    const int16_t size = ticks < 64 ? 0 : (int16_t)(SPI_RAD_S_TIMES_TICKS / ticks);
    return tachometer > SPI_TACHOMETER_STOPPED ? size : (int16_t)-size;
}

void rig_exchange(bool amplifiers_on, int32_t microvolts, Sample *sample)
{
    uint8_t frame[SPI_FRAME_BYTES];
    fill_with_amplifiers_off(frame);
    if (amplifiers_on) {
        int32_t duty = microvolts / SPI_MICROVOLTS_A_DUTY;
        duty = duty > SPI_LARGEST_DUTY ? SPI_LARGEST_DUTY : duty < -SPI_LARGEST_DUTY ? -SPI_LARGEST_DUTY : duty;
        put16(frame + SPI_RED_AT, 0);
        put16(frame + SPI_GREEN_AT, SPI_LARGEST_DUTY);
        put16(frame + SPI_MOTORS_AT, motor_word(duty));
        put16(frame + SPI_MOTORS_AT + 2, motor_word(-duty));
    }
    board_spi_exchange(frame, SPI_FRAME_BYTES);

    sample->pitch = (int32_t)(get24(frame + SPI_PITCH_AT) ^ 0x800000UL) - 0x800000L;
    for (uint8_t motor = 0; motor < 2; motor++) {
        const int32_t counts = (int32_t)get16(frame + SPI_CURRENTS_AT + 2 * motor) - SPI_ZERO_CURRENT;
        sample->milliamps[motor] = (int16_t)(counts * 1000 / SPI_COUNTS_AN_AMPERE);
        sample->speeds[motor] = speed_of(get24(frame + SPI_TACHOMETERS_AT + 3 * motor));
    }
    sample->status = frame[SPI_STATUS_AT];
    sample->accel_x = get_little(frame + SPI_ACCELEROMETER_AT);
    sample->accel_z = get_little(frame + SPI_ACCELEROMETER_AT + 4);
    sample->base_id = get16(frame + SPI_BASE_ID_AT);
    sample->core_id = get16(frame + SPI_CORE_ID_AT);
}

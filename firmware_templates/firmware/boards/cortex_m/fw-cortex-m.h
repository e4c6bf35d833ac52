/* What the Cortex-M boards share. */
#ifndef FW_CORTEX_M_H
#define FW_CORTEX_M_H

#include <stdbool.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define ENABLE_INTERRUPT(number) (REGISTER(0xE000E100UL + 4 * ((number) / 32)) = 1UL << (number) % 32)
#define INTERRUPTS __attribute__((used, section(".interrupts")))
#define SYSTICK_VECTOR 0
#define VECTOR(interrupt) (1 + (interrupt))

typedef void (*Handler)(void);

/* A watchdog that can still speak to the rig. The chip's own, which only resets, is behind it. */
void cortex_count_a_millisecond(void);
void cortex_feed_watchdog(void);
bool cortex_hung_before(void);
/* Waits a bounded time for any of these bits. */
void cortex_await(const volatile uint32_t *flags, uint32_t mask);

#endif

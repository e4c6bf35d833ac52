/* Calls one function of an AVR image under libsimavr. */
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <simavr/sim_avr.h>

static void quiet(avr_t *avr, const int level, const char *format, va_list arguments)
{
    (void)avr, (void)level, (void)format, (void)arguments;
}

void *chip_open(const char *model, const uint8_t *flash, uint32_t size)
{
    avr_global_logger_set(quiet);
    avr_t *avr = avr_make_mcu_by_name(model);
    if (avr) {
        avr_init(avr);
        memcpy(avr->flash, flash, size);
        avr->codeend = avr->flashend;
    }
    return avr;
}

void chip_close(void *chip)
{
    avr_terminate(chip);
    free(chip);
}

/* Registers, I/O and RAM, at their data addresses. */
uint8_t *chip_data(void *chip)
{
    return ((avr_t *)chip)->data;
}

/* Runs from `entry` until the code returns to address 0. Gives the cycles, or 0 if it does not. */
uint32_t chip_call(void *chip, uint32_t entry, uint32_t most_cycles, uint16_t *lowest_stack)
{
    avr_t *avr = chip;
    const avr_cycle_count_t start = avr->cycle;
    avr->pc = entry;
    avr->state = cpu_Running;
    while (avr->pc != 0) {
        if (avr_run(avr) != cpu_Running || avr->cycle - start > most_cycles) {
            return 0;
        }
        /* Between the writes of its two bytes the stack pointer means nothing. */
        const uint16_t next = (uint16_t)(avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8);
        const uint16_t stack = (uint16_t)(avr->data[R_SPL] | avr->data[R_SPH] << 8);
        if ((next & 0xF800) != 0xB800 /* OUT */ && stack < *lowest_stack) {
            *lowest_stack = stack;
        }
    }
    return (uint32_t)(avr->cycle - start);
}

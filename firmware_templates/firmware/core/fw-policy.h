/* The exported policy, under names that do not depend on its own. */
#ifndef FW_POLICY_H
#define FW_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "fw-protocol.h"

extern const uint32_t fw_hash_high, fw_hash_low;
extern const bool fw_fits_the_rig;

void fw_restart_policy(void);
int32_t fw_run_policy(int32_t pitch, int32_t target);
int32_t fw_to_microvolts(int32_t output);

/* Runs a test vector. Gives how many results it wrote, or 0 if it cannot take the request. */
uint16_t fw_try_policy(const Payload *request, uint16_t count, Payload *reply);

#endif

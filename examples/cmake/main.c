#include <stdio.h>

#include "policy.h"

int main(void)
{
    const policy_input_t in[policy_INPUT_COUNT] = {1000};
    policy_output_t out[policy_OUTPUT_COUNT];
    policy_step(in, out);
    printf("policy %s gives %ld\n", policy_HASH, (long)out[0]);
    return 0;
}

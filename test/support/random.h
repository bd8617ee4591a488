/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random numbers, so that a failure can be repeated: set PINPOOL_TEST_SEED. */
#ifndef PP_TEST_SUPPORT_RANDOM_H
#define PP_TEST_SUPPORT_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

static inline uint64_t random_seed(void)
{
    const char *seed = getenv("PINPOOL_TEST_SEED");

    return seed ? strtoull(seed, NULL, 0) : 1;
}

static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*state >> 32) * bound >> 32);
}

#endif

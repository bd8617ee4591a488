/* SPDX-License-Identifier: BSD-3-Clause */
/* The timed loops, compiled once for each contender around its get() and put(). */
#include "contrib/bench/cache/contender.h"

#define INTERIOR_LENGTH 1024

static uint64_t random_state = 1;
static size_t next_in_turn;

static inline uint64_t advance(uint64_t *state)
{
    return *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

static inline char *pick(const struct regions *regions, uint64_t random)
{
    return regions->base + ((random >> 32) * regions->count >> 32) * regions->stride;
}

void *contender_get(void *address, size_t length)
{
    return get(address, length);
}

void contender_put(void *registration)
{
    put(registration);
}

void loop_same(const struct regions *regions, size_t rounds)
{
    for (char *address = regions->base; rounds; rounds--)
        put(get(address, REGION_SIZE));
}

void loop_random(const struct regions *regions, size_t rounds)
{
    const struct regions local = *regions;
    uint64_t state = random_state;

    for (; rounds; rounds--)
        put(get(pick(&local, advance(&state)), REGION_SIZE));
    random_state = state;
}

void loop_interior(const struct regions *regions, size_t rounds)
{
    const struct regions local = *regions;
    uint64_t state = random_state;

    for (; rounds; rounds--) {
        size_t offset = (advance(&state) >> 16 & 0xffff) * (REGION_SIZE - INTERIOR_LENGTH) >> 16;
        put(get(pick(&local, state) + offset, INTERIOR_LENGTH));
    }
    random_state = state;
}

void loop_in_turn(const struct regions *regions, size_t rounds)
{
    for (; rounds; rounds--) {
        put(get(regions->base + next_in_turn * regions->stride, REGION_SIZE));
        next_in_turn = next_in_turn + 1 < regions->count ? next_in_turn + 1 : 0;
    }
}

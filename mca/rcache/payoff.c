/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether checks pay, for kinds that ask to be weighed (PINPOOL_MEMORY_WEIGH_CHECK).
 *
 * A token can cost as much as twenty pins, and a program may never come back for those hits. So
 * each cache keeps an account, in nanoseconds. Tokens are paid from it, and none is made while it
 * is in debt. A hit pays in the pin that it saved. A miss pays in a part of its own time, so that
 * caching starts again, and tokens that never pay off add no more than that part to the program's
 * misses.
 *
 * A pin is timed with its charge, and may have evicted or faulted pages in. So the quickest that
 * was seen among pins of about the same size stands for all of them.
 */
#include "mca/rcache/engine.h"
#include "opal/util/thread.h"

#include <time.h>

#define FIRST_CREDIT_NS (5 * (int64_t)PP_NS_PER_MS)
#define MOST_CREDIT_NS (100 * (int64_t)PP_NS_PER_MS)
#define ENOUGH_PINS 4
#define MISS_TIME_PER_CREDIT 4

static unsigned size_class(uint64_t bytes)
{
    return PP_MIN(63 - __builtin_clzll(bytes >> PP_LEASE_UNIT_BITS | 1), PP_PIN_SIZES - 1);
}

static void pay_in(struct pp_cache *cache, uint64_t nanoseconds)
{
    cache->payoff.balance = PP_MIN(cache->payoff.balance + (int64_t)nanoseconds, MOST_CREDIT_NS);
}

void pp_payoff_note_pin(struct pp_cache *cache, uint64_t bytes, uint64_t nanoseconds)
{
    uint32_t *quickest = &cache->payoff.quickest_pins[size_class(bytes)];
    uint8_t *timed = &cache->payoff.pins_timed[size_class(bytes)];

    if (!*timed || nanoseconds < *quickest)
        *quickest = PP_MIN(nanoseconds, UINT32_MAX);
    *timed += *timed < ENOUGH_PINS;
    pay_in(cache, *quickest / MISS_TIME_PER_CREDIT);
}

void pp_payoff_note_hit(struct pp_cache *cache, uint64_t bytes)
{
    pay_in(cache, cache->payoff.quickest_pins[size_class(bytes)]);
}

/* It is the thread's own time, so that a busy machine does not run up a debt. */
uint64_t pp_payoff_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * PP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Dropping the token is taken to cost half as much again. */
void pp_payoff_note_token(struct pp_cache *cache, uint64_t nanoseconds)
{
    cache->payoff.balance -= (int64_t)(nanoseconds + nanoseconds / 2);
}

bool pp_payoff_can_afford_token(const struct pp_cache *cache)
{
    return cache->payoff.balance + FIRST_CREDIT_NS > 0;
}

/* A miss unpins too, which is taken to last as long as the pin. But the first few pins of a size
   run on cold caches, and take several times as long as later ones would. */
uint64_t pp_payoff_time_of_a_miss(const struct pp_cache *cache, uint64_t bytes)
{
    uint64_t quickest = cache->payoff.quickest_pins[size_class(bytes)];

    return cache->payoff.pins_timed[size_class(bytes)] < ENOUGH_PINS ? quickest * 2 / 3
                                                                     : quickest * 2;
}

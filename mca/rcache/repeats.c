/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which ranges miss again, for kinds whose tokens cost more than a pin.
 *
 * A range gets a token at its second miss. If that does not pay off, because the token could not be
 * made or the entry went without a hit, the range must miss twice as often before the next try. So
 * buffers that are used once cost nothing, and hopeless ones little.
 *
 * The table is only a hint. It holds hashes, and forgets a range when another takes its place.
 */
#include "mca/rcache/check.h"
#include "mca/rcache/engine.h"

#define SLOTS 4096
#define MOST_FAILURES 6

static struct slot {
    uint32_t tag; /* 0 in an empty slot */
    uint8_t failures;
    uint8_t misses_to_wait;
} slots[SLOTS];

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t pp_repeats_key(const struct pp_cache *cache, const struct pp_request *request)
{
    return mix(mix(mix(cache->serial) + request->start) + request->end) | 1;
}

static struct slot *slot_of(uint64_t key)
{
    return &slots[(key >> 32) % SLOTS];
}

/* If a newcomer always took the slot, ranges that share one and come in turn would never be seen
   twice. So it does in half of the cases. */
static bool may_take(const struct slot *slot)
{
    static uint64_t tosses;

    return !slot->tag || mix(++tosses) >> 63;
}

bool pp_repeats_note_miss(uint64_t key)
{
    struct slot *slot = slot_of(key);

    if (slot->tag != (uint32_t)key) {
        if (may_take(slot))
            *slot = (struct slot){.tag = (uint32_t)key};
        return false;
    }
    if (!slot->misses_to_wait)
        return true;
    slot->misses_to_wait--;
    return false;
}

void pp_repeats_note_outcome(uint64_t key, bool token_paid_off)
{
    struct slot *slot = slot_of(key);

    if (slot->tag != (uint32_t)key)
        return;
    slot->failures = token_paid_off ? 0 : PP_MIN(slot->failures + 1, MOST_FAILURES);
    slot->misses_to_wait = (1U << slot->failures) - 1;
}

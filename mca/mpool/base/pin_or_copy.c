/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether a stream should pin a range that is not in the cache, or copy it. There are two reasons
 * to pin: that is the quicker way even for one use, or the range keeps coming back.
 */
#include "mca/mpool/base/stream.h"
#include "opal/util/compiler.h"
#include "opal/util/hash.h"
#include "opal/util/saturating.h"

#include <stdatomic.h>
#include <string.h>

/*
 * The quicker way for one use depends on the device, on the processor's caches and on the length.
 * So streams time both ways, for each doubling of the length.
 */

/* The dearer way is tried again from time to time, which adds one part in so many to the cost. */
#define TRIAL_PART 64
/* Copies that are this many times quicker than a pin are no longer timed, since that slows them. */
#define CLEAR_LEAD 6
#define SAMPLES_TO_TRUST 3 /* the first may have been interrupted */
#define RANGES_IN_AVERAGE 4
#define GIB ((double)(1 << 30))

struct pp_costs *pp_history_costs(struct pp_history *history, size_t length, bool is_private)
{
    if (length < PP_SHORTEST_PIN)
        return NULL;
    int doublings = 63 - __builtin_clzll(length / PP_SHORTEST_PIN);
    struct pp_costs *classes = is_private ? history->of_private_memory : history->of_other_memory;
    struct pp_costs *costs = &classes[PP_MIN(doublings, PP_LENGTH_CLASSES - 1)];

    atomic_store_explicit(&costs->length, length, memory_order_relaxed);
    return costs;
}

/* Copying is timed first. A pin then counts as free until it has been timed too. */
enum pp_way pp_costs_choose(struct pp_costs *costs)
{
    if (costs->samples[PP_COPY] < SAMPLES_TO_TRUST)
        return PP_COPY;
    enum pp_way cheaper = costs->of[PP_PIN] < costs->of[PP_COPY] ? PP_PIN : PP_COPY;
    enum pp_way dearer = cheaper == PP_PIN ? PP_COPY : PP_PIN;
    uint64_t spent = costs->spent + costs->of[cheaper];
    bool is_trial = spent > TRIAL_PART * pp_excess(costs->of[dearer], costs->of[cheaper]);

    atomic_store_explicit(&costs->spent, is_trial ? 0 : spent, memory_order_relaxed);
    return is_trial ? dearer : cheaper;
}

bool pp_costs_need_timing(const struct pp_costs *costs)
{
    return costs->of[PP_PIN] <= CLEAR_LEAD * costs->of[PP_COPY] ||
           costs->samples[PP_COPY] < SAMPLES_TO_TRUST;
}

/* A cost is a moving average over some ranges, which may each be timed in many parts. A thread can
   lose its processor at any moment, so a long time counts only up to a bound, and a very short one
   shows that the cost was wrong. */
void pp_costs_note(struct pp_costs *costs, enum pp_way way, size_t length, uint64_t nanoseconds)
{
    uint64_t before = costs->of[way];
    uint64_t measured = 1 + (uint64_t)((double)nanoseconds * GIB / (double)length);
    uint64_t most_samples = RANGES_IN_AVERAGE * (1 + (costs->length - 1) / length);
    uint64_t samples = measured < before / 4 ? 1 : PP_MIN(costs->samples[way] + 1, most_samples);

    if (samples > 1)
        measured = ((samples - 1) * before + PP_MIN(measured, 2 * before)) / samples;
    atomic_store_explicit(&costs->of[way], measured, memory_order_relaxed);
    atomic_store_explicit(&costs->samples[way], samples, memory_order_relaxed);
}

/*
 * A range that comes back is pinned once copying it has cost about as much as a pin: at its second
 * use if it is long, and after some hundred uses if it is short.
 *
 * malloc often gives the same address again with new pages, which looks the same, but then the pin
 * earns no hit. So after each pin that earned none, the range must come back more often.
 *
 * The table is only a hint. It holds hashes, and forgets a range when others need its slot.
 */

/* What a call to a typical adapter costs, and what a copy costs besides its bytes. Both are given
   as the number of bytes that could be copied in that time. */
#define COST_OF_A_CALL ((size_t)256 << 10)
#define COST_OF_A_COPY ((size_t)2 << 10)
#define BACKOFF_BITS 2
#define MOST_BACKOFFS 4
/* A range keeps its slot until this many others have asked for it in a row. Otherwise two that
   share a slot and come in turn would never be seen twice. */
#define MOST_RIVALS 4

struct recent_range {
    uint32_t tag; /* 0 in an empty slot */
    uint16_t misses;
    uint8_t backoffs;
    uint8_t rivals;
};

_Static_assert(sizeof(struct recent_range) == sizeof(uint64_t), "a slot is one atomic word");

static struct recent_range load(const _Atomic uint64_t *slot)
{
    uint64_t word = atomic_load_explicit(slot, memory_order_relaxed);
    struct recent_range range;

    memcpy(&range, &word, sizeof range);
    return range;
}

static void store(_Atomic uint64_t *slot, struct recent_range range)
{
    uint64_t word;

    memcpy(&word, &range, sizeof word);
    atomic_store_explicit(slot, word, memory_order_relaxed);
}

static _Atomic uint64_t *find_slot(struct pp_history *history, const void *start, size_t length,
                                   uint32_t *tag)
{
    uint64_t hash = ((uintptr_t)start + length * PP_GOLDEN_RATIO) * PP_GOLDEN_RATIO;

    *tag = (uint32_t)(hash >> 16) | 1;
    return &history->recent[(hash >> 32) * PP_RECENT_RANGES >> 32];
}

/* A copy pushes this table and the cache's index out of the processor's caches, so looking in them
   can take as long as the rest of a short stream. So after LOOKS_IN_VAIN short messages that were
   all new, only one in ONE_LOOK_IN is looked up, until some range is seen again. */
#define LOOKS_IN_VAIN 64
#define ONE_LOOK_IN 16

bool pp_history_is_worth_a_look(struct pp_history *history)
{
    uint64_t count = atomic_load_explicit(&history->new_in_a_row, memory_order_relaxed);

    atomic_store_explicit(&history->new_in_a_row, count + 1, memory_order_relaxed);
    /* Not at a fixed interval, which a program's own pattern could always avoid. */
    return count < LOOKS_IN_VAIN || count * PP_GOLDEN_RATIO < UINT64_MAX / ONE_LOOK_IN;
}

static void note_return(struct pp_history *history)
{
    atomic_store_explicit(&history->new_in_a_row, 0, memory_order_relaxed);
}

bool pp_history_note_miss(struct pp_history *history, const void *start, size_t length)
{
    uint32_t tag;
    _Atomic uint64_t *slot = find_slot(history, start, length, &tag);
    struct recent_range range = load(slot);

    if (range.tag != tag) {
        if (!range.tag || ++range.rivals == MOST_RIVALS)
            range = (struct recent_range){.tag = tag, .misses = 1};
        store(slot, range);
        return false;
    }
    note_return(history);
    size_t copies_worth_a_pin = 1 + COST_OF_A_CALL / (COST_OF_A_COPY + length);
    bool is_due = range.misses >= copies_worth_a_pin << (BACKOFF_BITS * range.backoffs);

    range.rivals = 0;
    range.misses = is_due ? 0 : range.misses + 1;
    range.backoffs += is_due && range.backoffs < MOST_BACKOFFS; /* until the next hit */
    store(slot, range);
    return is_due;
}

void pp_history_note_hit(struct pp_history *history, const void *start, size_t length)
{
    uint32_t tag;
    _Atomic uint64_t *slot = find_slot(history, start, length, &tag);
    struct recent_range range = load(slot);

    note_return(history);
    if (range.tag == tag && (range.misses || range.backoffs))
        store(slot, (struct recent_range){.tag = tag});
}

bool pp_history_has(struct pp_history *history, const void *start, size_t length)
{
    uint32_t tag;
    const _Atomic uint64_t *slot = find_slot(history, start, length, &tag);

    return load(slot).tag == tag;
}

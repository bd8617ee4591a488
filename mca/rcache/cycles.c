/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Learning from evicted ranges that come back.
 *
 * The cache remembers a small sample of its victims. When a miss asks for one again,
 * that tells two things:
 *
 * - How large the cache would have had to be: its present size, plus all that was evicted since.
 * - How long the range went unused. If sample after sample comes back after the same time, the
 *   program is going round a cycle of buffers with that period.
 *
 * A cycle that is larger than the cache is LRU's one cliff: each buffer is evicted just before its
 * turn, and nothing hits. The cache then evicts its newest entry in place of its oldest, so that
 * most of the cycle stays. It does so only while the oldest was used within two periods. When the
 * program moves on to other buffers, the old ones therefore go as they would under LRU.
 */
#include "mca/rcache/internal.h"

#define SAMPLE_BITS 6
#define SAMPLES (1U << SAMPLE_BITS)
/* Tracers wait for 1, 2, 4 and up to 2^7 times as many evictions as the cache has entries, so that
   both short and long absences are seen. */
#define PATIENCES 8

/* A regular return adds one to the regularity, and an irregular one takes two. */
#define REGULAR_ENOUGH 8
#define MOST_REGULAR 16

struct pp_sample {
    uintptr_t start;
    uint64_t last_use; /* 0 in an empty place */
    struct pinpool_amount evicted_before;
};

static size_t table_size(void)
{
    return pp_page_ceiling(SAMPLES * sizeof(struct pp_sample));
}

bool pp_cycles_prepare(struct pp_cache *cache)
{
    if (cache->cycles.samples)
        return true;
    pp_engine_unlock();
    struct pp_sample *samples = pp_pages_map(table_size());
    pp_engine_lock();
    if (!cache->cycles.samples) {
        cache->cycles.samples = samples;
    } else { /* another thread was quicker */
        pp_engine_unlock();
        pp_pages_unmap(samples, table_size());
        pp_engine_lock();
    }
    return cache->cycles.samples;
}

void pp_cycles_destroy(struct pp_cache *cache)
{
    pp_pages_unmap(cache->cycles.samples, table_size());
}

static unsigned place_of(uintptr_t start)
{
    return pp_index_tag(start >> PP_LEASE_UNIT_BITS, 0) >> (64 - SAMPLE_BITS);
}

void pp_cycles_note_eviction(struct pp_cache *cache, const struct pp_entry *entry)
{
    struct pp_cycles *cycles = &cache->cycles;

    if (!cycles->samples)
        return;
    unsigned place = place_of(entry->range.start);
    struct pp_sample *sample = &cycles->samples[place];
    uint64_t patience = (cache->config.counters->registrations + SAMPLES) << place % PATIENCES;

    if (!sample->last_use || cycles->evicted.objects - sample->evicted_before.objects > patience)
        *sample = (struct pp_sample){entry->range.start, entry->node.key, cycles->evicted};
    pp_amount_add(&cycles->evicted, pp_entry_amount(entry));
}

/* The estimate is the largest so far, but sinks by a little with each smaller one. */
static void update_need(uint64_t *estimate, uint64_t seen)
{
    *estimate = PP_MAX(seen, *estimate - *estimate / 256);
}

static void note_absence(struct pp_cycles *cycles, uint64_t absence)
{
    /* Spotting a cycle takes a close match. Once one is spotted, a looser match will do. */
    uint64_t tolerance = cycles->period / (cycles->regularity < REGULAR_ENOUGH ? 16 : 3);

    if (pp_excess(absence, cycles->period) + pp_excess(cycles->period, absence) <= tolerance)
        cycles->regularity = PP_MIN(cycles->regularity + 1, MOST_REGULAR);
    else
        cycles->regularity = pp_excess(cycles->regularity, 2);
    cycles->period = absence;
}

void pp_cycles_note_miss(struct pp_cache *cache, uintptr_t start)
{
    struct pp_counters *counters = cache->config.counters;
    struct pp_cycles *cycles = &cache->cycles;
    struct pp_sample *sample = cycles->samples ? &cycles->samples[place_of(start)] : NULL;

    if (!sample || sample->start != start || !sample->last_use)
        return;
    struct pinpool_amount since = pp_amount_excess(cycles->evicted, sample->evicted_before);
    update_need(&counters->needed_bytes, counters->pinned_bytes + since.bytes);
    update_need(&counters->needed_registrations, counters->registrations + since.objects);
    note_absence(cycles, pp_excess(pp_clock_tick(), sample->last_use));
    sample->last_use = 0;
}

bool pp_cycles_spare_oldest(struct pp_cache *cache, uint64_t last_use)
{
    struct pp_cycles *cycles = &cache->cycles;

    if (cycles->regularity < REGULAR_ENOUGH)
        return false;
    if (pp_excess(pp_clock_tick(), last_use) < 2 * cycles->period)
        return true;
    cycles->regularity--;
    return false;
}

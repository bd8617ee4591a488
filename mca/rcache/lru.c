/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The order of eviction. A hit only stamps its own lease, so an entry's place in the queue may be
 * out of date; it is corrected when the entry comes to the front. One that is held then is parked,
 * or a few idle entries among many held ones would make every eviction walk past them all.
 */
#include "mca/rcache/engine.h"

/* A miss jumps ahead of what other threads have counted since the last, up to this many releases.
 */
#define TICKS_IN_A_MISS 65536
#define USUAL_LOOKS 2

/* Alone in its cache line, since every release reads it. */
_Alignas(PP_CACHE_LINE) _Atomic uint64_t pp_shared_clock;
PP_THREAD_LOCAL uint64_t pp_thread_clock;

static void advance_clock_to(uint64_t time)
{
    if (time > atomic_load_explicit(&pp_shared_clock, memory_order_relaxed))
        atomic_store_explicit(&pp_shared_clock, time, memory_order_relaxed);
}

uint64_t pp_lru_now(void)
{
    pp_thread_clock = pp_clock_tick() + TICKS_IN_A_MISS;
    advance_clock_to(pp_thread_clock);
    return pp_thread_clock;
}

void pp_lru_add(struct pp_cache *cache, struct pp_entry *entry, uint64_t last_use)
{
    advance_clock_to(last_use);
    entry->age.key = last_use;
    entry->in_lru = true;
    entry->parked = false;
    pp_pairing_heap_insert(&cache->lru, &entry->age);
}

static void park(struct pp_cache *cache, struct pp_entry *entry)
{
    entry->age.key = pp_clock_tick();
    advance_clock_to(entry->age.key);
    entry->in_lru = entry->parked = true;
    cache->parked_count++;
    pp_pairing_heap_insert(&cache->parked, &entry->age);
}

void pp_lru_remove(struct pp_cache *cache, struct pp_entry *entry)
{
    if (!entry->in_lru)
        return;
    entry->in_lru = false;
    cache->parked_count -= entry->parked;
    pp_pairing_heap_remove(entry->parked ? &cache->parked : &cache->lru, &entry->age);
}

static uint64_t last_use_of(const struct pp_entry *entry)
{
    uint64_t latest = entry->age.key;

    for (const pinpool_reg_t *lease = entry->leases; lease; lease = lease->next) {
        uint64_t last_use = atomic_load_explicit(&lease->last_use, memory_order_relaxed);
        latest = PP_MAX(latest, last_use);
    }
    return latest;
}

void pp_lru_unpark(struct pp_cache *cache, bool thoroughly)
{
    size_t looks = thoroughly ? cache->parked_count : PP_MIN(cache->parked_count, USUAL_LOOKS);

    for (; looks; looks--) {
        struct pp_entry *entry = pp_entry_of_age(pp_pairing_heap_smallest(&cache->parked));
        pp_lru_remove(cache, entry);
        if (pp_entry_is_held(entry)) {
            park(cache, entry);
            continue;
        }
        pp_lru_add(cache, entry, last_use_of(entry));
        if (thoroughly)
            return;
    }
}

struct pp_entry *pp_lru_take_oldest_idle(struct pp_cache *cache)
{
    /* Other threads go on stamping. Without them, no entry needs more than one correction. */
    uint64_t corrections_left = cache->config.limits[PP_TIER_POOL].account->used.objects;
    struct pp_entry *entry;

    while ((entry = pp_entry_of_age(pp_pairing_heap_smallest(&cache->lru)))) {
        pp_lru_remove(cache, entry);
        if (pp_entry_is_held(entry)) {
            park(cache, entry);
            continue;
        }
        const struct pp_heap_node *rival = pp_pairing_heap_smallest(&cache->lru);
        entry->age.key = last_use_of(entry);
        if (!rival || entry->age.key <= rival->key || corrections_left-- == 0)
            break;
        pp_lru_add(cache, entry, entry->age.key);
    }
    return entry;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The order of eviction. A hit only stamps its own lease, so an entry's place in the queue may be
 * out of date; it is corrected when the entry comes to the front.
 */
#include "mca/rcache/engine.h"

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
    uint64_t now = pp_clock_tick();

    advance_clock_to(now);
    return now;
}

void pp_lru_add(struct pp_cache *cache, struct pp_entry *entry, uint64_t last_use)
{
    advance_clock_to(last_use);
    entry->age.key = last_use;
    entry->in_lru = true;
    pp_pairing_heap_insert(&cache->lru, &entry->age);
}

void pp_lru_remove(struct pp_cache *cache, struct pp_entry *entry)
{
    if (entry->in_lru)
        pp_pairing_heap_remove(&cache->lru, &entry->age);
    entry->in_lru = false;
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

static void put_back_as_new(struct pp_cache *cache, struct pp_heap_node *list)
{
    while (list) {
        struct pp_entry *entry = pp_entry_of_age(list);
        list = list->next;
        pp_lru_add(cache, entry, pp_lru_now());
    }
}

struct pp_entry *pp_lru_take_oldest_idle(struct pp_cache *cache)
{
    /* Other threads go on stamping. Without them, no entry needs more than one correction. */
    uint64_t corrections_left = cache->config.limits[PP_TIER_POOL].account->used.objects;
    struct pp_heap_node *held = NULL;
    struct pp_entry *entry;

    while ((entry = pp_entry_of_age(pp_pairing_heap_smallest(&cache->lru)))) {
        pp_lru_remove(cache, entry);
        if (pp_entry_is_held(entry)) {
            entry->age.next = held;
            held = &entry->age;
            continue;
        }
        const struct pp_heap_node *rival = pp_pairing_heap_smallest(&cache->lru);
        entry->age.key = last_use_of(entry);
        if (!rival || entry->age.key <= rival->key || corrections_left-- == 0)
            break;
        pp_lru_add(cache, entry, entry->age.key);
    }
    put_back_as_new(cache, held);
    return entry;
}

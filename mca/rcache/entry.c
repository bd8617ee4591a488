/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of entries and of the leases on them. */
#include "mca/rcache/engine.h"
#include "opal/util/thread.h"

/* Flags that say how to make a registration, and so do not keep a request from being a hit. */
#define IRRELEVANT_TO_A_HIT (PINPOOL_RESERVED | PINPOOL_TRUST_MAPPING)

void pp_lease_attach(pinpool_reg_t *lease, struct pp_view *view, struct pp_entry *entry)
{
    lease->next = entry->leases;
    atomic_store_explicit(&lease->state, PP_LEASE_ONE | (entry->listed ? 0 : PP_LEASE_REVOKED),
                          memory_order_relaxed);
    atomic_store_explicit(&lease->returned, 0, memory_order_relaxed);
    atomic_store_explicit(&lease->last_use, 0, memory_order_relaxed);
    lease->start = entry->range.start;
    lease->length = entry->range.end - entry->range.start;
    lease->handle = pp_entry_handle(entry);
    lease->view = view;
    lease->serves = entry->rights | IRRELEVANT_TO_A_HIT;
    lease->indexed = false;
    lease->attached = true;
    lease->ends_entry = false;
    entry->leases = lease;
    view->attached++;
}

static void return_to_view(pinpool_reg_t **link)
{
    pinpool_reg_t *lease = *link;

    *link = lease->next;
    lease->attached = false;
    lease->next = lease->view->detached;
    lease->view->detached = lease;
    lease->view->attached--;
}

bool pp_entry_is_held(const struct pp_entry *entry)
{
    for (const pinpool_reg_t *lease = entry->leases; lease; lease = lease->next) {
        if (pp_lease_is_held(lease))
            return true;
    }
    return false;
}

static bool is_referred_to(const struct pp_entry *entry)
{
    return entry->leases || entry->pending;
}

static void bury(struct pp_cache *cache, struct pp_entry *entry)
{
    entry->age.next = cache->dead;
    cache->dead = &entry->age;
}

static bool bury_if_unused(struct pp_cache *cache, struct pp_entry *entry)
{
    if (is_referred_to(entry))
        return false;
    pp_interval_remove(&cache->retired, &entry->range);
    bury(cache, entry);
    return true;
}

static void return_idle_leases(struct pp_entry *entry)
{
    for (pinpool_reg_t **link = &entry->leases; *link;) {
        if (pp_lease_is_held(*link))
            link = &(*link)->next;
        else
            return_to_view(link);
    }
}

bool pp_entry_retire(struct pp_cache *cache, struct pp_entry *entry)
{
    if (!entry->listed)
        return bury_if_unused(cache, entry);
    entry->listed = false;
    pp_interval_remove(&cache->listed, &entry->range);
    pp_lru_remove(cache, entry);
    for (pinpool_reg_t *lease = entry->leases; lease; lease = lease->next)
        pp_lease_revoke(lease);
    return_idle_leases(entry);
    if (entry->leases) {
        cache->looks_due = 2; /* so that at least one whole interval passes */
        pp_cache_request_chores(cache);
    }
    if (is_referred_to(entry)) {
        pp_interval_insert(&cache->retired, &entry->range);
        return false;
    }
    bury(cache, entry);
    return true;
}

size_t pp_cache_sweep_retired(struct pp_cache *cache, uintptr_t start, uintptr_t end)
{
    size_t left = 0;

    for (struct pp_interval *range = pp_interval_first_overlap(&cache->retired, start, end), *next;
         range; range = next) {
        next = pp_interval_next_overlap(range, start, end);
        return_idle_leases(pp_entry_of_range(range));
        left += !bury_if_unused(cache, pp_entry_of_range(range));
    }
    return left;
}

void pp_cache_look_again(struct pp_cache *cache)
{
    if (cache->looks_due)
        pp_cache_sweep_retired(cache, 0, UINTPTR_MAX);
}

void pp_cache_bury_held(struct pp_cache *cache)
{
    while (cache->retired.root) {
        struct pp_entry *entry = pp_entry_of_range(cache->retired.root);
        while (entry->leases)
            return_to_view(&entry->leases);
        bury_if_unused(cache, entry);
    }
}

static void detach(pinpool_reg_t *lease)
{
    struct pp_cache *cache = lease->view->cache;
    struct pp_entry *entry = pp_entry_of_handle(lease->handle);
    uint64_t last_use = atomic_load_explicit(&lease->last_use, memory_order_relaxed);
    pinpool_reg_t **link = &entry->leases;

    while (*link != lease)
        link = &(*link)->next;
    return_to_view(link);

    if (lease->ends_entry || !entry->listed) {
        pp_entry_retire(cache, entry);
    } else if (entry->in_lru && last_use > entry->age.key) {
        pp_lru_remove(cache, entry);
        pp_lru_add(cache, entry, last_use);
    }
}

void pp_lease_detach_if_idle(pinpool_reg_t *lease)
{
    if (lease->attached && !pp_lease_is_held(lease))
        detach(lease);
}

void pp_lease_finish_and_unlock(pinpool_reg_t *lease, enum pp_lowered lowered)
{
    struct pp_view *view = lease->view;
    struct pp_cache *cache = view->cache;

    if (lowered == PP_LOWER_UNDER_MUTEX) {
        atomic_store_explicit(&lease->last_use, pp_clock_tick(), memory_order_relaxed);
        atomic_fetch_sub_explicit(&lease->state, PP_LEASE_ONE, memory_order_relaxed);
    }
    pp_lease_detach_if_idle(lease);
    bool view_is_spent = pp_view_unlink_if_spent(view);
    pp_cache_unpin_dead(cache);
    pp_engine_unlock();
    if (view_is_spent)
        pp_view_free(view);
}

void pp_lease_finish(pinpool_reg_t *lease, enum pp_lowered lowered)
{
    PP_NO_CANCELLATION;
    const struct pp_cache *cache = lease->view->cache;

    /* A parent's cache may have been half closed at the fork. */
    if (!cache || pp_cache_is_inherited(cache))
        return;
    pp_engine_lock();
    pp_lease_finish_and_unlock(lease, lowered);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Retiring whatever overlaps a range. An invalidation may run inside free() or a signal handler, so
 * it leaves the unpinning to the worker. A flush is the program's own call, and unpins at once.
 */
#include "mca/rcache/internal.h"
#include "mca/rcache/rcache.h"

#include <errno.h>

static void trip_wires(uintptr_t start, uintptr_t end)
{
    for (struct pp_interval *range;
         (range = pp_interval_first_overlap(&pp_engine.tripwires, start, end));) {
        pp_interval_remove(&pp_engine.tripwires, range);
        PP_CONTAINER_OF(range, struct pp_tripwire, range)->is_set = false;
    }
}

/* Says whether that left anything to unpin. */
static bool invalidate(uintptr_t start, uintptr_t end)
{
    bool any = false;

    if (start >= end)
        return false;
    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        if (pp_entries_retire(cache, start, end, PP_INVALIDATED, 0)) {
            pp_work_request(cache);
            any = true;
        }
    }
    if (pp_engine.tripwires.root)
        trip_wires(start, end);
    return any;
}

/* This runs under the lock that look-ups wait for at the gate, so tokens are left to the worker. */
void pp_rcache_invalidate(uintptr_t start, uintptr_t end)
{
    pp_engine_lock();
    invalidate(start, end);
    pp_engine_unlock();
}

enum pp_delivery pp_rcache_try_invalidate(uintptr_t start, uintptr_t end)
{
    if (!pp_leaf_try_lock(&pp_engine.mutex))
        return PP_CACHE_WAS_BUSY;
    bool any = invalidate(start, end);
    pp_checks_drop_tokens_and_unlock();
    return any ? PP_UNPINS_ARE_DUE : PP_NOTHING_TO_UNPIN;
}

/* The holder of a PINPOOL_PERSIST registration has promised to keep its memory in place. */
void pp_rcache_distrust(uint32_t monitors)
{
    pp_engine_lock();
    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        if (pp_monitor_relies_on(cache->config.monitors, monitors) &&
            pp_entries_retire(cache, 0, UINTPTR_MAX, PP_INVALIDATED, PINPOOL_PERSIST))
            pp_work_request(cache);
    }
    trip_wires(0, UINTPTR_MAX);
    pp_engine_unlock();
}

/* Afterwards, each entry that was dead or being unpinned is either gone or stuck. */
static void unpin_dead_and_stuck(struct pp_cache *cache)
{
    /* Other threads' unmaps may keep adding to the list, so the count is fixed beforehand. */
    size_t at_most = cache->config.counters->registrations;

    pp_cache_retry_stuck(cache);
    for (; at_most && pp_cache_has_dead(cache); at_most--)
        pp_cache_unpin_oldest(cache);
    pp_cache_await_calls(cache);
}

/* A thread that was unpinning may have gone on to collect the refunds itself. */
static void await_refunds(struct pp_cache *cache)
{
    pp_cache_settle_if_owed(cache);
    pp_cache_await_calls(cache);
}

PP_NOINLINE void pp_cache_finish_unpinning(struct pp_cache *cache)
{
    unpin_dead_and_stuck(cache);
    await_refunds(cache);
}

/* For NULL, the first. The one that is being retried counts as stuck, although it is in no list. */
static const struct pp_entry *next_stuck(struct pp_cache *cache, const struct pp_entry *entry)
{
    if (!entry && cache->retried)
        return cache->retried;
    struct pp_link *link = entry == cache->retried || !entry ? cache->stuck.next : entry->link.next;

    return link == &cache->stuck ? NULL : pp_entry_of_link(link);
}

struct pinpool_amount pp_cache_stuck_within(struct pp_cache *cache, uintptr_t start, uintptr_t end)
{
    struct pinpool_amount stuck = {0};

    for (const struct pp_entry *entry = NULL; (entry = next_stuck(cache, entry));) {
        if (entry->range.start < end && entry->range.end > start)
            pp_amount_add(&stuck, pp_entry_amount(entry));
    }
    return stuck;
}

/* Whether a retired entry in the range is still in use. */
static bool sweep_retired(struct pp_cache *cache, uintptr_t start, uintptr_t end)
{
    bool any = false;

    for (struct pp_interval *range = pp_interval_first_overlap(&cache->retired, start, end), *next;
         range; range = next) {
        next = pp_interval_next_overlap(range, start, end);
        pp_entry_detach_idle_leases(pp_entry_of_range(range));
        any |= pp_entry_of_range(range)->state != PP_DEAD;
    }
    return any;
}

int pp_cache_flush_locked(struct pp_cache *cache, uintptr_t start, uintptr_t end, unsigned spared)
{
    pp_entries_retire(cache, start, end, PP_DROPPED, spared);
    int error = sweep_retired(cache, start, end) ? -EBUSY : 0;
    unpin_dead_and_stuck(cache);
    if (pp_cache_stuck_within(cache, start, end).objects)
        error = -EIO;
    await_refunds(cache);
    return error;
}

int pp_cache_flush(struct pp_cache *cache, uintptr_t start, uintptr_t end, int *device_error)
{
    pp_engine_lock();
    int error = pp_cache_flush_locked(cache, start, end, PP_CHUNK);
    *device_error = cache->stuck_error;
    pp_engine_unlock();
    return error;
}

/* Retires the kind's entries. Says whether one of them is still in use. */
static bool retire_kind(struct pp_cache *cache, const struct pp_kind *kind)
{
    bool in_use = false;

    for (size_t i = 0; i < PP_KIND_BUDGETS; i++) {
        struct pp_link *checks = &pp_engine.kind_budgets[i].checks;

        for (struct pp_link *link = checks->next; link && link != checks; link = link->next) {
            struct pp_check *check = PP_CONTAINER_OF(link, struct pp_check, in_budget);
            struct pp_entry *entry = pp_entry_of_check(check);

            if (check->kind != kind)
                continue;
            if (pp_entry_is_listed(entry))
                pp_entry_change(cache, entry, PP_DROPPED);
            pp_entry_detach_idle_leases(entry);
            in_use |= entry->state < PP_DEAD;
        }
    }
    return in_use;
}

static bool has_stuck_entry_of(struct pp_cache *cache, const struct pp_kind *kind)
{
    for (const struct pp_entry *entry = NULL; (entry = next_stuck(cache, entry));) {
        if ((entry->flags & PP_CHECKED) && pp_check_of(entry)->kind == kind)
            return true;
    }
    return false;
}

int pp_cache_flush_kind(struct pp_cache *cache, const struct pp_kind *kind, int *device_error)
{
    pp_engine_lock();
    int error = retire_kind(cache, kind) ? -EBUSY : 0;
    unpin_dead_and_stuck(cache);
    if (has_stuck_entry_of(cache, kind))
        error = -EIO;
    await_refunds(cache);
    *device_error = cache->stuck_error;
    pp_engine_unlock();
    return error;
}

/* Setting and testing tripwires. */

static void remove_locked(struct pp_tripwire *wire)
{
    if (atomic_exchange(&wire->is_set, false))
        pp_interval_remove(&pp_engine.tripwires, &wire->range);
}

/* As for an entry, the wire is in the tree before its range is watched. */
void pp_tripwire_set(struct pp_tripwire *wire, struct pp_cache *cache,
                     const struct pp_request *request)
{
    pp_monitor_deliver_queued(); /* or an earlier release would trip it for nothing */
    pp_engine_lock();
    wire->forks = pp_fork_before_pin(cache);
    remove_locked(wire);
    wire->range.start = request->start;
    wire->range.end = request->end;
    pp_interval_insert(&pp_engine.tripwires, &wire->range);
    wire->is_set = true;
    pp_engine_unlock();

    /* Vouching has shared and file memory watched as well, which is enough to hear of its unmap. */
    if (!(request->flags & PINPOOL_FOREIGN_MEMORY))
        pp_monitor_watch(cache->config.monitors, request->start, request->end, true);
}

void pp_tripwire_remove(struct pp_tripwire *wire)
{
    if (!wire->is_set)
        return;
    pp_engine_lock();
    remove_locked(wire);
    pp_engine_unlock();
}

/* No monitor hears of a hole that is punched in shared memory, so its kind is asked. */
static bool passes_check(const pinpool_reg_t *lease)
{
    const struct pp_entry *entry = pp_entry_of_handle(lease->handle);

    if (!(entry->flags & PP_CHECKED) || (entry->flags & PINPOOL_FOREIGN_MEMORY))
        return true;
    const struct pp_check *check = pp_check_of(entry);
    const struct pinpool_kind *kind = &check->kind->calls;
    return !check->stamped || !kind->is_valid ||
           kind->is_valid(kind->context, &check->token, (uintptr_t)pp_entry_base(entry),
                          pp_entry_length(entry));
}

bool pp_tripwire_is_intact(const struct pp_tripwire *wire, const pinpool_reg_t *lease)
{
    return wire->is_set && !pp_fork_has_harmed_pin(lease->view->cache, wire->forks) &&
           passes_check(lease);
}

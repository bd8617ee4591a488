/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting and testing tripwires. invalidate.c trips them. */
#include "mca/rcache/tripwire.h"

#include "mca/rcache/engine.h"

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

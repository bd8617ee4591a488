/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The steps of a miss: list a pending entry, watch its range, charge the budget, pin, and publish.
 *
 * The order is what keeps stale pages out. The entry is listed before its range is watched, and
 * watched before it is pinned. So whenever the memory goes away after the pin, a monitor reports
 * that, and the report finds the entry. The mutex is released for each slow step; a report that
 * comes meanwhile retires the entry, which then serves this one request and is not kept.
 */
#include "mca/rcache/miss.h"

#include <errno.h>

enum pp_watch pp_miss_watch(struct pp_miss *miss, bool vouched)
{
    struct pp_monitor_stack *monitors = miss->cache->config.monitors;
    const struct pp_request *request = &miss->request;

    miss->watched = pp_monitor_is_watched(monitors, request->start, request->end);
    if (PP_LIKELY(miss->watched))
        return PP_WATCHED;
    pp_engine_unlock();
    enum pp_watch result = pp_monitor_watch(monitors, request->start, request->end, vouched);
    pp_engine_lock();
    miss->watched = result == PP_WATCHED && !vouched;
    return result;
}

/* Whether the entry's memory can serve a request for the other's. */
static bool is_same_memory(const struct pp_entry *entry, const struct pp_entry *other)
{
    if ((entry->flags ^ other->flags) & PP_WAY_OF_PINNING)
        return false;
    return !(entry->flags & PP_CHECKED) ||
           (pp_check_of(entry)->identity == pp_check_of(other)->identity &&
            pp_check_of(entry)->shift == pp_check_of(other)->shift);
}

static bool is_superseded_by(const struct pp_entry *other, const struct pp_entry *entry)
{
    return other != entry && pp_entry_is_evictable(other) &&
           other->range.start + other->head >= entry->range.start + entry->head &&
           other->range.end - other->tail <= entry->range.end - entry->tail &&
           is_same_memory(entry, other) && pp_flags_serve(entry->flags, other->flags) &&
           !(other->flags & PINPOOL_EXACT);
}

/* The kernel charges overlapping pins twice, and these entries can serve nothing that the new one
   cannot. It looks at one slice of them, and leaves any others to the LRU. Unlocks. */
static PP_NOINLINE void drop_superseded(struct pp_miss *miss, bool held_ones_too)
{
    struct pp_cache *cache = miss->cache;
    uintptr_t start = miss->entry->range.start;
    uintptr_t end = miss->entry->range.end;
    struct pp_interval *next = pp_interval_first_overlap(&cache->listed, start, end);
    size_t dead = 0;

    for (size_t looks = PP_SLICE; next && looks; looks--) {
        struct pp_entry *other = pp_entry_of_range(next);
        next = pp_interval_next_overlap(next, start, end);
        if (is_superseded_by(other, miss->entry) && (held_ones_too || !pp_entry_is_held(other)))
            dead += pp_entry_change(cache, other, PP_DROPPED) == PP_DEAD;
    }
    pp_cache_unpin(cache, dead);
}

int pp_miss_list_entry(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t max_length = cache->config.driver->max_length;
    bool listed = miss->cacheable || pp_miss_is_listed_while_in_use(miss);

    if (pp_cache_is_bound_elsewhere(cache))
        return pp_miss_fail(miss, PP_FAILED_THREAD, -EEXIST);
    if (max_length && miss->request.end - miss->request.start > max_length)
        return pp_miss_fail(miss, PP_FAILED_TOO_LONG, -E2BIG);
    miss->entry = pp_entry_create(cache, &miss->request, listed ? PP_PENDING : PP_PENDING_RETIRED,
                                  miss->place);
    if (miss->merged) /* the new entry needs their room */
        drop_superseded(miss, false);
    /* A program that unmaps each buffer after one use would otherwise outrun the worker, and fill
       its limit with dead entries. Where there is no worker, a second makes any backlog shrink. */
    if (pp_cache_has_dead(cache))
        pp_cache_unpin(cache, cache->config.owner_only ? 2 : 1);
    return 0;
}

PP_NOINLINE void pp_miss_abandon_entry(struct pp_miss *miss)
{
    struct pp_dropping token;

    pp_entry_take_token(miss->entry, &token);
    pp_entry_change(miss->cache, miss->entry, PP_PIN_FAILED);
    pp_engine_announce_progress();
    pp_token_drop_unlocked(&token);
}

int pp_miss_charge_and_pin(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t forks = pp_fork_before_pin(cache);
    int error = pp_miss_charge(miss);

    if (!error && (error = pp_miss_pin(miss)))
        pp_limits_credit(cache->config.limits, pp_entry_amount(miss->entry));
    if (error) {
        if (error == -EFAULT)
            cache->good_addresses = 0;
        pp_miss_abandon_entry(miss);
        return error;
    }
    if (pp_cache_is_near_a_ceiling(cache))
        pp_readings_arm_timer(cache->config.device);
    if (PP_UNLIKELY(pp_fork_has_harmed_pin(cache, forks)))
        pp_entry_change(cache, miss->entry, PP_DROPPED);
    return 0;
}

void pp_miss_publish(struct pp_miss *miss)
{
    enum pp_state state = pp_entry_change(miss->cache, miss->entry, PP_PIN_SUCCEEDED);

    pp_engine_announce_progress();
    if (state == PP_DEAD) /* a chunk that was retired meanwhile */
        pp_cache_unpin(miss->cache, 1);
    else if (state == PP_LIVE && miss->place.overlaps)
        drop_superseded(miss, miss->merged);
}

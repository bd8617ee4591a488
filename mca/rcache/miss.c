/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A miss: list a pending entry, watch its range, charge the budget, pin, and publish.
 *
 * The order is what keeps stale pages out. The entry is listed before its range is watched, and
 * watched before it is pinned. So whenever the memory goes away after the pin, a monitor reports
 * that, and the report finds the entry. The mutex is released for each slow step; a report that
 * comes meanwhile retires the entry, which then serves this one request and is not kept.
 */
#include "mca/rcache/miss.h"

#include <errno.h>

/* See may_skip_address_check(). */
#define GOOD_ADDRESSES_TO_TRUST 64
#define LARGEST_UNCHECKED_PART 16

/* Chunks and PINPOOL_PERSIST registrations serve other requests even with caching off. */
static bool is_listed_while_in_use(const struct pp_miss *miss)
{
    const unsigned flags = miss->request.flags;

    return (flags & PP_CHUNK) || ((flags & PINPOOL_PERSIST) &&
                                  !(flags & (PINPOOL_CACHE_BYPASS | PINPOOL_FOREIGN_MEMORY)));
}

static void serve_uncached(struct pp_miss *miss, uint64_t *reason)
{
    if (!miss->cacheable || is_listed_while_in_use(miss))
        return;
    ++*reason;
    miss->cacheable = false;
    pp_entry_change(miss->cache, miss->entry, PP_DROPPED);
}

static void watch(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    const struct pp_request *request = &miss->request;
    bool vouched = request->flags & PINPOOL_TRUST_MAPPING;

    miss->watched = pp_monitor_is_watched(cache->config.monitors, request->start, request->end);
    if (miss->watched)
        return;
    pp_engine_unlock();
    enum pp_watch result =
        pp_monitor_watch(cache->config.monitors, request->start, request->end, vouched);
    pp_engine_lock();
    if (result == PP_WATCHED)
        miss->watched = !vouched;
    else if ((request->flags & PP_CHUNK) && pp_monitor_is_active(cache->config.monitors))
        pp_entry_change(cache, miss->entry, PP_DROPPED); /* its blocks become ordinary memory */
    else if (result == PP_WATCH_SHARED)
        serve_uncached(miss, &cache->config.counters->uncached_shared);
    else
        serve_uncached(miss, &cache->config.counters->uncached_unwatched);
}

/*
 * Nothing should be evicted for a request that is bound to fail, so its address is checked first.
 * That is a system call, and can cost more than the rest of the miss. A watched range can only have
 * gone bad through mprotect(). The check is therefore left out for a small watched range, once the
 * program has given many good addresses in a row. A bad one then costs the few entries that it
 * would have displaced, and the checks begin again.
 */
static bool may_skip_address_check(const struct pp_miss *miss)
{
    const struct pp_cache *cache = miss->cache;
    uint64_t pinned = cache->config.counters->pinned_bytes;

    return miss->watched &&
           (cache->config.driver->memlock == PINPOOL_MEMLOCK_NONE ||
            (cache->good_addresses >= GOOD_ADDRESSES_TO_TRUST &&
             pp_entry_amount(miss->entry).bytes <= pinned / LARGEST_UNCHECKED_PART));
}

static bool address_is_good(struct pp_miss *miss)
{
    if (!pp_miss_address_is_usable(miss))
        return false;
    miss->cache->good_addresses += miss->cache->good_addresses < GOOD_ADDRESSES_TO_TRUST;
    return true;
}

static enum pp_depth deepest_for(const struct pp_miss *miss)
{
    if (miss->merged)
        return PP_DEPTH_CACHED;
    if (miss->cache->config.may_overdraw && miss->last_try)
        return PP_DEPTH_ANY;
    return miss->request.flags & PINPOOL_RESERVED ? PP_DEPTH_RESERVE : PP_DEPTH_ORDINARY;
}

/* A request that may have the reserve takes that rather than wait for other processes. */
static bool may_ask_peers(const struct pp_miss *miss, enum pp_depth depth)
{
    return miss->last_try && (depth == PP_DEPTH_RESERVE || deepest_for(miss) != PP_DEPTH_RESERVE);
}

/* Nothing is evicted for a depth at which the request could not fit even alone. */
static bool charge_at(struct pp_miss *miss, enum pp_depth depth, struct pp_shortage *shortage)
{
    struct pinpool_amount amount = pp_entry_amount(miss->entry);

    return pp_limits_could_fit(miss->cache->config.limits, amount, depth, shortage) &&
           pp_room_charge(miss->cache, amount, depth, may_ask_peers(miss, depth), shortage);
}

/* For a request that does not fit where it could be cached. What goes deeper is not kept, so cached
   entries never take up the reserve. */
static PP_NOINLINE int charge_deeper(struct pp_miss *miss, struct pp_shortage *shortage)
{
    struct pp_cache *cache = miss->cache;
    enum pp_depth deepest = deepest_for(miss);

    cache->longest_charged = 0; /* a share can shrink */
    cache->was_short = true;
    bool charged = deepest >= PP_DEPTH_ORDINARY && shortage->observed &&
                   charge_at(miss, PP_DEPTH_ORDINARY, shortage);
    if (!charged && deepest > PP_DEPTH_ORDINARY)
        charged = charge_at(miss, deepest, shortage);
    if (!charged) {
        pp_failure_of_limit(cache, shortage, deepest, miss->failure);
        return -EAGAIN;
    }
    serve_uncached(miss, &cache->config.counters->uncached_over_budget);
    return 0;
}

/* Before anything is evicted, makes sure that the request is not bound to fail. */
static PP_NOINLINE int check_and_charge(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    enum pp_depth deepest = deepest_for(miss);
    struct pp_shortage shortage;

    if (!pp_limits_could_fit(cache->config.limits, pp_entry_amount(miss->entry), deepest,
                             &shortage)) {
        pp_failure_of_limit(cache, &shortage, deepest, miss->failure);
        return -E2BIG;
    }
    if (!may_skip_address_check(miss) && !address_is_good(miss))
        return pp_miss_fail(miss, PP_FAILED_ADDRESS, -EFAULT);
    pp_returns_prepare(cache);
    if (!charge_at(miss, PP_DEPTH_CACHED, &shortage))
        return charge_deeper(miss, &shortage);
    cache->longest_charged = PP_MAX(cache->longest_charged, pp_entry_amount(miss->entry).bytes);
    return 0;
}

/* A request that does not fit at once is checked before anything is evicted for it. The checks are
   skipped if one as long has fitted before, and the address needs no check either. */
static int charge(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    struct pinpool_amount amount = pp_entry_amount(miss->entry);
    struct pp_shortage shortage;

    pp_readings_take_if_due(cache, amount);
    if (pp_limits_charge(cache->config.limits, amount, PP_DEPTH_CACHED, &shortage))
        return 0;
    if (amount.bytes > cache->longest_charged || shortage.observed || !may_skip_address_check(miss))
        return check_and_charge(miss);
    if (pp_room_free_and_charge(cache, amount, PP_DEPTH_CACHED,
                                may_ask_peers(miss, PP_DEPTH_CACHED), &shortage))
        return 0;
    return charge_deeper(miss, &shortage);
}

static bool is_superseded_by(const struct pp_entry *other, const struct pp_entry *entry)
{
    return other != entry && pp_entry_is_evictable(other) &&
           other->range.start >= entry->range.start && other->range.end <= entry->range.end &&
           pp_flags_serve(entry->flags, other->flags) && !(other->flags & PINPOOL_EXACT);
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

static int charge_and_pin(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t forks = pp_fork_before_pin(cache);
    int error = charge(miss);

    if (!error && (error = pp_miss_pin(miss)))
        pp_limits_credit(cache->config.limits, pp_entry_amount(miss->entry));
    if (error)
        return error;
    if (pp_cache_is_near_a_ceiling(cache))
        pp_readings_arm_timer(cache->config.device);
    if (PP_UNLIKELY(pp_fork_has_harmed_pin(cache, forks)))
        pp_entry_change(cache, miss->entry, PP_DROPPED);
    return 0;
}

int pp_miss_make_entry(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t max_length = cache->config.driver->max_length;
    bool listed = miss->cacheable || is_listed_while_in_use(miss);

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
    if (miss->cacheable || (miss->request.flags & PP_CHUNK))
        watch(miss);

    int error = charge_and_pin(miss);
    if (error) {
        if (error == -EFAULT)
            cache->good_addresses = 0;
        pp_entry_change(cache, miss->entry, PP_PIN_FAILED);
        pp_engine_announce_progress();
    }
    return error;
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

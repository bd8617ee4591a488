/* SPDX-License-Identifier: BSD-3-Clause */
/* Charging a pending entry to the host's accounts, how deep into them it may go, and whether it may
 * then be kept. */
#include "mca/rcache/miss.h"

#include <errno.h>

/* See may_skip_address_check(). */
#define GOOD_ADDRESSES_TO_TRUST 64
#define LARGEST_UNCHECKED_PART 16

bool pp_miss_is_listed_while_in_use(const struct pp_miss *miss)
{
    const unsigned flags = miss->request.flags;

    return (flags & PP_CHUNK) || ((flags & PINPOOL_PERSIST) &&
                                  !(flags & (PINPOOL_CACHE_BYPASS | PINPOOL_FOREIGN_MEMORY)));
}

void pp_miss_serve_uncached(struct pp_miss *miss, uint64_t *reason)
{
    if (!miss->cacheable || pp_miss_is_listed_while_in_use(miss))
        return;
    ++*reason;
    miss->cacheable = false;
    pp_entry_change(miss->cache, miss->entry, PP_DROPPED);
}

/*
 * Nothing should be evicted for a request that is bound to fail, so its address is checked first.
 * That is a system call, and can cost more than the rest of the miss. A watched range is mapped and
 * writable, though its pages may be poisoned or guarded. The check is therefore left out for a
 * small watched range, once the program has given many good addresses in a row. A bad one then
 * costs the few entries that it would have displaced, and the checks begin again.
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
    pp_miss_serve_uncached(miss, &cache->config.counters->uncached_over_budget);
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
int pp_miss_charge(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    struct pinpool_amount amount = pp_entry_amount(miss->entry);
    struct pp_shortage shortage;

    pp_readings_take_if_due(cache, amount);
    if (pp_limits_charge(cache->config.limits, amount, PP_DEPTH_CACHED, &shortage))
        return 0;
    if (PP_UNLIKELY(amount.bytes > cache->longest_charged || shortage.observed ||
                    !may_skip_address_check(miss)))
        return check_and_charge(miss);
    if (pp_room_free_and_charge(cache, amount, PP_DEPTH_CACHED,
                                may_ask_peers(miss, PP_DEPTH_CACHED), &shortage))
        return 0;
    return charge_deeper(miss, &shortage);
}

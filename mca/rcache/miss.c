/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A miss lists a pending entry first, so that a release from then on retires it. Then it watches,
 * charges and pins, in that order, with the mutex released for each slow step.
 */
#include "mca/rcache/miss.h"

#include "mca/rcache/budget.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <string.h>

#define WRITE_RIGHTS (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC)

bool pp_miss_prepare(struct pp_cache *cache)
{
    if (!pp_arena_is_empty(&cache->entries))
        return true;
    size_t size = pp_arena_next_slab_size(&cache->entries);
    pp_engine_unlock();
    struct pp_slab *slab = pp_slab_map(size);
    pp_engine_lock();
    if (slab)
        pp_arena_add_slab(&cache->entries, slab);
    return slab;
}

static int fail(struct pp_miss *miss, enum pp_failure_cause cause, int error)
{
    *miss->failure = (struct pp_failure){.cause = cause};
    return error;
}

static bool is_visible_while_held(const struct pp_miss *miss)
{
    return miss->anchor || (miss->request.flags & (PINPOOL_PERSIST | PINPOOL_CACHE_BYPASS |
                                                   PINPOOL_FOREIGN_MEMORY)) == PINPOOL_PERSIST;
}

static void list_pending_entry(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    struct pp_entry *entry = pp_arena_take(&cache->entries);

    entry->range.start = miss->request.start;
    entry->range.end = miss->request.end;
    entry->leases = NULL;
    entry->rights = miss->request.flags & PP_RIGHTS;
    entry->listed = miss->cacheable || is_visible_while_held(miss);
    entry->in_lru = false;
    entry->pending = true;
    entry->anchored = miss->anchor;
    if (entry->listed && miss->place.parent) {
        PP_ASSERT(
            miss->place.parent ==
            pp_interval_find_place(&cache->listed, entry->range.start, entry->range.end).parent);
        pp_interval_insert_at(&cache->listed, miss->place, &entry->range);
    } else {
        pp_interval_insert(entry->listed ? &cache->listed : &cache->retired, &entry->range);
    }
    miss->entry = entry;
}

static void serve_uncached(struct pp_miss *miss, uint64_t *reason)
{
    if (!miss->cacheable || is_visible_while_held(miss))
        return;
    ++*reason;
    miss->cacheable = false;
    pp_entry_retire(miss->cache, miss->entry);
}

static void watch(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    const struct pp_request *request = &miss->request;

    if (pp_monitor_is_watched(cache->config.monitors, request->start, request->end)) {
        /* Only mprotect can have spoilt it. That is worth a system call if pinning needs one too.
         */
        miss->address_checked = cache->config.device->memlock == PINPOOL_MEMLOCK_NONE;
        return;
    }
    pp_engine_unlock();
    enum pp_watch result = pp_monitor_watch(cache->config.monitors, request->start, request->end,
                                            request->flags & PINPOOL_TRUST_MAPPING);
    pp_engine_lock();
    if (result == PP_WATCH_SHARED)
        serve_uncached(miss, &cache->stats.uncached_shared);
    else if (result != PP_WATCHED)
        serve_uncached(miss, &cache->stats.uncached_unwatched);
}

/* Asked before anything is evicted, since nothing should be for a request that is bound to fail. */
static bool address_is_usable(struct pp_miss *miss)
{
    uint64_t memlock = miss->cache->config.device->memlock;
    void *base = (void *)miss->request.start;
    size_t length = miss->request.end - miss->request.start;

    if (miss->request.flags & PINPOOL_FOREIGN_MEMORY)
        return true;
    /* io_uring, the one device that is charged per user, pins every page for writing. */
    bool for_writing = (miss->request.flags & WRITE_RIGHTS) || memlock == PINPOOL_MEMLOCK_PER_USER;
    pp_engine_unlock();
    bool usable = memlock == PINPOOL_MEMLOCK_NONE
                      ? pp_pages_are_mapped(base, length)
                      : pp_pages_are_accessible(base, length, for_writing);
    pp_engine_lock();
    return usable;
}

static enum pinpool_draw deepest_draw(const struct pp_miss *miss)
{
    if (miss->cache->config.may_overdraw && miss->last_try)
        return PINPOOL_DRAW_FORCE;
    return miss->request.flags & PINPOOL_RESERVED ? PINPOOL_DRAW_RESERVE : PINPOOL_DRAW_ORDINARY;
}

/* Even a request that may go deeper first evicts, and what does go deeper is not kept. So cached
   registrations never take up the reserve. */
static int charge(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    struct pinpool_amount amount = pp_entry_amount(miss->entry);
    enum pinpool_draw deepest = deepest_draw(miss);
    struct pp_shortage shortage;

    if (!pp_budget_can_fit(cache, amount, deepest, &shortage)) {
        pp_budget_describe(cache, &shortage, deepest, miss->failure);
        return -E2BIG;
    }
    if (!miss->address_checked) {
        if (pp_budget_try_charge(cache, amount, PINPOOL_DRAW_ORDINARY, &shortage))
            return 0;
        if (!address_is_usable(miss))
            return fail(miss, PP_FAILED_ADDRESS, -EFAULT);
    }
    if ((deepest == PINPOOL_DRAW_ORDINARY ||
         pp_budget_can_fit(cache, amount, PINPOOL_DRAW_ORDINARY, &shortage)) &&
        pp_budget_charge(cache, amount, PINPOOL_DRAW_ORDINARY,
                         miss->last_try && deepest != PINPOOL_DRAW_RESERVE, &shortage))
        return 0;
    if (deepest != PINPOOL_DRAW_ORDINARY &&
        pp_budget_charge(cache, amount, deepest, miss->last_try, &shortage)) {
        serve_uncached(miss, &cache->stats.uncached_over_budget);
        return 0;
    }
    cache->longest_charged = 0; /* a share can shrink */
    pp_budget_describe(cache, &shortage, deepest, miss->failure);
    return -EAGAIN;
}

static int call_device(struct pp_miss *miss)
{
    const struct pinpool_device *device = miss->cache->config.device;
    struct pp_entry *entry = miss->entry;

    pp_engine_unlock();
    if (device->handle_size)
        memset(pp_entry_handle(entry), 0, device->handle_size);
    int error = device->register_mem(device->context, (void *)entry->range.start,
                                     entry->range.end - entry->range.start, entry->rights,
                                     pp_entry_handle(entry));
    pp_engine_lock();
    return error > 0 ? -error : error;
}

static bool is_out_of_resources(int error)
{
    return error == -ENOMEM || error == -EAGAIN;
}

/* The budget had room, so it is wrong about something. The device does not say about what: first
   free its own registrations, then those of other devices that count against the same rlimit. */
static int evict_until_device_accepts(struct pp_miss *miss, int error, uint64_t unpins)
{
    struct pp_cache *cache = miss->cache;
    const struct pp_limit *limits = cache->config.limits;
    struct pp_search device = {.cache = cache, .account = limits[PP_TIER_NODE].account};
    struct pp_search process = {.cache = cache, .account = limits[PP_TIER_PROCESS].account};
    const struct pinpool_amount one = {0};
    bool settled = false;

    while (is_out_of_resources(error)) {
        cache->stats.device_refusals++;
        if (!pp_search_step(&device, one) && !pp_search_step(&process, one) &&
            (pp_engine.unpins == unpins || pp_search_is_exhausted(&device))) {
            if (settled || !pp_cache_settle(cache))
                break;
            settled = true;
        }
        unpins = pp_engine.unpins;
        error = call_device(miss);
    }
    return error;
}

/* Only a few times: the cause may be this process's alone, and they would lose their caches. */
static int ask_peers_until_device_accepts(struct pp_miss *miss, int error)
{
    struct pp_account *node = miss->cache->config.limits[PP_TIER_NODE].account;
    uint64_t deadline = 0;

    for (int asks = 3; asks && miss->last_try && is_out_of_resources(error); asks--) {
        if (!pp_budget_ask_peers(node, pp_entry_amount(miss->entry), PINPOOL_DRAW_FORCE, &deadline))
            break;
        error = call_device(miss);
    }
    return error;
}

static int pin(struct pp_miss *miss)
{
    struct pp_account *node = miss->cache->config.limits[PP_TIER_NODE].account;
    uint64_t unpins = pp_engine.unpins;
    int error = call_device(miss);

    if (is_out_of_resources(error)) {
        if (!address_is_usable(miss))
            return fail(miss, PP_FAILED_ADDRESS, -EFAULT);
        error = evict_until_device_accepts(miss, error, unpins);
        error = ask_peers_until_device_accepts(miss, error);
        node->accepts = pp_amount_excess(node->used, pp_entry_amount(miss->entry));
    }
    if (!error) {
        node->accepts = pp_amount_max(node->accepts, node->used);
        return 0;
    }
    *miss->failure = (struct pp_failure){
        .cause = is_out_of_resources(error) ? PP_FAILED_DEVICE_FULL : PP_FAILED_DEVICE,
        .device_error = error,
        .used = pp_amount_excess(node->used, pp_entry_amount(miss->entry)),
        .largest = pp_budget_largest(miss->cache, PP_TIER_NODE, PINPOOL_DRAW_ORDINARY)};
    return is_out_of_resources(error) ? -EAGAIN : error;
}

static void discard_entry(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;

    pp_interval_remove(miss->entry->listed ? &cache->listed : &cache->retired, &miss->entry->range);
    pp_arena_give_back(&cache->entries, miss->entry);
    pp_engine_announce_progress();
}

int pp_miss_pin(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t max_length = cache->config.device->max_length;

    if (max_length && miss->request.end - miss->request.start > max_length)
        return fail(miss, PP_FAILED_TOO_LONG, -E2BIG);
    list_pending_entry(miss);
    if (cache->dead)
        pp_cache_unpin_dead(cache);
    if (miss->cacheable)
        watch(miss);

    int error = charge(miss);
    if (!error && (error = pin(miss)))
        pp_budget_credit(cache, pp_entry_amount(miss->entry));
    if (error)
        discard_entry(miss);
    return error;
}

/* The kernel charges overlapping pins twice, and these can serve nothing that the new one cannot.
 */
static void retire_idle_entries_within(struct pp_cache *cache, const struct pp_entry *entry)
{
    uintptr_t start = entry->range.start;
    uintptr_t end = entry->range.end;

    for (struct pp_interval *range = pp_interval_first_overlap(&cache->listed, start, end), *next;
         range; range = next) {
        struct pp_entry *other = pp_entry_of_range(range);
        next = pp_interval_next_overlap(range, start, end);
        if (other != entry && other->in_lru && range->start >= start && range->end <= end &&
            !(other->rights & ~entry->rights) && !pp_entry_is_held(other))
            pp_entry_retire(cache, other);
    }
    pp_cache_unpin_dead(cache);
}

void pp_miss_publish(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    struct pp_entry *entry = miss->entry;
    uint64_t pinned_bytes = cache->config.limits[PP_TIER_POOL].account->used.bytes;

    entry->pending = false;
    pp_engine_announce_progress();
    cache->stats.registered_bytes += pp_entry_amount(entry).bytes;
    cache->stats.peak_pinned_bytes = PP_MAX(cache->stats.peak_pinned_bytes, pinned_bytes);
    if (!entry->listed || is_visible_while_held(miss))
        return;
    pp_lru_add(cache, entry, pp_lru_now());
    if (miss->place.overlaps)
        retire_idle_entries_within(cache, entry);
}

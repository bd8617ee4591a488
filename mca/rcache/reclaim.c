/* SPDX-License-Identifier: BSD-3-Clause */
/* Evicting for the sake of something other than a registration. */
#include "mca/rcache/budget.h"

#include <errno.h>

void pp_rcache_shed(struct pp_account *account, struct pinpool_amount wanted)
{
    pp_engine_lock();
    pp_search_free(&(struct pp_search){.account = account}, wanted);
    pp_engine_unlock();
}

/* Connections also close, unseen, so the belief sinks below a quarter of the limit only once the
   device has shown that it should. */
static uint64_t less_room(uint64_t accepts, uint64_t limit, uint64_t taken)
{
    uint64_t lowest = accepts < limit / 4 ? 0 : limit / 4;

    accepts = PP_MIN(accepts, limit);
    return accepts - PP_MIN(taken, accepts - lowest);
}

/* The budget does not see what callers do with reclaimed room, and after some connections their
   queues have used up the reserve. So such room counts as taken, until a pin proves otherwise. */
static void free_room_in_device(struct pp_cache *cache, struct pinpool_amount amount)
{
    struct pp_account *node = cache->config.limits[PP_TIER_NODE].account;
    struct pinpool_amount limit =
        pp_amount_min(pp_budget_largest(cache, PP_TIER_PROCESS, PINPOOL_DRAW_ORDINARY),
                      pp_budget_largest(cache, PP_TIER_NODE, PINPOOL_DRAW_ORDINARY));

    node->accepts.bytes = less_room(node->accepts.bytes, limit.bytes, amount.bytes);
    node->accepts.objects = less_room(node->accepts.objects, limit.objects, amount.objects);
    pp_search_free(&(struct pp_search){.cache = cache, .account = node},
                   pp_amount_excess(node->used, node->accepts));
}

int pp_cache_reclaim(struct pp_cache *cache, struct pinpool_amount amount,
                     struct pp_failure *failure)
{
    struct pp_shortage shortage;

    pp_engine_lock();
    bool found = pp_budget_charge(cache, amount, PINPOOL_DRAW_ORDINARY, true, &shortage);
    if (found) {
        pp_budget_credit(cache, amount);
        free_room_in_device(cache, amount);
    } else {
        pp_budget_describe(cache, &shortage, PINPOOL_DRAW_ORDINARY, failure);
    }
    pp_engine_unlock();
    return found ? 0 : -EAGAIN;
}

bool pp_cache_evict(struct pp_cache *cache)
{
    struct pp_search search = {.cache = cache,
                               .account = cache->config.limits[PP_TIER_NODE].account};

    pp_engine_lock();
    bool evicted = pp_search_evict(&search, (struct pinpool_amount){0});
    pp_search_unpin_dead(&search);
    pp_search_settle(&search);
    pp_engine_unlock();
    return evicted;
}

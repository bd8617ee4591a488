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

/* The budget does not see what callers do with reclaimed room, and after some connections their
   queues have used up the reserve. So such room counts as taken, until a pin proves otherwise. */
static void free_room_in_device(struct pp_cache *cache, struct pinpool_amount amount)
{
    struct pp_account *node = cache->config.limits[PP_TIER_NODE].account;

    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++)
        node->accepts =
            pp_amount_min(node->accepts, pp_budget_largest(cache, tier, PINPOOL_DRAW_ORDINARY));
    node->accepts = pp_amount_excess(node->accepts, amount);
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

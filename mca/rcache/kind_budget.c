/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping a kind's budget, such as a GPU's. Victims are chosen by the clock algorithm: the budget's
   entries take turns, and one that had a hit since its last turn is passed over. */
#include "mca/rcache/engine.h"

static struct pp_check *take_turn(struct pp_kind_budget *budget)
{
    struct pp_link *link = pp_list_take_first(&budget->checks);

    pp_list_append(&budget->checks, link);
    return PP_CONTAINER_OF(link, struct pp_check, in_budget);
}

/* Says whether the entry is dead now. */
static bool evict_if_idle(struct pp_check *check)
{
    struct pp_entry *entry = pp_entry_of_check(check);
    bool was_hit_lately = check->was_hit_lately;

    check->was_hit_lately = false;
    if (!was_hit_lately && pp_entry_is_evictable(entry) && !pp_entry_is_held(entry))
        pp_entry_change(check->cache, entry, PP_EVICTED);
    return entry->state == PP_DEAD;
}

bool pp_kind_budget_evict(const struct pp_check *check)
{
    const struct pp_search search = pp_search_by(check->cache, PP_TIER_PROCESS);
    struct pp_kind_budget *budget = check->budget;

    for (uint64_t turns = 2 * budget->used.objects; turns; turns--) {
        struct pp_check *other = take_turn(budget);
        struct pp_cache *cache = other->cache;

        if (!cache->stopping && pp_search_may_call(&search, cache) && evict_if_idle(other))
            return pp_cache_unpin(cache, 1);
        if (turns % PP_SLICE == 0)
            pp_engine_end_slice();
    }
    return false;
}

/* The number of rounds is bounded, because other threads may take the room as it is freed. */
bool pp_kind_budget_make_room(const struct pp_check *check)
{
    const struct pp_kind_budget *budget = check->budget;

    if (check->bytes > budget->limit.bytes)
        return false;
    for (uint64_t rounds = budget->used.objects; !pp_amount_covers(budget->limit, budget->used);
         rounds--) {
        if (!rounds || !pp_kind_budget_evict(check))
            return false;
    }
    return true;
}

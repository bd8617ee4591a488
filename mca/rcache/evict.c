/* SPDX-License-Identifier: BSD-3-Clause */
/* The search for room in an account. */
#include "mca/rcache/budget.h"

/* Beyond two for each registration (evict, settle); for the rounds that other threads make
 * fruitless. */
#define SPARE_ROUNDS 4096

static bool draws_on(const struct pp_cache *cache, const struct pp_account *account)
{
    for (int tier = 0; tier < PP_TIERS; tier++) {
        if (cache->config.limits[tier].account == account)
            return true;
    }
    return false;
}

static bool may_evict_from(const struct pp_search *search, const struct pp_cache *cache)
{
    /* While a device fails to refund, evicting more would only add to its debt. */
    if (cache->settle_failed)
        return false;
    if (cache == search->cache)
        return true;
    return draws_on(cache, search->account) &&
           (!search->cache || (search->cache->config.shares_lru && cache->config.shares_lru));
}

/* Caches that share an LRU each keep their own queue; the oldest of their fronts goes first. */
static struct pp_entry *take_victim(const struct pp_search *search, bool thoroughly,
                                    struct pp_cache **owner)
{
    struct pp_entry *victim = NULL;

    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        if (!may_evict_from(search, cache))
            continue;
        pp_lru_unpark(cache, thoroughly);
        struct pp_entry *entry = pp_lru_take_oldest_idle(cache);
        if (!entry)
            continue;
        if (victim && victim->age.key <= entry->age.key) {
            pp_lru_add(cache, entry, entry->age.key);
            continue;
        }
        if (victim)
            pp_lru_add(*owner, victim, victim->age.key);
        victim = entry;
        *owner = cache;
    }
    return victim;
}

bool pp_search_evict(const struct pp_search *search, struct pinpool_amount wanted)
{
    struct pinpool_amount freed = {0};
    struct pp_cache *owner = NULL;

    while (!freed.objects || !pp_amount_covers(freed, wanted)) {
        struct pp_entry *victim = take_victim(search, false, &owner);
        if (!victim)
            victim = take_victim(search, true, &owner);
        if (!victim)
            break;
        owner->stats.evictions++;
        /* A hit may have slipped in since. The victim then goes at that holder's release. */
        if (pp_entry_retire(owner, victim))
            pp_amount_add(&freed, pp_entry_amount(victim));
    }
    return freed.objects;
}

/* Each action is a visit, which keeps its cache in the list while the mutex is released. */
static bool for_each_cache(const struct pp_search *search, bool (*act)(struct pp_cache *cache))
{
    bool any = false;

    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next)
        any |= draws_on(cache, search->account) && act(cache);
    return any;
}

static bool unpin_any_dead(struct pp_cache *cache)
{
    bool had_dead = cache->dead;

    pp_cache_unpin_dead(cache);
    return had_dead;
}

static bool unpin_any_overlooked(struct pp_cache *cache)
{
    pp_cache_look_again(cache);
    return unpin_any_dead(cache);
}

bool pp_search_unpin_dead(const struct pp_search *search)
{
    return for_each_cache(search, unpin_any_dead);
}

static bool settle_unless_it_failed(struct pp_cache *cache)
{
    return !cache->settle_failed && pp_cache_settle_if_owed(cache);
}

static bool retry_what_failed(struct pp_cache *cache)
{
    bool any = pp_cache_retry_stuck(cache);

    return pp_cache_settle_if_owed(cache) || any;
}

static bool spare_anchors(const struct pp_search *search)
{
    bool any = false;

    for (struct pp_cache *cache = pp_engine.caches; cache && !any; cache = cache->next) {
        struct pp_visit visit;
        if (!may_evict_from(search, cache) || !cache->anchors || cache->stopping)
            continue;
        pp_visit_begin(cache, &visit);
        any = cache->config.spare_anchors(cache->config.owner);
        pp_visit_end(&visit);
    }
    return any;
}

static bool is_visited(const struct pp_search *search, uint64_t ticket)
{
    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        if (draws_on(cache, search->account) && pp_cache_has_visit_up_to(cache, ticket))
            return true;
    }
    return false;
}

/* Another thread may be about to give something back, which is worth waiting for. */
static bool await_others(const struct pp_search *search)
{
    uint64_t newest = pp_engine.tickets;
    bool waited = false;

    for (; is_visited(search, newest); waited = true)
        pp_engine_wait_for_progress();
    return waited;
}

bool pp_search_is_exhausted(const struct pp_search *search)
{
    return search->rounds > 2 * search->evictable + SPARE_ROUNDS;
}

bool pp_search_step(struct pp_search *search, struct pinpool_amount wanted)
{
    search->rounds++;
    search->evictable = PP_MAX(search->evictable, search->account->used.objects);
    if (pp_search_is_exhausted(search))
        return false;
    if (pp_search_unpin_dead(search))
        return true;
    if (for_each_cache(search, settle_unless_it_failed))
        return true;
    /* Each wait for a late refund takes tens of milliseconds, so let one serve many misses. */
    if (search->cache && search->cache->refunds_late)
        wanted.objects = PP_MAX(wanted.objects, search->account->used.objects / 8);
    if (pp_search_evict(search, wanted))
        return pp_search_unpin_dead(search);
    if (for_each_cache(search, unpin_any_overlooked) || await_others(search) ||
        spare_anchors(search))
        return true;
    if (search->retried)
        return false;
    search->retried = true;
    return for_each_cache(search, retry_what_failed);
}

void pp_search_free(struct pp_search *search, struct pinpool_amount wanted)
{
    while (wanted.bytes || wanted.objects) {
        struct pinpool_amount before = search->account->credited;
        if (!pp_search_step(search, wanted))
            return;
        wanted = pp_amount_excess(wanted, pp_amount_excess(search->account->credited, before));
    }
}

void pp_search_settle(const struct pp_search *search)
{
    for_each_cache(search, pp_cache_settle_if_owed);
}

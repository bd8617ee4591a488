/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Choosing victims, least recently used first.
 *
 * A hit only stamps its own lease, so an entry's key in the LRU may be older than its last use. The
 * key is corrected when the entry comes to the front. An entry that is held then is parked until
 * its release, or a few idle entries among many held ones would make each eviction pass them all.
 *
 * Caches that evict for each other keep their own LRUs. Their account queues the caches in the same
 * lazy way, by the key of each one's oldest entry.
 */
#include "mca/rcache/engine.h"
#include "opal/util/thread.h"

/* How far from the new end of the LRU a cycle's victim is looked for. */
#define NEWEST_CANDIDATES 64
/* See note_refill(). */
#define REFILLS_TO_GIVE_UP 64
#define REFILLING_NS_TO_GIVE_UP (PP_NS_PER_SECOND / 2)
#define LEASES_LIKE_AN_ENTRY 32

bool pp_search_may_evict_from(const struct pp_search *search, const struct pp_cache *cache)
{
    /* While a device fails to refund, evicting more would only add to its debt. */
    if (cache->settle_failed)
        return false;
    if (cache == search->cache || !search->cache)
        return true;
    if (!search->cache->config.shares_lru || !cache->config.shares_lru)
        return false;
    return pp_search_may_call(search, cache) ||
           (cache->config.driver->is_own_thread && search->takes_from_threads);
}

/* An entry that thousands of threads have used takes as much effort as many ordinary ones. */
static uint64_t last_use_of(const struct pp_entry *entry, size_t *effort)
{
    uint64_t latest = entry->node.key;
    size_t leases = 0;

    for (const pinpool_reg_t *lease = entry->leases; lease; lease = lease->next) {
        uint64_t last_use = atomic_load_explicit(&lease->last_use, memory_order_relaxed);
        latest = PP_MAX(latest, last_use);
        leases++;
    }
    *effort -= PP_MIN(leases / LEASES_LIKE_AN_ENTRY, *effort - 1);
    return latest;
}

/* For the entry at the front: a time up to which its key can rise without a change of place. */
static uint64_t next_key_after(const struct pp_cache *cache, const struct pp_entry *front)
{
    const struct pp_priority_queue *lru = &cache->lru;

    if (&front->node != lru->first)
        return front->node.key;
    const struct pp_queue_node *next = pp_queue_after(&front->node);
    return PP_MIN(next ? next->key : front->node.key, lru->root ? lru->root->key : UINT64_MAX);
}

/* The idle entry that was used longest ago, with its key corrected. Each entry that is passed over
   takes one from *effort. If that runs out, the oldest of those is as good as any. */
static struct pp_entry *oldest_idle(struct pp_cache *cache, size_t *effort)
{
    struct pp_entry *best = NULL;

    for (; *effort; --*effort) {
        struct pp_entry *entry = pp_entry_of_node(pp_queue_smallest(&cache->lru));

        if (!entry || entry == best)
            return entry;
        if (pp_entry_is_held(entry)) {
            pp_entry_change(cache, entry, PP_FOUND_HELD);
            continue;
        }
        uint64_t last_use = last_use_of(entry, effort);
        if (last_use <= next_key_after(cache, entry)) {
            entry->node.key = last_use;
            return entry;
        }
        pp_entry_requeue(cache, entry, last_use);
        if (!best || last_use < best->node.key)
            best = entry;
    }
    return best;
}

static struct pp_entry *newest_idle(struct pp_cache *cache)
{
    struct pp_queue_node *node = cache->lru.last;

    for (int tries = NEWEST_CANDIDATES; node && tries; tries--, node = pp_queue_before(node)) {
        struct pp_entry *entry = pp_entry_of_node(node);
        if (!pp_entry_is_held(entry) && !(entry->flags & PP_TAKES_NO_BYTES))
            return entry;
    }
    return NULL;
}

struct victim {
    struct pp_cache *cache;
    struct pp_entry *entry;
};

static struct pp_cache_turn *first_turn(const struct pp_account *account)
{
    struct pp_queue_node *node = pp_queue_smallest(&account->caches);

    return node ? PP_CONTAINER_OF(node, struct pp_cache_turn, node) : NULL;
}

static void requeue_turn(struct pp_account *account, struct pp_cache_turn *turn, uint64_t key)
{
    pp_queue_remove(&account->caches, &turn->node);
    turn->node.key = key;
    pp_queue_insert(&account->caches, &turn->node);
}

/* Looks at the first cache in the account's queue, and either takes its oldest entry or corrects
   its place. A cache that this search may not evict from is set aside. */
static struct victim try_first_cache(const struct pp_search *search,
                                     struct pp_priority_queue *aside, size_t *effort)
{
    struct pp_cache_turn *turn = first_turn(search->account);
    struct pp_cache *cache = turn->cache;

    if (!pp_search_may_evict_from(search, cache)) {
        pp_queue_remove(&search->account->caches, &turn->node);
        pp_queue_insert(aside, &turn->node);
        return (struct victim){0};
    }
    struct pp_entry *entry = oldest_idle(cache, effort);
    if (entry && *effort) {
        requeue_turn(search->account, turn, entry->node.key);
        if (first_turn(search->account)->node.key < entry->node.key)
            entry = NULL;
    } else if (!pp_queue_smallest(&cache->lru)) {
        pp_queue_remove(&search->account->caches, &turn->node);
        turn->cache = NULL;
    }
    return (struct victim){cache, entry};
}

static PP_NOINLINE struct victim oldest_of_all_caches(const struct pp_search *search,
                                                      size_t *effort)
{
    struct pp_priority_queue aside = {0};
    struct victim victim = {0};

    while (!victim.entry && *effort && first_turn(search->account))
        victim = try_first_cache(search, &aside, effort);
    for (struct pp_queue_node *node; (node = pp_queue_smallest(&aside));) {
        pp_queue_remove(&aside, node);
        pp_queue_insert(&search->account->caches, node);
    }
    return victim;
}

static bool evicts_only_its_own(const struct pp_search *search)
{
    return search->cache && (!search->cache->config.shares_lru ||
                             search->account == pp_cache_account(search->cache, PP_TIER_POOL));
}

static struct victim choose(const struct pp_search *search, size_t *effort)
{
    struct victim victim = {search->cache, NULL};

    if (!evicts_only_its_own(search))
        victim = oldest_of_all_caches(search, effort);
    else if (pp_search_may_evict_from(search, search->cache))
        victim.entry = oldest_idle(search->cache, effort);

    if (victim.entry && search->for_a_miss &&
        pp_returns_spare_oldest(victim.cache, victim.entry->node.key)) {
        struct pp_entry *newest = newest_idle(victim.cache);
        victim.entry = newest ? newest : victim.entry;
    }
    return victim;
}

/* A search that has evicted more than the account ever held is evicting what other threads keep
   pinning again. On a slow device that could go on for minutes, and all their requests would miss.
 */
static PP_NOINLINE void note_refill(struct pp_search *search)
{
    uint64_t now = pp_now_ns();

    if (!search->refilled_since)
        search->refilled_since = now;
    search->is_outrun = search->evictions > search->most_objects + REFILLS_TO_GIVE_UP &&
                        now - search->refilled_since > REFILLING_NS_TO_GIVE_UP;
}

/* Returns what it freed. A hit may have slipped in since the victim was chosen; the entry then
   goes at that holder's release. */
static struct pinpool_amount evict(struct pp_search *search, struct victim victim)
{
    struct pinpool_amount amount = pp_entry_amount(victim.entry);

    if (PP_UNLIKELY(++search->evictions > search->most_objects))
        note_refill(search);
    pp_returns_note_eviction(victim.cache, victim.entry);
    if (pp_entry_change(victim.cache, victim.entry, PP_EVICTED) != PP_DEAD)
        return (struct pinpool_amount){0};
    if (pp_search_may_call(search, victim.cache)) {
        pp_cache_unpin(victim.cache, 1);
    } else {
        pp_amount_add(&search->handed_over, amount);
        pp_work_request(victim.cache);
    }
    return amount;
}

/* Where only bytes are lacking, evicting an entry that takes none would not help. */
static bool is_of_no_use(const struct pp_entry *entry, struct pinpool_amount wanted)
{
    return PP_UNLIKELY(entry->flags & PP_TAKES_NO_BYTES) && wanted.bytes && !wanted.objects;
}

bool pp_search_evict(struct pp_search *search, struct pinpool_amount wanted)
{
    struct pinpool_amount freed = {0};
    uint64_t passed_over = 0;

    search->most_objects = PP_MAX(search->most_objects, search->account->used.objects);
    while (!search->is_outrun && (!freed.objects || !pp_amount_covers(freed, wanted))) {
        size_t effort = PP_SLICE;
        struct victim victim = choose(search, &effort);

        if (victim.entry && is_of_no_use(victim.entry, wanted)) {
            if (++passed_over > search->account->used.objects)
                break;
            pp_entry_requeue(victim.cache, victim.entry, pp_clock_leap());
            effort = passed_over % PP_SLICE;
        } else if (victim.entry) {
            pp_amount_add(&freed, evict(search, victim));
        } else if (effort) {
            break;
        }
        if (!effort || search->handed_over.objects % PP_SLICE == PP_SLICE - 1)
            pp_engine_end_slice();
    }
    return freed.objects;
}

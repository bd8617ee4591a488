/* SPDX-License-Identifier: BSD-3-Clause */
/* Making room in an account. pp_search_step() lists the ways, cheapest first. */
#include "mca/rcache/internal.h"
#include "opal/util/thread.h"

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

/* How far from the new end of the LRU a cycle's victim is looked for. */
#define NEWEST_CANDIDATES 64
/* See note_refill(). */
#define REFILLS_TO_GIVE_UP 64
#define REFILLING_NS_TO_GIVE_UP (PP_NS_PER_SECOND / 2)
#define LEASES_LIKE_AN_ENTRY 32

static bool may_evict_from(const struct pp_search *search, const struct pp_cache *cache)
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

    if (!may_evict_from(search, cache)) {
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
    else if (may_evict_from(search, search->cache))
        victim.entry = oldest_idle(search->cache, effort);

    if (victim.entry && search->for_a_miss &&
        pp_cycles_spare_oldest(victim.cache, victim.entry->node.key)) {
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
    pp_cycles_note_eviction(victim.cache, victim.entry);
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

/* The other ways to room, and the search that tries them in turn. */

/* A search needs at most two rounds for each registration: one evicts it, and one waits for its
   refund. It gives up this many rounds later, or threads that take the room as fast as it is freed
   could keep it going for ever. */
#define SPARE_ROUNDS 4096
/* Where other processes are in the way, the charge does not say how much is missing, so a request
   evicts one entry a round. After this many rounds it frees its whole size at once, or those
   processes might take each piece. */
#define ROUNDS_OF_SINGLE_EVICTIONS 64

typedef bool (*cache_test)(const struct pp_cache *cache);

/* Only the process's account is shared by the caches of several devices. */
static bool spans_devices(const struct pp_search *search)
{
    return search->account != search->device->account &&
           !(search->cache && search->account == pp_cache_account(search->cache, PP_TIER_POOL));
}

/* Goes through the devices whose caches may draw on the account, starting from NULL. */
static struct pp_device *next_device(const struct pp_search *search, struct pp_device *device)
{
    if (!spans_devices(search))
        return device ? NULL : search->device;
    return device ? device->next : pp_engine.devices;
}

/* A cache of the account that has such work queued, and whose driver this search may call. */
static struct pp_cache *find_work(const struct pp_search *search, cache_test has_work)
{
    if (search->cache && has_work(search->cache))
        return search->cache;
    for (struct pp_device *device = NULL; (device = next_device(search, device));) {
        for (struct pp_link *link = device->with_work.next; link != &device->with_work;
             link = link->next) {
            struct pp_cache *cache = PP_CONTAINER_OF(link, struct pp_cache, with_work);
            if (has_work(cache) && pp_cache_draws_on(cache, search->account) &&
                pp_search_may_call(search, cache))
                return cache;
        }
    }
    return NULL;
}

static bool is_owed_a_refund(const struct pp_cache *cache)
{
    return cache->unsettled.objects && !cache->settle_failed;
}

static PP_NOINLINE bool unpin_a_dead_entry(const struct pp_search *search)
{
    struct pp_cache *cache = find_work(search, pp_cache_has_dead);

    /* Each wait for a late refund takes tens of milliseconds, so let one serve many entries. */
    return cache && pp_cache_unpin(cache, cache->refunds_late ? PP_SLICE : 1);
}

PP_NOINLINE bool pp_search_settle(const struct pp_search *search)
{
    struct pp_cache *cache = find_work(search, is_owed_a_refund);

    return cache && pp_cache_settle(cache);
}

static bool look_again_in(struct pp_cache *cache)
{
    bool changed = pp_entries_look_again(cache);

    if (pp_cache_has_dead(cache))
        pp_work_request(cache);
    return changed;
}

/* Each cache that has entries to look at is in its device's list. */
static bool look_again(const struct pp_search *search)
{
    for (struct pp_device *device = NULL; (device = next_device(search, device));) {
        for (struct pp_link *link = device->with_work.next; link != &device->with_work;
             link = link->next) {
            struct pp_cache *cache = PP_CONTAINER_OF(link, struct pp_cache, with_work);
            if (pp_cache_draws_on(cache, search->account) && look_again_in(cache)) {
                pp_engine_end_slice();
                return true;
            }
        }
    }
    return false;
}

static bool retry_what_failed(struct pp_search *search)
{
    struct pp_cache *cache = search->retried ? NULL : find_work(search, pp_cache_has_failed_work);

    search->retried = true;
    if (!cache)
        return false;
    bool any = pp_cache_retry_stuck(cache);
    return pp_cache_settle_if_owed(cache) || any;
}

static bool may_take_chunks_from(const struct pp_search *search, const struct pp_cache *cache)
{
    return cache->chunks && !cache->stopping && pp_cache_draws_on(cache, search->account) &&
           may_evict_from(search, cache) && pp_search_may_call(search, cache);
}

static bool call_allocator(struct pp_cache *cache, bool (*release)(void *owner))
{
    struct pp_call call;

    pp_call_begin(cache, &call);
    bool released = release(cache->config.owner);
    pp_call_end(&call);
    return released;
}

static bool release_empty_chunks_of(const struct pp_search *search, struct pp_cache *cache)
{
    return cache && may_take_chunks_from(search, cache) &&
           cache->config.chunks->has_empty(cache->config.owner) &&
           call_allocator(cache, cache->config.chunks->release_empty);
}

/* The caches with chunks take turns, so that a step costs the same however many there are. */
static struct pp_cache *next_with_chunks(struct pp_device *device)
{
    if (pp_list_is_empty(&device->with_chunks))
        return NULL;
    struct pp_link *link = pp_list_take_first(&device->with_chunks);
    pp_list_append(&device->with_chunks, link);
    return PP_CONTAINER_OF(link, struct pp_cache, with_chunks);
}

/* An empty chunk goes before any registration, which has at least a chance of being used again. */
static PP_NOINLINE bool release_empty_chunks(const struct pp_search *search)
{
    return release_empty_chunks_of(search, search->cache) ||
           release_empty_chunks_of(search, next_with_chunks(search->device));
}

/* A call keeps its cache in the engine's list, so the walk can go on after it. */
static bool release_all_unused_chunks(const struct pp_search *search)
{
    bool any_has_chunks = false;

    for (struct pp_device *device = NULL; (device = next_device(search, device));)
        any_has_chunks |= !pp_list_is_empty(&device->with_chunks);
    for (struct pp_cache *cache = pp_engine.caches; cache && any_has_chunks; cache = cache->next) {
        if (may_take_chunks_from(search, cache) &&
            call_allocator(cache, cache->config.chunks->release_all_unused))
            return true;
    }
    return false;
}

static bool others_are_calling(const struct pp_search *search, uint64_t ticket)
{
    for (struct pp_device *device = NULL; (device = next_device(search, device));) {
        if ((search->cache || device == search->device) &&
            pp_device_has_call(device, search->account, ticket))
            return true;
    }
    return false;
}

/* Another thread may be about to give something back, which is worth waiting for. */
static bool await_others(const struct pp_search *search)
{
    uint64_t newest = pp_engine.tickets;
    bool waited = false;

    for (; others_are_calling(search, newest); waited = true)
        pp_engine_wait_for_progress();
    return waited;
}

static bool evict_step(struct pp_search *search, struct pinpool_amount wanted)
{
    /* As for dead entries, one wait for a late refund should serve many misses. */
    if (search->cache && search->cache->refunds_late)
        wanted.objects = PP_MAX(wanted.objects, search->account->used.objects / 8);
    return pp_search_evict(search, wanted);
}

static bool another_thread_has_dead(const struct pp_account *account)
{
    for (const struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        if (pp_cache_has_dead(cache) && pp_cache_draws_on(cache, account) &&
            pp_cache_is_bound_elsewhere(cache))
            return true;
    }
    return false;
}

/* With a ring for each thread, one pool's idle entries would otherwise starve the others for good.
   So they are evicted, and their own thread has a moment to unpin them. */
static bool take_from_threads(struct pp_search *search, struct pinpool_amount wanted)
{
    const struct pp_account *account = search->account;
    struct pinpool_amount missing = pp_amount_excess(wanted, account->dying);
    uint64_t unpinned = account->unpinned.objects;

    search->takes_from_threads = true;
    if (!account->dying.objects || !pp_amount_is_zero(missing))
        pp_search_evict(search, missing);
    search->takes_from_threads = false;
    if (!search->handed_over.objects && !another_thread_has_dead(account))
        return account->unpinned.objects != unpinned;
    uint64_t deadline = pp_now_ns() + PP_WAIT_FOR_OWNER_MS * PP_NS_PER_MS;
    while (account->unpinned.objects == unpinned && account->dying.objects &&
           pp_engine_wait_for_progress_until(deadline))
        continue;
    return account->unpinned.objects != unpinned || await_others(search);
}

static PP_NOINLINE bool try_last_resorts(struct pp_search *search, struct pinpool_amount wanted)
{
    return look_again(search) || await_others(search) || release_all_unused_chunks(search) ||
           retry_what_failed(search) || (search->cache && take_from_threads(search, wanted));
}

/* A quick no, for the usual miss. An owner_only cache can have work and yet not be in its device's
   list. */
static bool may_have_work(const struct pp_search *search)
{
    return !pp_list_is_empty(&search->device->with_work) || spans_devices(search) ||
           (search->cache && atomic_load_explicit(&search->cache->has_work, memory_order_relaxed));
}

bool pp_search_is_exhausted(const struct pp_search *search)
{
    return search->is_outrun || search->rounds > 2 * search->most_objects + SPARE_ROUNDS;
}

bool pp_search_step(struct pp_search *search, struct pinpool_amount wanted)
{
    search->rounds++;
    search->most_objects = PP_MAX(search->most_objects, search->account->used.objects);
    if (pp_search_is_exhausted(search))
        return false;
    if (may_have_work(search) && (unpin_a_dead_entry(search) || pp_search_settle(search)))
        return true;
    if (!pp_list_is_empty(&search->device->with_chunks) && release_empty_chunks(search))
        return true;
    return evict_step(search, wanted) || try_last_resorts(search, wanted);
}

bool pp_search_free(struct pp_search *search, struct pinpool_amount wanted)
{
    struct pinpool_amount before = search->account->unpinned;
    struct pinpool_amount freed = {0};

    while (!pp_amount_covers(freed, wanted) &&
           pp_search_step(search, pp_amount_excess(wanted, freed))) {
        freed = pp_amount_excess(search->account->unpinned, before);
        pp_amount_add(&freed, search->handed_over);
    }
    return freed.objects;
}

bool pp_search_free_excess(struct pp_search *search)
{
    struct pp_account *account = search->account;
    uint64_t before = account->unpinned.objects;

    for (;;) {
        /* A library thread leaves the dying entries to the threads that they were handed to. */
        struct pinpool_amount use =
            search->cache ? account->used : pp_amount_excess(account->used, account->dying);
        struct pinpool_amount excess = pp_account_excess(account, use);

        if (pp_amount_is_zero(excess) || !pp_search_step(search, excess))
            return account->unpinned.objects != before;
    }
}

PP_NOINLINE bool pp_room_ask_peers(struct pp_cache *cache, struct pinpool_amount amount,
                                   enum pp_depth depth, uint64_t *deadline)
{
    const struct pp_account *node = pp_cache_account(cache, PP_TIER_NODE);

    if (!node->policy->ask)
        return false;
    pp_engine_unlock();
    int error = node->policy->ask(node->share, amount, pp_draw_of(depth), deadline);
    pp_engine_lock();
    return !error;
}

static void tell_peers_of_pressure(const struct pp_account *node, struct pinpool_amount amount)
{
    if (!node->policy->note_pressure)
        return;
    pp_engine_unlock();
    node->policy->note_pressure(node->share, amount);
    pp_engine_lock();
}

bool pp_room_free_and_charge(struct pp_cache *cache, struct pinpool_amount amount,
                             enum pp_depth depth, bool ask_peers, struct pp_shortage *shortage)
{
    const struct pp_limit *limits = cache->config.limits;
    struct pp_search search = pp_search_by(cache, PP_TIER_POOL);
    uint64_t deadline = 0;
    bool peers_could_help = false;
    bool may_fit, charged;

    search.for_a_miss = true;
    do {
        bool peers_are_in_the_way = pp_amount_is_zero(shortage->missing);
        bool all_at_once = peers_are_in_the_way && search.rounds > ROUNDS_OF_SINGLE_EVICTIONS;

        search.account = limits[shortage->tier].account;
        may_fit = pp_search_step(&search, all_at_once ? amount : shortage->missing);
        /* The node's gauge counts what other processes keep, too. */
        peers_could_help |= (may_fit && peers_are_in_the_way) ||
                            (shortage->observed && shortage->tier == PP_TIER_NODE);
        if (!may_fit && peers_are_in_the_way && ask_peers)
            may_fit = pp_room_ask_peers(cache, amount, depth, &deadline);
        charged = pp_limits_charge(limits, amount, depth, shortage);
    } while (may_fit && !charged);
    if (peers_could_help)
        tell_peers_of_pressure(limits[PP_TIER_NODE].account, amount);
    return charged;
}

bool pp_room_charge(struct pp_cache *cache, struct pinpool_amount amount, enum pp_depth depth,
                    bool ask_peers, struct pp_shortage *shortage)
{
    return pp_limits_charge(cache->config.limits, amount, depth, shortage) ||
           pp_room_free_and_charge(cache, amount, depth, ask_peers, shortage);
}

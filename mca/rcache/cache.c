/* SPDX-License-Identifier: BSD-3-Clause */
/* A cache as a whole: starting, stopping, counting, and making it hold less. */
#include "mca/rcache/internal.h"
#include "opal/util/fork.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>

_Static_assert(sizeof(struct pp_cache) <= PP_CACHE_SIZE, "the owner's space follows");

struct pp_cache *pp_cache_allocate(size_t owner_size)
{
    return calloc(1, PP_CACHE_SIZE + owner_size);
}

void pp_cache_free(struct pp_cache *cache)
{
    free(cache);
}

bool pp_cache_is_inherited(const struct pp_cache *cache)
{
    return cache->fork_generation != pp_fork_generation;
}

/* With the lowest number that is free. */
static void add_to_engine(struct pp_cache *cache)
{
    struct pp_cache **link = &pp_engine.caches;

    for (; *link && (*link)->head.number == cache->head.number; link = &(*link)->next)
        cache->head.number++;
    cache->next = *link;
    *link = cache;
}

static void set_up_arenas(struct pp_cache *cache)
{
    size_t alignment = _Alignof(struct pp_entry);
    size_t handle = (cache->config.driver->handle_size + alignment - 1) / alignment * alignment;
    size_t entry = sizeof(struct pp_entry) + handle;

    cache->entries.object_size = entry;
    cache->checked_entries.object_size = sizeof(struct pp_check) + entry;
    cache->entries.rarely_read = cache->checked_entries.rarely_read = true;
}

void pp_cache_start(struct pp_cache *cache, const struct pp_cache_config *config)
{
    pp_fork_install_handlers();
    cache->config = *config;
    cache->fork_generation = pp_fork_generation;
    pp_list_init(&cache->views);
    pp_list_init(&cache->dead);
    pp_list_init(&cache->stuck);
    pp_list_init(&cache->to_sweep);

    pp_engine_lock();
    add_to_engine(cache);
    cache->serial = ++pp_engine.serials;
    set_up_arenas(cache);
    pp_gauges_start(cache);
    pp_engine_unlock();
}

static size_t count_held(const struct pp_interval_tree *tree)
{
    size_t held = 0;

    for (struct pp_interval *range = pp_interval_first_overlap(tree, 0, UINTPTR_MAX); range;
         range = pp_interval_next_overlap(range, 0, UINTPTR_MAX)) {
        const struct pp_entry *entry = pp_entry_of_range(range);
        /* A pending chunk is another pool's, which this one mirrors. */
        held +=
            (pp_entry_is_pending(entry) && !(entry->flags & PP_CHUNK)) || pp_entry_is_held(entry);
    }
    return held;
}

size_t pp_cache_count_held(struct pp_cache *cache)
{
    pp_engine_lock();
    size_t held = count_held(&cache->listed) + count_held(&cache->retired);
    pp_engine_unlock();
    return held;
}

void pp_cache_begin_stop(struct pp_cache *cache)
{
    pp_engine_lock();
    cache->stopping = true;
    while (cache->forkers)
        pp_engine_wait_for_progress();
    pp_cache_await_calls(cache);
    pp_engine_unlock();
}

/* A forced close takes even what is held. */
static void drop_every_entry(struct pp_cache *cache)
{
    pp_entries_retire(cache, 0, UINTPTR_MAX, PP_DROPPED, 0);
    while (cache->retired.root) {
        struct pp_entry *entry = pp_entry_of_range(cache->retired.root);
        while (entry->leases)
            pp_lease_detach(entry->leases);
    }
    if (pp_cache_is_bound_elsewhere(cache))
        pp_cache_forget_dead(cache);
    do
        pp_cache_finish_unpinning(cache);
    while (pp_device_has_call(cache->config.device, pp_cache_account(cache, PP_TIER_POOL),
                              UINT64_MAX));
}

static void remove_from_engine(struct pp_cache *cache)
{
    struct pp_cache **link = &pp_engine.caches;

    while (*link != cache)
        link = &(*link)->next;
    *link = cache->next;
}

static void leave_queues(struct pp_cache *cache)
{
    for (struct pp_link *link = cache->stuck.next; link != &cache->stuck; link = link->next) {
        if (pp_entry_of_link(link)->flags & PP_CHECKED)
            pp_check_end(pp_check_of(pp_entry_of_link(link)));
    }
    if (cache->with_work.next)
        pp_list_remove(&cache->with_work);
    for (int tier = 0; tier < PP_TIERS; tier++) {
        if (cache->turns[tier].cache)
            pp_queue_remove(&pp_cache_account(cache, tier)->caches, &cache->turns[tier].node);
    }
}

struct pinpool_amount pp_cache_stop(struct pp_cache *cache, int *device_error)
{
    pp_engine_lock();
    drop_every_entry(cache);
    /* What is left is the device's to release when it closes; the accounts outlive this cache. */
    struct pinpool_amount stuck = pp_cache_stuck_within(cache, 0, UINTPTR_MAX);
    *device_error = cache->stuck_error;
    pp_limits_credit(cache->config.limits, pp_cache_account(cache, PP_TIER_POOL)->used);
    pp_cache_forget_debt(cache, cache->unsettled);
    leave_queues(cache);
    pp_engine_unlock();

    /* The cache's number is free only once no thread's view at that number belongs to it. */
    pp_views_close(cache);
    pp_engine_lock();
    remove_from_engine(cache);
    pp_engine_unlock();
    pp_arena_destroy(&cache->entries);
    pp_arena_destroy(&cache->checked_entries);
    pp_cycles_destroy(cache);
    return stuck;
}

void pp_cache_progress(struct pp_cache *cache)
{
    if (PP_LIKELY(!pp_releases_are_posted() &&
                  !atomic_load_explicit(&cache->has_work, memory_order_relaxed)))
        return;
    PP_NO_CANCELLATION;
    pp_engine_lock();
    /* Other threads may keep adding work, so there is a bound. */
    for (uint64_t slices = cache->config.counters->registrations;
         pp_work_do_slice(cache, true) && slices; slices--)
        pp_engine_end_slice();
    pp_engine_unlock();
}

void pp_cache_charge(struct pp_cache *cache, struct pinpool_amount amount)
{
    struct pp_shortage unused;

    pp_engine_lock();
    pp_limits_charge(cache->config.limits, amount, PP_DEPTH_ANY, &unused);
    pp_engine_unlock();
}

void pp_cache_credit(struct pp_cache *cache, struct pinpool_amount amount)
{
    pp_engine_lock();
    pp_limits_credit(cache->config.limits, amount);
    pp_engine_unlock();
}

static struct pinpool_stats stats_of(const struct pp_counters *counters)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats,
                                  .hits = counters->hits_of_ended_threads,
                                  .evictions = counters->evictions,
                                  .invalidations = counters->invalidations,
                                  .uncached_shared = counters->uncached_shared,
                                  .uncached_unwatched = counters->uncached_unwatched,
                                  .uncached_over_budget = counters->uncached_over_budget,
                                  .refusals = counters->refusals,
                                  .device_refusals = counters->device_refusals,
                                  .failed_deregistrations = counters->failed_deregistrations,
                                  .registered_bytes = counters->registered_bytes,
                                  .peak_pinned_bytes = counters->peak_pinned_bytes};

    for (int reason = 0; reason < PP_MISS_REASONS; reason++)
        stats.misses += counters->misses[reason];
    return stats;
}

void pp_cache_read_stats(struct pp_cache *cache, struct pinpool_stats *stats)
{
    pp_engine_lock();
    *stats = stats_of(cache->config.counters);
    stats->hits += pp_views_sum_hits(cache);
    struct pinpool_amount used = pp_cache_account(cache, PP_TIER_POOL)->used;
    struct pinpool_amount limit = pp_limits_tightest(cache->config.limits);
    pp_engine_unlock();
    stats->pinned_bytes = used.bytes;
    stats->registrations = used.objects;
    stats->limit_bytes = limit.bytes;
    stats->limit_registrations = limit.objects;
}

/* Evicting for the sake of something other than a registration: a queue, or another process. */

/* The objects of one connection: a queue pair, two completion queues, and one to spare. */
#define OBJECTS_OF_A_CONNECTION 4
/* Each attempt frees twice as much as the one before, so this many have freed everything. */
#define MOST_ATTEMPTS 12

void pp_device_shed(struct pp_device *device, struct pinpool_amount wanted)
{
    struct pp_search search = {.account = device->account, .device = device};

    pp_engine_lock();
    struct pinpool_amount target = device->account->unpinned;
    pp_search_free(&search, wanted);
    pp_amount_add(&target, pp_amount_min(wanted, search.handed_over));
    uint64_t deadline = pp_now_ns() + PP_WAIT_FOR_OWNER_MS * PP_NS_PER_MS;
    while (!pp_amount_covers(device->account->unpinned, target) &&
           pp_engine_wait_for_progress_until(deadline))
        continue;
    pp_engine_unlock();
}

/* We cannot see a connection close, so this estimate would only fall. Stop it at a quarter of the
   limit, unless the device's own refusal has set it lower. */
static uint64_t lower_estimate(uint64_t accepts, uint64_t limit, uint64_t taken)
{
    uint64_t lowest = accepts < limit / 4 ? 0 : limit / 4;

    accepts = PP_MIN(accepts, limit);
    return accepts - PP_MIN(taken, accepts - lowest);
}

/*
 * Where no gauge counts the caller's queues, the budget does not see what became of reclaimed room,
 * and after some connections their queues would have used up the reserve. So device->accepts
 * estimates how much the device still has room for. Each reclaim lowers it, a refusal sets it, and
 * a pin beyond it raises it.
 */
static void free_room_in_device(struct pp_cache *cache, struct pinpool_amount amount)
{
    struct pp_search search = pp_search_by(cache, PP_TIER_NODE);
    struct pinpool_amount *accepts = &cache->config.device->accepts;
    struct pinpool_amount limit =
        pp_amount_min(pp_limits_largest(cache->config.limits, PP_TIER_PROCESS, PP_DEPTH_ORDINARY),
                      pp_limits_largest(cache->config.limits, PP_TIER_NODE, PP_DEPTH_ORDINARY));

    accepts->bytes = lower_estimate(accepts->bytes, limit.bytes, amount.bytes);
    accepts->objects = lower_estimate(accepts->objects, limit.objects, amount.objects);
    pp_search_free(&search, pp_amount_excess(search.account->used, *accepts));
}

int pp_cache_reclaim(struct pp_cache *cache, struct pinpool_amount amount,
                     struct pp_failure *failure)
{
    struct pp_shortage shortage;

    pp_engine_lock();
    pp_gauges_read(cache);
    bool found =
        pp_room_charge(cache, amount, PP_DEPTH_CACHED, true, &shortage) ||
        (shortage.observed && pp_room_charge(cache, amount, PP_DEPTH_ORDINARY, true, &shortage));
    if (found) {
        pp_limits_credit(cache->config.limits, amount);
        free_room_in_device(cache, amount);
    } else {
        pp_failure_of_limit(cache, &shortage, PP_DEPTH_ORDINARY, failure);
    }
    pp_engine_unlock();
    return found ? 0 : -EAGAIN;
}

/* Frees what the gauges say is needed for the reserve and the amount. */
static bool free_what_gauges_ask(struct pp_cache *cache, struct pinpool_amount amount)
{
    bool freed = false;

    pp_gauges_read(cache);
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++) {
        struct pp_search search = pp_search_by(cache, tier);
        struct pinpool_amount use = amount;

        pp_amount_add(&use, search.account->used);
        if (search.account->gauge.has_ceiling)
            freed |= pp_search_free(&search, pp_account_excess(search.account, use));
    }
    return freed;
}

/* For a limit that no gauge shows: an eighth of the cache at first, and more with each attempt. The
   refusal also sets a level, or the cache would take the room back at once. */
static bool free_a_part(struct pp_cache *cache, struct pinpool_amount amount, unsigned attempt)
{
    struct pp_search node = pp_search_by(cache, PP_TIER_NODE);
    struct pp_search process = pp_search_by(cache, PP_TIER_PROCESS);
    struct pinpool_amount wanted = {amount.bytes, node.account->used.objects / 8};

    wanted.objects = PP_MAX(wanted.objects, amount.objects) << attempt;
    pp_account_learn_from_refusal(node.account);
    return pp_search_free(&node, wanted) || pp_search_free(&process, wanted);
}

/* The error is more likely the caller's own mistake, so little is risked; see pin.c. */
static bool free_on_doubt(struct pp_cache *cache, struct pinpool_amount amount, unsigned attempt)
{
    struct pp_search node = pp_search_by(cache, PP_TIER_NODE);

    if (attempt || !pp_cache_may_evict_on_doubt(cache))
        return false;
    struct pinpool_amount spare = {node.account->used.bytes / 4,
                                   node.account->pinned.objects - cache->fewest_to_keep};
    return pp_search_free(&node, pp_amount_min(amount, spare));
}

static bool make_room(struct pp_cache *cache, struct pinpool_amount amount, unsigned attempt)
{
    struct pinpool_amount of_peers = {amount.bytes, amount.objects << attempt / 2};
    uint64_t deadline = 0;

    /* Peers that cannot spare the whole amount are asked for one object, which may be enough. */
    return free_what_gauges_ask(cache, amount) || free_a_part(cache, amount, attempt) ||
           pp_room_ask_peers(cache, of_peers, PP_DEPTH_ANY, &deadline) ||
           pp_room_ask_peers(cache, (struct pinpool_amount){0, 1}, PP_DEPTH_ANY, &deadline);
}

int pp_cache_make_room(struct pp_cache *cache, int device_error, uint64_t bytes, unsigned attempt,
                       struct pp_failure *failure)
{
    const struct pinpool_amount amount = {bytes, OBJECTS_OF_A_CONNECTION};
    bool full = pp_error_means_full(device_error);
    bool freed = false;

    pp_engine_lock();
    if (full && attempt < MOST_ATTEMPTS)
        freed = make_room(cache, amount, attempt);
    else if (pp_error_may_mean_full(cache, device_error))
        freed = free_on_doubt(cache, amount, attempt);
    cache->config.counters->device_refusals += full;
    *failure = (struct pp_failure){
        .cause = full ? PP_FAILED_DEVICE_FULL : PP_FAILED_DEVICE,
        .device_error = device_error,
        .used = pp_cache_account(cache, PP_TIER_NODE)->used,
        .largest = pp_limits_largest(cache->config.limits, PP_TIER_NODE, PP_DEPTH_ORDINARY)};
    if (full && !freed)
        pp_cache_count_refusal(cache, bytes, failure);
    pp_gauges_arm_timer(cache->config.device);
    pp_engine_unlock();
    if (freed)
        return 0;
    return full ? -EAGAIN : device_error;
}

bool pp_cache_evict(struct pp_cache *cache)
{
    struct pp_search search = pp_search_by(cache, PP_TIER_NODE);

    pp_engine_lock();
    bool evicted = pp_search_evict(&search, (struct pinpool_amount){0});
    if (!evicted && pp_entries_look_again(cache)) {
        pp_work_request(cache);
        evicted = pp_search_evict(&search, (struct pinpool_amount){0});
    }
    while (pp_search_settle(&search))
        continue;
    pp_engine_unlock();
    return evicted;
}

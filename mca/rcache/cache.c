/* SPDX-License-Identifier: BSD-3-Clause */
/* A cache as a whole: starting, stopping and counting. */
#include "mca/rcache/engine.h"
#include "opal/util/fork.h"
#include "opal/util/thread.h"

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
    pp_readings_start(cache);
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
    pp_returns_destroy(cache);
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

static struct pinpool_stats stats_of(const struct pp_counters *counters)
{
    struct pinpool_stats stats = {.hits = counters->hits_of_ended_threads,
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

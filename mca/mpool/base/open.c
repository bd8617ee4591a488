/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a pool. */
#include "mca/mpool/base/catalog.h"
#include "mca/mpool/base/pool.h"
#include "mca/mpool/base/publish.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

const char *pp_pool_why_not_caching(const struct pp_pool *pool)
{
    return pool->why_never_caching ? pool->why_never_caching : pp_monitor_why_not(pool->monitors);
}

/* A pool that pins by mlock() needs the hooks in any case, to see the program's own locks. */
static int start_monitors(struct pp_pool *pool, const struct pp_mca *mca)
{
    static const struct pp_receiver receiver = {pp_rcache_invalidate, pp_rcache_try_invalidate,
                                                pp_rcache_distrust, pp_rcache_hurry,
                                                pp_rcache_tokens_linger};
    const struct pp_param_value *leave_pinned = pp_mca_param(mca, "mpi_leave_pinned");
    bool locks = pool->device.memlock == PINPOOL_MEMLOCK_LOCKED;
    int error = pp_monitor_start(mca, leave_pinned->number || locks, &receiver, &pool->monitors);

    if (error)
        return error;
    pool->monitors_started = leave_pinned->number || locks;
    if (!leave_pinned->number) {
        pool->why_never_caching = "mpi_leave_pinned is off";
    } else if (pp_monitor_is_waived(pool->monitors)) {
        pool->why_never_caching = "the parameter monitor is none";
        if (leave_pinned->number == true)
            pp_log(PINPOOL_LOG_WARNING,
                   "mpi_leave_pinned is on (%s), but no monitor is active, so registrations are "
                   "not cached",
                   leave_pinned->source);
    } else if (locks && leave_pinned->number != true) {
        pool->why_never_caching = PP_WHY_LOCKS_ARE_NOT_KEPT;
        pp_monitor_warn(pool->why_never_caching);
    }
    return 0;
}

static bool wants_on_demand(const struct pp_pool *pool, const struct pp_mca *mca)
{
    const struct pp_param_value *wanted = pp_mca_param(mca, "mpool_base_on_demand");

    if (wanted->number && !(pool->device.on_demand_rights & PINPOOL_ON_DEMAND))
        pp_log(PINPOOL_LOG_WARNING,
               "mpool_base_on_demand is on (%s), but device %s cannot page on demand",
               wanted->source, pool->device.name);
    return wanted->number;
}

static int start_cache(struct pp_pool *pool, const struct pp_mca *mca)
{
    struct pp_cache_config config = {
        .driver = &pool->device,
        .device = pool->resource->device,
        .counters = &pool->counters,
        .monitors = pool->monitors,
        .kinds = &pool->kinds,
        .caching = !pool->why_never_caching,
        .shares_lru = pool->resource->node.policy->pools_share_lru,
        .may_overdraw = pp_mca_number(mca, "mpool_base_budget_binds") == PP_BUDGET_BINDS_IDLE,
        .owner_only = pool->device.is_own_thread ||
                      pp_mca_number(mca, "mpool_base_device_calls") == PP_DEVICE_CALLS_OWNER,
        .defers_unpins = pp_mca_number(mca, "mpool_base_defer_unpin"),
        .merging = pp_mca_number(mca, "mpool_base_merge"),
        .on_demand = wants_on_demand(pool, mca),
        .chunks = &pp_pool_chunk_calls,
        .owner = pool,
    };

    pool->guards_keys =
        !pool->device.has_no_keys && !pp_mca_number(mca, "mpool_base_trusted_peers");
    pool->print_stats = pp_mpool_number(mca, &pool->resource->node.policy->base, "print_stats");
    pool->channel_requests = pp_mca_number(mca, "mpool_base_channel_requests");
    pool->channel_threads = pp_mca_number(mca, "mpool_base_channel_threads");
    pthread_mutex_init(&pool->channels_lock, NULL);
    pp_pool_set_limits(pool, mca, &config);
    int error = pp_pool_create_allocator(pool, mca, &config);
    if (error)
        return error;
    if (pp_mca_number(mca, "mpool_base_publish"))
        pp_pool_publish(pool, &config);
    pp_cache_start(pool->cache, &config);
    if (pool->print_stats)
        pp_pool_print_stats_later(pool);
    return 0;
}

static int build(struct pp_pool *pool, const struct pp_mca *mca,
                 const struct pinpool_device *device)
{
    pp_raise_memlock_if_asked(mca);
    int error = pp_pool_take_device(pool, mca, device);

    if (!error)
        error = pp_estimate_make(mca, &pool->device, &pool->estimate);
    if (!error)
        error = pp_kinds_open(mca, &pool->kinds);
    /* Before the worker thread starts, since hooks are quickest to install in a lone thread. */
    if (!error)
        error = start_monitors(pool, mca);
    if (!error)
        error = pp_resource_get(mca, pool->device.name, &pool->estimate.budget, &pool->resource);
    return error ? error : start_cache(pool, mca);
}

/* For a pool whose cache is not running. */
static void dismantle(struct pp_pool *pool, bool close_device)
{
    if (pool->monitors)
        pp_monitor_stop(pool->monitors);
    pp_kinds_close(&pool->kinds);
    pp_pool_drop_device(pool, close_device);
    if (pool->resource)
        pp_resource_put(pool->resource);
    pp_pool_unpublish(pool);
    if (pool->mca_for_monitors)
        pp_mca_close(pool->mca_for_monitors);
    pp_cache_free(pool->cache);
}

static int open_with(const struct pp_mca *mca, const struct pinpool_device *device,
                     pinpool_t **handle)
{
    struct pp_cache *cache = pp_cache_allocate(sizeof(struct pp_pool));

    if (!cache)
        return pp_fail(-ENOMEM, "out of memory while opening a pool");
    struct pp_pool *pool = pp_cache_owner_space(cache);
    pool->cache = cache;
    int error = build(pool, mca, device);
    if (error)
        dismantle(pool, !device);
    else
        *handle = (pinpool_t *)cache;
    return error;
}

int pinpool_open(const struct pinpool_device *device, const char *const *params, pinpool_t **pool)
{
    PP_NO_CANCELLATION;
    struct pp_mca *mca;

    if (!pool)
        return pp_fail(-EINVAL, "pinpool_open needs a place for the pool");
    int error = pp_mca_open(&pp_catalog, params, &mca);
    if (error)
        return error;
    error = open_with(mca, device, pool);
    if (error || pp_pool_of(*pool)->monitors_started)
        pp_mca_close(mca);
    else
        pp_pool_of(*pool)->mca_for_monitors = mca;
    return error;
}

int pp_pool_open_taking(const struct pinpool_device *device, const char *const *params,
                        pinpool_t **pool)
{
    int error = pinpool_open(device, params, pool);

    if (error)
        device->close(device->context);
    return error;
}

static int close_pool(struct pp_pool *pool)
{
    PP_NO_CANCELLATION;
    int device_error;
    int error = 0;

    pp_pool_stop_channels(pool);
    if (pool->print_stats)
        pp_pool_print_stats(pool);
    pp_cache_begin_stop(pool->cache);
    pp_pool_destroy_allocator(pool);
    struct pinpool_amount stuck = pp_cache_stop(pool->cache, &device_error);
    if (stuck.objects) {
        error = pp_fail(-EIO,
                        "the pool is closed, but device %s failed to deregister %s in %" PRIu64
                        " registration(s): %s",
                        pool->device.name, PP_SIZE(stuck.bytes), stuck.objects,
                        strerror(-device_error));
        pp_log(PINPOOL_LOG_ERROR, "%s", pinpool_last_error());
    }
    dismantle(pool, true);
    return error;
}

/* A child lets its parent's pools be: they may have been in the middle of a change. */
static bool needs_closing(const pinpool_t *pool)
{
    return pool && !pp_cache_is_inherited((const struct pp_cache *)pool);
}

int pinpool_close_force(pinpool_t *pool)
{
    return needs_closing(pool) ? close_pool(pp_pool_of(pool)) : 0;
}

int pinpool_close(pinpool_t *pool)
{
    if (!needs_closing(pool))
        return 0;
    if (pp_pool_has_channels(pp_pool_of(pool)))
        return pp_fail(-EBUSY, "cannot close the pool: a channel is still open; close that first, "
                               "or call pinpool_close_force");
    size_t held = pp_cache_count_held((struct pp_cache *)pool);
    if (held)
        return pp_fail(-EBUSY,
                       "cannot close the pool: %zu registration(s) are still held; release them, "
                       "or call pinpool_close_force",
                       held);
    if (needs_closing(pool) && pp_pool_is_bound_elsewhere(pp_pool_of(pool)))
        return pp_fail(-EEXIST,
                       "cannot close the pool: " PP_BOUND_ELSEWHERE "; close it there, or "
                       "call pinpool_close_force, which leaves its pins until the ring is closed");
    return pinpool_close_force(pool);
}

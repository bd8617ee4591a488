/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a pool. build() has the steps. */
#include "mca/budget/amount.h"
#include "mca/mpool/base/catalog.h"
#include "mca/mpool/base/live_format.h"
#include "mca/mpool/base/pool.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The pool's device: the caller's, checked and copied, or that of the best pin component. */

#define LARGEST_HANDLE 65536
#define LONGEST_NAME 1024

static int check_fields(const struct pinpool_device *device)
{
    if (!device->name || !device->name[0] || strnlen(device->name, LONGEST_NAME + 1) > LONGEST_NAME)
        return pp_fail(-EINVAL, "the device needs a name of 1 to %d bytes", LONGEST_NAME);
    if (!device->register_mem || !device->deregister_mem)
        return pp_fail(-EINVAL, "device %s needs both register_mem and deregister_mem",
                       device->name);
    if (device->handle_size > LARGEST_HANDLE)
        return pp_fail(-EINVAL, "the handle_size of device %s is %zu, and may be at most %d",
                       device->name, device->handle_size, LARGEST_HANDLE);
    if (device->memlock > PINPOOL_MEMLOCK_PER_USER)
        return pp_fail(-EINVAL, "the memlock of device %s is no enum pinpool_memlock",
                       device->name);
    return 0;
}

static int copy_device(struct pp_pool *pool, const struct pinpool_device *device)
{
    struct pinpool_device copy = *device;
    int error = check_fields(&copy);
    if (error)
        return error;

    char *name = strdup(copy.name);
    char *rdma_name = copy.rdma_name ? strdup(copy.rdma_name) : NULL;
    if (!name || (copy.rdma_name && !rdma_name)) {
        free(name);
        free(rdma_name);
        return pp_fail(-ENOMEM, "out of memory while opening a pool");
    }
    copy.name = name;
    copy.rdma_name = rdma_name;
    pool->device = copy;
    return 0;
}

static int open_component(struct pp_pool *pool, const struct pp_mca *mca,
                          const struct pinpool_component *component)
{
    struct pinpool_device device = {.struct_size = sizeof device};
    unsigned failures = pp_failure_count();
    int error = ((const struct pinpool_pin_component *)component)->open(pp_mca_host(mca), &device);

    if (error)
        return failures == pp_failure_count() ? pp_fail(error, "%s", strerror(-error)) : error;
    error = copy_device(pool, &device);
    if (error && device.close)
        device.close(device.context);
    if (error)
        return error;
    pool->pin_name = component->name;
    return 0;
}

static int open_best_component(struct pp_pool *pool, const struct pp_mca *mca)
{
    struct pp_component_list components;
    char reasons[PP_MESSAGE_MAX] = "";
    int error = -ENODEV;

    pp_mca_select(mca, "pin", &components);
    for (size_t i = 0; i < components.count; i++) {
        error = open_component(pool, mca, components.items[i]);
        if (!error)
            return 0;
        size_t used = strlen(reasons);
        (void)snprintf(reasons + used, sizeof reasons - used, "%s%s: %s", used ? "; " : "",
                       components.items[i]->name, pinpool_last_error());
    }
    return pp_fail(components.count == 1 ? error : -ENODEV, "no pin component is usable (%s)",
                   reasons);
}

/* Fills in pool->device, from the caller's or from the best pin component. */
static int take_device(struct pp_pool *pool, const struct pp_mca *mca,
                       const struct pinpool_device *device)
{
    if (!device)
        return open_best_component(pool, mca);
    int error = PP_CHECK_STRUCT(device, pinpool_device);
    return error ? error : copy_device(pool, device);
}

static void drop_device(struct pp_pool *pool, bool close_it)
{
    if (close_it && pool->device.close)
        pool->device.close(pool->device.context);
    free((char *)pool->device.name);
    free((char *)pool->device.rdma_name);
}

/* From the estimate and the parameters to the limits and the gauges of a pool's cache. */

uint64_t pp_mpool_number(const struct pp_mca *mca, const struct pinpool_component *component,
                         const char *suffix)
{
    char name[128];

    (void)snprintf(name, sizeof name, "mpool_%s_%s", component->name, suffix);
    const struct pp_param_value *value = pp_mca_param(mca, name);
    return value && value->number != PINPOOL_PARAM_AUTO ? value->number : 0;
}

static uint64_t or_unlimited(uint64_t limit)
{
    return limit ? limit : PINPOOL_UNLIMITED;
}

static struct pp_limit limit_of(struct pp_account *account, struct pinpool_amount ordinary,
                                struct pinpool_amount reserve)
{
    struct pp_limit limit = {account, ordinary, ordinary};

    pp_amount_add(&limit.with_reserve, reserve);
    return limit;
}

/* The user's caps have no reserve. The device's table of slots is a ceiling, and so has one. */
static struct pp_limit pool_limit(struct pp_pool *pool)
{
    uint64_t slots = pool->device.max_pool_registrations;
    uint64_t reserve = pp_millionths_of(slots, pool->estimate.reserve_millionths);
    struct pp_limit limit = {&pool->account, pool->caps, pool->caps};

    if (slots) {
        limit.ordinary.objects = PP_MIN(pool->caps.objects, slots - reserve);
        limit.with_reserve.objects = PP_MIN(pool->caps.objects, slots);
    }
    return limit;
}

static struct pp_gauge_source gauge_for(const struct pp_ceiling *ceiling, enum pp_gauge_kind kind)
{
    bool had_ceiling = ceiling->limit.known && ceiling->limit.value != PINPOOL_UNLIMITED;

    return (struct pp_gauge_source){
        .kind = kind, .sharers = ceiling->divisor, .had_ceiling = had_ceiling};
}

/* io_uring's count is the user's, and no file shows it. VmPin is this process's part of it. */
static void set_gauges(const struct pp_estimate *estimate, struct pp_gauge_source gauges[PP_TIERS])
{
    if (estimate->memlock != PINPOOL_MEMLOCK_NONE)
        gauges[PP_TIER_PROCESS] = gauge_for(
            &estimate->ceilings[PP_CEILING_MEMLOCK],
            estimate->memlock == PINPOOL_MEMLOCK_LOCKED ? PP_GAUGE_VM_LCK : PP_GAUGE_VM_PIN);
    if (estimate->rdma_name[0]) {
        gauges[PP_TIER_NODE] =
            gauge_for(&estimate->ceilings[PP_CEILING_CGROUP_RDMA], PP_GAUGE_CGROUP);
        memcpy(gauges[PP_TIER_NODE].rdma_name, estimate->rdma_name, sizeof estimate->rdma_name);
    }
}

/* Fills in the limits and the gauges. */
static void set_limits(struct pp_pool *pool, const struct pp_mca *mca,
                       struct pp_cache_config *config)
{
    struct pp_limit *limits = config->limits;
    const struct pp_budget *budget = &pool->estimate.budget;
    const struct pinpool_component *component = &pool->resource->node.policy->base;

    pool->caps_owner = strcmp(component->name, "grdma") == 0 ? "rdma" : component->name;
    pool->caps.bytes = or_unlimited(pp_mpool_number(mca, component, "rcache_size_limit"));
    pool->caps.objects = or_unlimited(pp_mpool_number(mca, component, "rcache_count_limit"));
    limits[PP_TIER_POOL] = pool_limit(pool);
    limits[PP_TIER_PROCESS] =
        limit_of(pp_resource_process_account(pool->resource, pool->device.memlock),
                 budget->process_limit, budget->process_reserve);
    limits[PP_TIER_NODE] =
        limit_of(&pool->resource->node, budget->node_limit, budget->node_reserve);
    set_gauges(&pool->estimate, config->gauges);
    config->reserve_millionths = pool->estimate.reserve_millionths;
}

/* Putting a pool together, and taking it apart. */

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
        bool only_counts = strncmp(pool->device.name, "counted.", strlen("counted.")) == 0;
        pool->why_never_caching = only_counts ? PP_LIVE_ONLY_COUNTS : "mpi_leave_pinned is off";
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
    pp_streams_init(&pool->streams);
    set_limits(pool, mca, &config);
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

/* A pool that watches no memory, and whose device no other thread may call, leaves a worker nothing
   to do. */
static bool needs_a_worker(const struct pp_pool *pool, const struct pp_mca *mca)
{
    return !pp_monitor_is_waived(pool->monitors) || pool->kinds.count ||
           pool->device.is_own_thread ||
           pp_mca_number(mca, "mpool_base_device_calls") != PP_DEVICE_CALLS_OWNER;
}

static int build(struct pp_pool *pool, const struct pp_mca *mca,
                 const struct pinpool_device *device)
{
    pp_raise_memlock_if_asked(mca);
    int error = take_device(pool, mca, device);

    if (!error)
        error = pp_estimate_make(mca, &pool->device, &pool->estimate);
    if (!error)
        error = pp_kinds_open(mca, &pool->kinds);
    /* Before the worker thread starts, since hooks are quickest to install in a lone thread. */
    if (!error)
        error = start_monitors(pool, mca);
    if (!error)
        error = pp_resource_get(mca, pool->device.name, &pool->estimate.budget, &pool->resource);
    if (!error)
        error = pp_resource_start_worker(pool->resource, needs_a_worker(pool, mca));
    return error ? error : start_cache(pool, mca);
}

/* For a pool whose cache is not running. */
static void dismantle(struct pp_pool *pool, bool close_device)
{
    if (pool->monitors)
        pp_monitor_stop(pool->monitors);
    pp_kinds_close(&pool->kinds);
    drop_device(pool, close_device);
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
    pp_pool_stop_streams(pool);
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
    if (pp_pool_has_streams(pp_pool_of(pool)))
        return pp_fail(-EBUSY, "cannot close the pool: a stream is still open; close that first, "
                               "or call pinpool_close_force");
    size_t held = pp_cache_count_held((struct pp_cache *)pool);
    if (held)
        return pp_fail(-EBUSY,
                       "cannot close the pool: %zu registration(s) are still held; release them, "
                       "or call pinpool_close_force",
                       held);
    if (needs_closing(pool) && pp_pool_is_bound_elsewhere(pp_pool_of(pool)))
        return pp_fail(
            -EEXIST, "cannot close the pool: " PP_BOUND_ELSEWHERE "; close it there, or "
                     "call pinpool_close_force, which leaves its pins until the device is closed");
    return pinpool_close_force(pool);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that report on a pool or on the library, and change nothing. */
#include "mca/budget/estimator.h"
#include "mca/mpool/base/catalog.h"
#include "mca/mpool/base/pool.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/lock.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int pp_check_struct(const void *theirs, size_t size, const char *type)
{
    if (theirs && *(const size_t *)theirs == size)
        return 0;
    return pp_fail(-EINVAL, "a struct %s is NULL, or its struct_size is not set to its sizeof, %zu",
                   type, size);
}

int pinpool_get_stats(pinpool_t *pool, struct pinpool_stats *stats)
{
    int error = pp_pool_check(pool);

    if (error || (error = PP_CHECK_STRUCT(stats, pinpool_stats)))
        return error;
    pp_monitor_deliver_queued(); /* so that the releases that have returned are counted */
    pp_cache_read_stats(pp_pool_of(pool)->cache, stats);
    return 0;
}

int pinpool_get_info(const pinpool_t *handle, struct pinpool_info *info)
{
    int error = pp_pool_check(handle);

    if (error || (error = PP_CHECK_STRUCT(info, pinpool_info)))
        return error;
    const struct pp_pool *pool = pp_pool_of(handle);
    pp_monitor_wait_for_gate();
    const char *why_not = pp_pool_why_not_caching(pool);
    *info = (struct pinpool_info){.struct_size = sizeof *info,
                                  .mpool = pool->resource->node.policy->base.name,
                                  .pin = pool->pin_name,
                                  .device = &pool->device,
                                  .caching = !why_not,
                                  .why_not_caching = why_not};
    return 0;
}

int pinpool_get_monitor(const pinpool_t *pool, size_t index, struct pinpool_monitor_info *info)
{
    int error = pp_pool_check(pool);

    if (error || (error = PP_CHECK_STRUCT(info, pinpool_monitor_info)))
        return error;
    if (!pp_monitor_describe(pp_pool_of(pool)->monitors, index, &info->name, &info->reason))
        return pp_fail(-ENOENT, "there is no monitor number %zu", index);
    return 0;
}

/* Counts index down through the table. */
static const struct pinpool_param *param_in(const struct pinpool_param *params, size_t *index)
{
    for (; params && params->name; params++) {
        if ((*index)-- == 0)
            return params;
    }
    return NULL;
}

const struct pinpool_param *pinpool_param_at(size_t index)
{
    const struct pinpool_param *param = param_in(pp_catalog.params, &index);

    for (size_t i = 0; !param && pp_catalog.components[i]; i++)
        param = param_in(pp_catalog.components[i]->params, &index);
    return param;
}

const char *pinpool_version(void)
{
    return PACKAGE_VERSION;
}

/* The estimator's share, for a caller that limits some other cache with it and needs no pool. */

#define RUN_CACHE_AUTO 3

static uint64_t limit_or_none(const struct pp_ceiling *ceiling)
{
    return ceiling->limit.known ? ceiling->limit.value : PINPOOL_UNLIMITED;
}

/* What the machine holds anyway. A cgroup's memory limit is the RAM of the job in it. */
static uint64_t capacity(const struct pp_estimate *estimate, enum pp_unit unit)
{
    const struct pp_ceiling *ceilings = estimate->ceilings;

    if (unit == PP_UNIT_OBJECTS)
        return limit_or_none(&ceilings[PP_CEILING_DEVICE_REGISTRATIONS]);
    return PP_MIN(limit_or_none(&ceilings[PP_CEILING_RAM]),
                  limit_or_none(&ceilings[PP_CEILING_CGROUP_MEMORY]));
}

/* The share under the ceilings that lie below the capacity. Ceilings are compared undivided: a rank
   may use more than its part of RAM, and then meet a limit of its own. */
static uint64_t imposed_share(const struct pp_estimate *estimate, enum pp_unit unit,
                              const char **imposed_by)
{
    uint64_t share = PINPOOL_UNLIMITED;

    for (size_t i = 0; i < PP_CEILING_KINDS; i++) {
        const struct pp_ceiling *ceiling = &estimate->ceilings[i];

        if (ceiling->unit == unit && ceiling->share < share &&
            ceiling->limit.value < capacity(estimate, unit)) {
            share = ceiling->share;
            *imposed_by = ceiling->name;
        }
    }
    return share;
}

static uint64_t whole_share(const struct pp_estimate *estimate, enum pp_unit unit)
{
    const struct pp_ceiling *binding = pp_estimate_binding(estimate, unit);

    return binding ? binding->share : PINPOOL_UNLIMITED;
}

static int take_estimate(const struct pp_mca *mca, const struct pinpool_device *device,
                         struct pinpool_share *share)
{
    struct pp_estimate *estimate = malloc(sizeof *estimate); /* too large for a small stack */

    if (!estimate)
        return pp_fail(-ENOMEM, "out of memory while estimating a share");
    pp_raise_memlock_if_asked(mca);
    int error = pp_estimate_make(mca, device, estimate);
    if (!error) {
        share->bytes = whole_share(estimate, PP_UNIT_BYTES);
        share->registrations = whole_share(estimate, PP_UNIT_OBJECTS);
        share->imposed_bytes = imposed_share(estimate, PP_UNIT_BYTES, &share->imposed_bytes_by);
        share->imposed_registrations =
            imposed_share(estimate, PP_UNIT_OBJECTS, &share->imposed_registrations_by);
    }
    free(estimate);
    return error;
}

/* The parameters of the mpool component that an open would try first. */
static void take_parameters(const struct pp_mca *mca, struct pinpool_share *share)
{
    struct pp_component_list pools;

    pp_mca_select(mca, "mpool", &pools);
    const struct pinpool_component *pool = pools.items[0];
    uint64_t bytes = pp_mpool_number(mca, pool, "rcache_size_limit");
    uint64_t count = pp_mpool_number(mca, pool, "rcache_count_limit");

    share->rcache_size_limit = bytes ? bytes : PINPOOL_UNLIMITED;
    share->rcache_count_limit = count ? count : PINPOOL_UNLIMITED;
    share->cap_other_caches = pp_mca_number(mca, "mpool_base_cap_other_caches");
    share->print_stats = pp_mpool_number(mca, pool, "print_stats");
    share->run_cache = PP_MIN(pp_mca_number(mca, "mpool_base_run_cache"), RUN_CACHE_AUTO);
}

int pinpool_get_share(const struct pinpool_device *device, const char *const *params,
                      struct pinpool_share *share)
{
    PP_NO_CANCELLATION;
    struct pinpool_share ours = {.struct_size = sizeof ours};
    struct pp_mca *mca;
    int error = PP_CHECK_STRUCT(share, pinpool_share);

    if (error || (error = PP_CHECK_STRUCT(device, pinpool_device)))
        return error;
    if (device->memlock > PINPOOL_MEMLOCK_PER_USER)
        return pp_fail(-EINVAL, "the device's memlock is no enum pinpool_memlock");
    if ((error = pp_mca_open(&pp_catalog, params, &mca)))
        return error;
    error = take_estimate(mca, device, &ours);
    if (!error) {
        take_parameters(mca, &ours);
        *share = ours;
    }
    pp_mca_close(mca);
    return error;
}

/* The parameter print_stats: one line for each pool, at its close or else at the program's exit. */

/* An exit from a signal handler may find the list locked by its own thread. */
#define MAX_WAIT_SECONDS 1

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pp_pool *unprinted; /* under the lock, like the pools' next_unprinted */
static atomic_bool runs_at_exit;

static void format_line(const struct pp_pool *pool, char *line, size_t size)
{
    struct pinpool_stats stats;

    pp_cache_read_stats(pool->cache, &stats);
    (void)snprintf(
        line, size,
        "hits=%" PRIu64 " misses=%" PRIu64 " evictions=%" PRIu64 " invalidations=%" PRIu64
        " uncached_shared=%" PRIu64 " uncached_unwatched=%" PRIu64 " uncached_over_budget=%" PRIu64
        " refusals=%" PRIu64 " device_refusals=%" PRIu64 " failed_deregistrations=%" PRIu64
        " registered_bytes=%" PRIu64 " peak_pinned_bytes=%" PRIu64 " mpool=%s device=%s",
        stats.hits, stats.misses, stats.evictions, stats.invalidations, stats.uncached_shared,
        stats.uncached_unwatched, stats.uncached_over_budget, stats.refusals, stats.device_refusals,
        stats.failed_deregistrations, stats.registered_bytes, stats.peak_pinned_bytes,
        pool->resource->node.policy->base.name, pool->device.name);
}

/* Prints that pool, or any for NULL, if it is still to be printed. It is called with the lock held,
   and releases that before the program's log handler runs. */
static bool print_and_unlock(const struct pp_pool *wanted)
{
    struct pp_pool **link = &unprinted;
    char line[PP_MESSAGE_MAX];

    while (*link && wanted && *link != wanted)
        link = &(*link)->next_unprinted;
    const struct pp_pool *pool = *link;
    if (pool) {
        *link = pool->next_unprinted;
        format_line(pool, line, sizeof line);
    }
    pthread_mutex_unlock(&lock);
    if (pool)
        pp_log(PINPOOL_LOG_INFO, "%s", line);
    return pool;
}

static void print_all_at_exit(void)
{
    const struct timespec deadline = {.tv_sec = time(NULL) + 1 + MAX_WAIT_SECONDS};

    while (!pp_holds_leaf_lock() && pthread_mutex_timedlock(&lock, &deadline) == 0 &&
           print_and_unlock(NULL))
        ;
}

static void forget_pools_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unprinted = NULL;
}

void pp_pool_print_stats_later(struct pp_pool *pool)
{
    pp_fork_on_child(forget_pools_in_child);
    /* Not a destructor, which would run after the program has torn down what its log handler uses.
     */
    if (!atomic_exchange(&runs_at_exit, true))
        runs_at_exit = atexit(print_all_at_exit) == 0;
    pthread_mutex_lock(&lock);
    pool->next_unprinted = unprinted;
    unprinted = pool;
    pthread_mutex_unlock(&lock);
}

void pp_pool_print_stats(struct pp_pool *pool)
{
    pthread_mutex_lock(&lock);
    (void)print_and_unlock(pool);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A failed registration, in one sentence. */
#include "mca/mpool/base/pool.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static PP_THREAD_LOCAL int last_device_error;

int pinpool_last_device_error(void)
{
    return last_device_error;
}

void pp_pool_forget_device_error(void)
{
    last_device_error = 0;
}

static void describe_pool_limit(const struct pp_pool *pool, const struct pp_failure *failure,
                                char *text, size_t size)
{
    const char *component = pool->caps_owner;

    if (failure->short_of & PINPOOL_SHORT_OF_BYTES)
        (void)snprintf(text, size, "mpool_%s_rcache_size_limit is %s, of which %s are pinned",
                       component, PP_SIZE(pool->caps.bytes), PP_SIZE(failure->used.bytes));
    else if (failure->largest.objects == pool->caps.objects)
        (void)snprintf(text, size,
                       "mpool_%s_rcache_count_limit is %" PRIu64 ", and %" PRIu64
                       " registrations are in use",
                       component, pool->caps.objects, failure->used.objects);
    else
        (void)snprintf(text, size,
                       "device %s has room for %" PRIu64 " registrations in a pool, and %" PRIu64
                       " are in use; the rest is the reserve",
                       pool->device.name, pool->device.max_pool_registrations,
                       failure->used.objects);
}

static void describe_ceiling(const struct pp_pool *pool, enum pp_obstacle obstacle, uint64_t length,
                             int error, const struct pp_failure *failure, char *text, size_t size)
{
    const struct pp_refusal refusal = {.obstacle = obstacle,
                                       .short_of = failure->short_of,
                                       .device_error = failure->device_error,
                                       .never_fits = error == -E2BIG,
                                       .length = length,
                                       .pinned = failure->used,
                                       .largest = failure->largest};

    pp_estimate_explain(&pool->estimate, &refusal, text, size);
}

/* EPERM is the kernel's answer under a locked-memory limit of 0. */
static bool is_refusal_by_device(const struct pp_pool *pool, const struct pp_failure *failure)
{
    return failure->cause == PP_FAILED_DEVICE_FULL ||
           (failure->device_error == -EPERM && pool->device.memlock != PINPOOL_MEMLOCK_NONE);
}

void pp_pool_describe_failure(const struct pp_pool *pool, uint64_t length, int error,
                              const struct pp_failure *failure, char *text, size_t size)
{
    if (is_refusal_by_device(pool, failure))
        describe_ceiling(pool, PP_OBSTACLE_DEVICE, length, error, failure, text, size);
    else if (failure->cause == PP_FAILED_LIMIT && failure->tier == PP_TIER_POOL)
        describe_pool_limit(pool, failure, text, size);
    else if (failure->cause == PP_FAILED_LIMIT)
        describe_ceiling(pool,
                         failure->tier == PP_TIER_NODE ? PP_OBSTACLE_NODE_LIMIT
                                                       : PP_OBSTACLE_PROCESS_LIMIT,
                         length, error, failure, text, size);
    else if (failure->cause == PP_FAILED_TOO_LONG)
        (void)snprintf(text, size, "device %s takes at most %s in one registration",
                       pool->device.name, PP_SIZE(pool->device.max_length));
    else if (failure->cause == PP_FAILED_ADDRESS)
        (void)snprintf(text, size,
                       "the range is not all mapped, or is not writable although a right to "
                       "write needs that");
    else if (failure->cause == PP_FAILED_THREAD)
        (void)snprintf(text, size,
                       PP_BOUND_ELSEWHERE ", which can use only what is already pinned");
    else if (failure->cause == PP_FAILED_KIND)
        (void)snprintf(text, size, "%s", pinpool_last_error());
    else if (failure->cause == PP_FAILED_KIND_FULL)
        (void)snprintf(text, size,
                       "device %s takes no more of this memory, which is not the host's, although "
                       "all of it that was idle has been deregistered",
                       pool->device.name);
    else if (failure->cause == PP_FAILED_NO_MEMORY)
        (void)snprintf(text, size, "out of memory for the cache's own tables");
    else
        (void)snprintf(text, size, "device %s says: %s", pool->device.name, strerror(-error));
}

struct file_search {
    uintptr_t start;
    uintptr_t end;
    bool found;
};

static bool look_for_file(const struct pp_mapping *mapping, void *context)
{
    struct file_search *search = context;

    search->found = mapping->backing == PP_BACKING_OTHER && mapping->end > search->start &&
                    mapping->start < search->end;
    return !search->found && mapping->end < search->end;
}

static bool range_maps_a_file(uintptr_t start, uintptr_t end)
{
    struct file_search search = {start, end, false};

    return pp_mappings_each(look_for_file, &search) == 0 && search.found;
}

/* What the kernel hides behind a bare EFAULT, or "". */
static const char *hidden_cause(const struct pp_pool *pool, const struct pp_request *request,
                                int device_error)
{
    if (device_error != -EFAULT || pool->device.memlock != PINPOOL_MEMLOCK_PINNED ||
        !range_maps_a_file(request->start, request->end))
        return "";
    return "; the range maps a file, and the kernel pins no writable shared mapping of a disk file "
           "(from Linux 6.5) and no read-only shared mapping (before 6.2), so copy it";
}

int pp_pool_explain(struct pp_pool *pool, const struct pp_request *request, int error,
                    const struct pp_failure *failure, unsigned failures_before)
{
    PP_NO_CANCELLATION;
    uint64_t length = request->end - request->start;
    bool refused = error == -EAGAIN || error == -E2BIG;
    char cause[PP_MESSAGE_MAX];
    bool unexplained = pp_failure_count() == failures_before;
    bool is_device_error =
        failure->cause == PP_FAILED_DEVICE && !is_refusal_by_device(pool, failure);

    if (is_device_error && !unexplained)
        (void)snprintf(cause, sizeof cause, "%s", pinpool_last_error());
    else
        pp_pool_describe_failure(pool, length, error, failure, cause, sizeof cause);

    last_device_error = -failure->device_error;
    if (!refused && !is_refusal_by_device(pool, failure))
        return pp_fail(
            error, "cannot register %s at %p: %s%s", PP_SIZE(length),
            (void *)(uintptr_t)(request->start + (request->claim ? request->claim->shift : 0)),
            cause, is_device_error && unexplained ? hidden_cause(pool, request, error) : "");
    if (!atomic_exchange(&pool->refusal_logged, true))
        pp_log(PINPOOL_LOG_WARNING, "cannot register %s: %s", PP_SIZE(length), cause);
    pp_fail(error, "cannot register %s: %s", PP_SIZE(length), cause);
    pp_pool_publish_refusal(pool, pinpool_last_error());
    return error;
}

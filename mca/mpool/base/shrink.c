/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that make a pool hold less. */
#include "mca/mpool/base/pool.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Rounded up to a page, but never past the last one. */
static uintptr_t end_of(const void *addr, size_t length)
{
    uintptr_t last = pp_page_floor(UINTPTR_MAX);
    uintptr_t end;

    if (__builtin_add_overflow((uintptr_t)addr, length, &end) || end > last)
        return last;
    return pp_page_ceiling(end);
}

void pinpool_notify_release(const void *addr, size_t length)
{
    if (length)
        pp_monitor_report(pp_page_floor((uintptr_t)addr), end_of(addr, length));
}

static int explain_flush(const struct pp_pool *pool, int error, int device_error, const char *what)
{
    if (error == -EBUSY)
        return pp_fail(error, "part of %s is still held, and goes at its last release", what);
    if (error)
        return pp_fail(error, "device %s failed to deregister part of %s: %s", pool->device.name,
                       what, strerror(-device_error));
    return 0;
}

int pinpool_flush(pinpool_t *handle, const void *addr, size_t length)
{
    PP_NO_CANCELLATION;
    int device_error = 0;
    int error = pp_pool_check_thread(handle);

    if (error || !length)
        return error;
    struct pp_pool *pool = pp_pool_of(handle);
    if (!addr && length == SIZE_MAX)
        pp_pool_chunk_calls.release_all_unused(pool);
    error = pp_cache_flush(pool->cache, (uintptr_t)addr, end_of(addr, length), &device_error);
    return explain_flush(pool, error, device_error, "the range");
}

int pinpool_flush_kind(pinpool_t *handle, const char *name)
{
    PP_NO_CANCELLATION;
    int device_error = 0;
    int error = pp_pool_check_thread(handle);

    if (error)
        return error;
    if (!name)
        return pp_fail(-EINVAL, "the name of the kind is NULL");
    struct pp_pool *pool = pp_pool_of(handle);
    const struct pp_kind *kind = pp_kinds_find(&pool->kinds, name);
    if (!kind)
        return pp_fail(-ENOENT, "the pool has no kind \"%.100s\"; pinpool-info lists them", name);
    error = pp_cache_flush_kind(pool->cache, kind, &device_error);
    return explain_flush(pool, error, device_error, "that memory");
}

int pinpool_reclaim(pinpool_t *handle, size_t bytes, size_t registrations)
{
    PP_NO_CANCELLATION;
    struct pinpool_amount amount = {end_of(NULL, bytes), registrations};
    struct pp_failure failure;
    char cause[PP_MESSAGE_MAX];
    int error = pp_pool_check_thread(handle);

    if (error)
        return error;
    struct pp_pool *pool = pp_pool_of(handle);
    error = pp_cache_reclaim(pool->cache, amount, &failure);
    if (!error)
        return 0;
    pp_pool_describe_failure(pool, amount.bytes, error, &failure, cause, sizeof cause);
    return pp_fail(error, "cannot make room for %s and %zu registration(s): %s",
                   PP_SIZE(amount.bytes), registrations, cause);
}

int pinpool_make_room(pinpool_t *handle, int device_error, size_t bytes, unsigned attempt)
{
    PP_NO_CANCELLATION;
    uint64_t length = end_of(NULL, bytes);
    struct pp_failure failure;
    char cause[PP_MESSAGE_MAX];
    int error = pp_pool_check_thread(handle);

    if (error)
        return error;
    if (device_error == 0 || device_error == INT_MIN)
        return pp_fail(-EINVAL, "pinpool_make_room needs the errno of the call that was refused");
    struct pp_pool *pool = pp_pool_of(handle);
    error = pp_cache_make_room(pool->cache, -abs(device_error), length, attempt, &failure);
    if (!error)
        return 0;
    pp_pool_describe_failure(pool, PP_MAX(length, pp_page_size), error, &failure, cause,
                             sizeof cause);
    pp_fail(error, "cannot make room: %s", cause);
    if (error == -EAGAIN)
        pp_pool_publish_refusal(pool, pinpool_last_error());
    return error;
}

int pinpool_progress(pinpool_t *pool)
{
    int error = pp_pool_check_thread(pool);

    if (!error)
        pp_cache_progress((struct pp_cache *)pool);
    return error;
}

int pinpool_evict(pinpool_t *pool)
{
    PP_NO_CANCELLATION;
    int error = pp_pool_check_thread(pool);

    if (error || pp_cache_evict((struct pp_cache *)pool))
        return error;
    return pp_fail(-ENOENT, "no registration is idle");
}

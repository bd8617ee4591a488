/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls of the allocator. */
#include "mca/allocator/allocator.h"
#include "mca/mpool/base/pool.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>

/* A chunk stays registered even with caching off, so it needs monitors then too. They are started
   here and not with the first chunk, which is added under the allocator's lock. */
PP_NOINLINE static int start_monitors(pinpool_t *handle)
{
    PP_NO_CANCELLATION;
    int error = pp_pool_check(handle);

    if (error)
        return error;
    struct pp_pool *pool = pp_pool_of(handle);
    error = pp_monitor_start_late(pool->mca_for_monitors, pool->monitors);
    if (!error)
        pool->monitors_started = true;
    return error;
}

int pp_pool_need_monitors(pinpool_t *pool)
{
    return PP_LIKELY(pool && pp_pool_of(pool)->monitors_started) ? 0 : start_monitors(pool);
}

int pinpool_alloc(pinpool_t *pool, size_t size, size_t alignment, void **block)
{
    int error = pp_pool_need_monitors(pool);

    return error ? error : pp_allocator_alloc(pp_pool_of(pool)->allocator, size, alignment, block);
}

int pinpool_realloc(pinpool_t *pool, size_t size, size_t alignment, void **block)
{
    int error = pp_pool_need_monitors(pool);

    return error ? error
                 : pp_allocator_realloc(pp_pool_of(pool)->allocator, size, alignment, block);
}

int pinpool_free(pinpool_t *pool, void *block)
{
    return pool ? pp_allocator_free(pp_pool_of(pool)->allocator, block) : pp_pool_check(pool);
}

int pinpool_mirror_blocks(pinpool_t *pool, pinpool_t *mirror)
{
    PP_NO_CANCELLATION;
    int error = pp_pool_check(pool);

    if (error || (error = pp_pool_check(mirror)))
        return error;
    if (pool == mirror)
        return pp_fail(-EINVAL, "a pool cannot mirror its own blocks");
    if (pp_pool_of(pool)->owner_only || pp_pool_of(mirror)->owner_only)
        return pp_fail(-EINVAL, "a pool and its mirror call each other's devices, but one of these "
                                "may be called only by its owner (mpool_base_device_calls)");
    error = pp_pool_need_monitors(mirror);
    return error ? error : pp_pool_add_mirror(pp_pool_of(pool), pp_pool_of(mirror));
}

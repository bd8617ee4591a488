/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool_alloc() and its kin: blocks of memory that is registered already. */
#include "mca/allocator/allocator.h"
#include "mca/budget/amount.h"
#include "mca/mpool/base/pool.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>

/*
 * The allocator's chunks, as entries of the cache of their pool and of each of its mirrors. A chunk
 * is registered in all of those or in none, and is dropped from all before it is unmapped.
 */

/* Not every adapter has every right: some lack atomics, and EFA lacks the remote ones too. So a
   chunk that is refused as invalid is tried again with one right less, in this order. */
static const unsigned optional_rights[] = {PINPOOL_REMOTE_ATOMIC, PINPOOL_REMOTE_WRITE,
                                           PINPOOL_REMOTE_READ};

struct chunk {
    uintptr_t start;
    uintptr_t end;
    bool last_try;
};

static int add_to_cache(struct pp_pool *pool, const struct chunk *chunk)
{
    struct pp_request request = {
        .start = chunk->start, .end = chunk->end, .flags = pool->chunk_rights};
    struct pp_failure failure;
    unsigned failures = pp_failure_count();
    int error = pp_cache_add_chunk(pool->cache, &request, chunk->last_try, &failure);

    for (size_t i = 0; i < PP_COUNT_OF(optional_rights); i++) {
        if ((error == -EINVAL || error == -EOPNOTSUPP) && (request.flags & optional_rights[i])) {
            request.flags &= ~optional_rights[i];
            error = pp_cache_add_chunk(pool->cache, &request, chunk->last_try, &failure);
        }
    }
    if (!error)
        pool->chunk_rights = request.flags;
    else if (chunk->last_try || (error != -EAGAIN && error != -E2BIG))
        pp_pool_explain(pool, &request, error, &failure, failures);
    return error;
}

static int register_chunk(struct pp_pool *pool, const struct chunk *chunk,
                          struct pp_interval **result)
{
    struct pp_interval *record = malloc(sizeof *record);

    if (!record)
        return pp_fail(-ENOMEM, "out of memory for the record of a chunk");
    *record = (struct pp_interval){.start = chunk->start, .end = chunk->end};
    int error = add_to_cache(pool, chunk);
    if (error)
        free(record);
    else
        *result = record;
    return error;
}

static void drop_chunk(const struct pp_pool *pool, struct pp_interval *record)
{
    pp_cache_drop_chunk(pool->cache,
                        &(struct pp_request){.start = record->start, .end = record->end});
    free(record);
}

static int register_in_mirror(struct pp_pool *mirror, void *chunk)
{
    struct pp_interval *record = NULL;
    int error = register_chunk(mirror, chunk, &record);

    if (!error)
        pp_mirror_put_record(mirror, record);
    return error;
}

static int drop_from_mirror(struct pp_pool *mirror, void *argument)
{
    const struct chunk *range = argument;

    for (struct pp_interval *record;
         (record = pp_mirror_take_record(mirror, range->start, range->end));)
        drop_chunk(mirror, record);
    return 0;
}

static void unpin_everywhere(void *pool, void *pinned)
{
    struct pp_interval *record = pinned;

    pp_mirror_each(pool, PP_MIRRORS, drop_from_mirror,
                   &(struct chunk){.start = record->start, .end = record->end});
    drop_chunk(pool, record);
}

static int pin_everywhere(void *pool, void *base, size_t length, bool last_try, void **pinned)
{
    struct chunk chunk = {(uintptr_t)base, (uintptr_t)base + length, last_try};
    struct pp_interval *record = NULL;
    int error = register_chunk(pool, &chunk, &record);

    if (!record)
        return error;
    error = pp_mirror_each(pool, PP_MIRRORS, register_in_mirror, &chunk);
    if (error)
        unpin_everywhere(pool, record);
    else
        *pinned = record;
    return error;
}

/* Giving chunks back. A mirror gets room also from those of its sources. */

/* A chunk may have no block in use and yet not be empty, because threads have its free blocks in
   their caches. Only a trim finds such a chunk, and without one the pool would go on evicting
   around it. So a pool that keeps needing room trims once in this many times. */
#define LOOKS_BETWEEN_TRIMS 256

/* This runs under the cache's mutex, where no link to a source can be followed. */
static bool may_have_empty_chunk(void *owner)
{
    struct pp_pool *pool = owner;

    if (++pool->chunk_looks % LOOKS_BETWEEN_TRIMS == 0)
        pool->trim_is_due = true;
    return pool->trim_is_due || pp_allocator_has_empty_chunk(pool->allocator) ||
           pool->mirroring.source_count;
}

struct release {
    bool (*from)(struct pp_allocator *allocator);
    bool any;
};

static int release_from(struct pp_pool *pool, void *argument)
{
    struct release *release = argument;

    release->any |= release->from(pool->allocator);
    return 0;
}

static bool release_here_and_in_sources(struct pp_pool *pool,
                                        bool (*from)(struct pp_allocator *allocator))
{
    struct release release = {from, from(pool->allocator)};

    pp_mirror_each(pool, PP_SOURCES, release_from, &release);
    return release.any;
}

static bool release_unused_chunks(void *pool)
{
    return release_here_and_in_sources(pool, pp_allocator_trim);
}

static bool release_empty_chunks(void *owner)
{
    struct pp_pool *pool = owner;

    return release_here_and_in_sources(pool, pp_allocator_release_empty_chunks) ||
           (atomic_exchange(&pool->trim_is_due, false) && release_unused_chunks(pool));
}

const struct pp_chunk_calls pp_pool_chunk_calls = {may_have_empty_chunk, release_empty_chunks,
                                                   release_unused_chunks};

/* Starting and ending. */

int pp_pool_create_allocator(struct pp_pool *pool, const struct pp_mca *mca,
                             const struct pp_cache_config *config)
{
    const struct pp_limit *limits = config->limits;
    struct pinpool_amount share = pp_amount_min(
        pp_amount_min(limits[PP_TIER_POOL].ordinary, limits[PP_TIER_PROCESS].ordinary),
        pp_amount_split(limits[PP_TIER_NODE].ordinary, pool->estimate.budget.local_size));
    const struct pp_allocator_owner owner = {.context = pool,
                                             .rdma_name = pool->device.rdma_name,
                                             .budget_bytes = share.bytes,
                                             .pin = pin_everywhere,
                                             .unpin = unpin_everywhere,
                                             .hugetlb = pp_mca_number(mca, "mpool_base_hugetlb")};

    pool->chunk_rights = pool->guards_keys ? PINPOOL_LOCAL_WRITE : PINPOOL_ALL_RIGHTS;
    pool->share_bytes = share.bytes;
    pool->owner_only = config->owner_only;
    return pp_allocator_create(&owner, &pool->allocator);
}

void pp_pool_destroy_allocator(struct pp_pool *pool)
{
    pp_mirror_unlink_into(pool);
    drop_from_mirror(pool, &(struct chunk){.end = UINTPTR_MAX});
    pp_allocator_destroy(pool->allocator);
    pp_mirror_unlink_from(pool);
}

static int count_one(__attribute__((unused)) struct pp_pool *pool, void *count)
{
    ++*(uint64_t *)count;
    return 0;
}

/* The kernel charges a chunk once for each pool, so the allocator gets that part of the shares. */
static void divide_budget(struct pp_pool *source, const struct pp_pool *mirror)
{
    uint64_t pools = 1;

    pp_mirror_each(source, PP_MIRRORS, count_one, &pools);
    pp_allocator_lower_budget(source->allocator,
                              PP_MIN(source->share_bytes, mirror->share_bytes) / pools);
}

static int register_held_chunks(struct pp_pool *source, struct pp_pool *mirror)
{
    const struct pp_interval *held = NULL;
    int error = 0;

    while (!error && (held = pp_allocator_next_chunk(source->allocator, held)))
        error = register_in_mirror(mirror, &(struct chunk){held->start, held->end, true});
    return error;
}

static int link_to_mirror(struct pp_pool *source, struct pp_pool *mirror)
{
    int error = register_held_chunks(source, mirror);

    if (!error && !pp_mirror_link(source, mirror))
        error = pp_fail(-ENOMEM, "out of memory for the link between two pools");
    if (!error) {
        divide_budget(source, mirror);
        return 0;
    }
    for (const struct pp_interval *held = NULL;
         (held = pp_allocator_next_chunk(source->allocator, held));)
        drop_from_mirror(mirror, &(struct chunk){.start = held->start, .end = held->end});
    return error;
}

static int add_mirror(struct pp_pool *source, struct pp_pool *mirror)
{
    pp_allocator_trim(source->allocator);
    int error = pp_allocator_hold_chunks(source->allocator);

    if (error)
        return error;
    if (!pp_mirror_is_linked(source, mirror))
        error = link_to_mirror(source, mirror);
    pp_allocator_let_go_of_chunks(source->allocator);
    return error;
}

/* The public calls. */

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
    return error ? error : add_mirror(pp_pool_of(pool), pp_pool_of(mirror));
}

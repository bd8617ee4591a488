/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that take and give back registrations. */
#include "mca/mpool/base/pool.h"
#include "mca/rcache/entry.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <inttypes.h>

int pp_pool_make_request(const void *addr, size_t length, unsigned flags,
                         struct pp_request *request)
{
    uintptr_t end;

    if (flags & ~PP_KNOWN_FLAGS)
        return pp_fail(-EINVAL, "unknown flags 0x%x", flags & ~PP_KNOWN_FLAGS);
    if ((flags & PINPOOL_EXACT) && (flags & PINPOOL_PERSIST))
        return pp_fail(-EINVAL,
                       "PINPOOL_PERSIST shares a registration, which PINPOOL_EXACT forbids");
    if (length == 0)
        return pp_fail(-EINVAL, "cannot register 0 bytes");
    if (__builtin_add_overflow((uintptr_t)addr, length, &end) || !pp_page_ceiling(end))
        return pp_fail(-EINVAL, "cannot register %zu bytes at %p: the range wraps around", length,
                       addr);
    pp_request_set_range(request, (uintptr_t)addr, end);
    request->flags = flags;
    return 0;
}

void pp_pool_adjust_request(const struct pp_pool *pool, struct pp_request *request)
{
    /* The key then opens what ibv_reg_mr()'s would, and dies at the release. */
    if (pool->guards_keys && (request->flags & PP_REMOTE_RIGHTS))
        request->flags = (request->flags & ~PINPOOL_PERSIST) | PINPOOL_EXACT | PINPOOL_CACHE_BYPASS;
}

/* Checks the arguments and serves the request, which the thread's index did not. */
static int acquire(pinpool_t *handle, const void *addr, size_t length, unsigned flags,
                   struct pp_request *request, bool may_pin, pinpool_reg_t **reg)
{
    struct pp_failure failure;
    int error = pp_pool_check(handle);

    if (!error)
        error = pp_pool_make_request(addr, length, flags, request);
    if (!error && !reg)
        error = pp_fail(-EINVAL, "the place for the registration is NULL");
    if (error) {
        pp_pool_forget_device_error();
        return error;
    }
    unsigned failures = pp_failure_count();
    pp_pool_adjust_request(pp_pool_of(handle), request);
    error = pp_cache_acquire((struct pp_cache *)handle, request, may_pin, reg, &failure);
    if (error == -ENOENT && !may_pin)
        return pp_fail(error, "no registration covers the range with those rights");
    return error ? pp_pool_explain(pp_pool_of(handle), request, error, &failure, failures) : 0;
}

/*
 * A request passes through up to three functions, so that the commonest hit sets up no stack frame:
 * a shortcut in the thread's index, then a search of it, then the cache's tree under the mutex.
 * The first two take their arguments unchecked, since no lease covers a request that is not valid.
 */

static PP_NOINLINE int register_slowly(pinpool_t *pool, const void *addr, size_t length,
                                       unsigned flags, pinpool_reg_t **reg, bool index_was_searched)
{
    struct pp_request request = {.index_was_searched = index_was_searched};

    return acquire(pool, addr, length, flags, &request, true, reg);
}

static PP_ALWAYS_INLINE int search(pinpool_t *pool, struct pp_index_query query,
                                   pinpool_reg_t **reg, struct pp_view *view,
                                   pp_index_filter filter)
{
    pinpool_reg_t *lease = pp_index_find(&view->index, query, filter);

    if (!pp_view_try_hit(view, lease, reg))
        return register_slowly(pool, (void *)query.address, query.length, query.flags, reg, true);
    pp_index_add_shortcut(&view->index, query.address, lease);
    return 0;
}

static PP_NOINLINE int search_index(pinpool_t *pool, uintptr_t address, size_t length,
                                    unsigned flags, pinpool_reg_t **reg, struct pp_view *view)
{
    return search(pool, (struct pp_index_query){address, length, flags, NULL}, reg, view, NULL);
}

static PP_NOINLINE int search_for_exact(pinpool_t *pool, uintptr_t address, size_t length,
                                        unsigned flags, pinpool_reg_t **reg, struct pp_view *view)
{
    return search(pool, (struct pp_index_query){address, length, flags, NULL}, reg, view,
                  pp_lease_is_exact_and_idle);
}

static PP_NOINLINE int find_exact(pinpool_t *pool, uintptr_t address, size_t length, unsigned flags,
                                  pinpool_reg_t **reg, struct pp_view *view)
{
    const struct pp_index_query query = {address, length, flags, NULL};
    pinpool_reg_t *lease = *pp_index_shortcut(&view->index, address);

    if (flags & PP_CHECKED) /* no flag of the caller's, and it would match a checked entry */
        return register_slowly(pool, (void *)address, length, flags, reg, false);
    if (PP_LIKELY(lease && !pp_lease_is_revoked(lease) &&
                  pp_lease_is_exact_and_idle(lease, query) && pp_view_try_hit(view, lease, reg)))
        return 0;
    return search_for_exact(pool, address, length, flags, reg, view);
}

int pinpool_register(pinpool_t *pool, const void *addr, size_t length, unsigned flags,
                     pinpool_reg_t **reg)
{
    uintptr_t address = (uintptr_t)addr;
    struct pp_view *view;

    if (PP_UNLIKELY(!pp_view_for_hit(pool, &view) || !reg))
        return register_slowly(pool, addr, length, flags, reg, false);
    if (PP_UNLIKELY(flags & (PINPOOL_EXACT | PP_CHECKED)))
        return find_exact(pool, address, length, flags, reg, view);
    pinpool_reg_t *lease = *pp_index_shortcut(&view->index, address);
    if (PP_LIKELY(lease && pp_lease_covers(lease, address, length, flags) &&
                  pp_view_try_hit(view, lease, reg)))
        return 0;
    return search_index(pool, address, length, flags, reg, view);
}

int pinpool_find(pinpool_t *pool, const void *addr, size_t length, unsigned flags,
                 pinpool_reg_t **reg)
{
    struct pp_request request = {0};

    if (flags & PP_FLAGS_THAT_NEED_A_PIN)
        return pp_fail(-EINVAL,
                       "flags 0x%x ask for a new registration, which pinpool_find never makes",
                       flags & PP_FLAGS_THAT_NEED_A_PIN);
    return acquire(pool, addr, length, flags, &request, false, reg);
}

static PP_NOINLINE int finish_release(pinpool_reg_t *reg, enum pp_lowered lowered)
{
    if (lowered == PP_LOWERED_NOTHING)
        return pp_fail(-EINVAL,
                       reg ? "the registration was already released" : "the registration is NULL");
    pp_lease_finish(reg, lowered);
    return 0;
}

int pinpool_deregister(pinpool_reg_t *reg)
{
    enum pp_lowered lowered = PP_LIKELY(reg) ? pp_lease_lower(reg) : PP_LOWERED_NOTHING;

    return PP_LIKELY(lowered == PP_LOWERED) ? 0 : finish_release(reg, lowered);
}

int pinpool_deregister_handle(pinpool_t *pool, void *handle)
{
    if (!pool)
        return pp_pool_check(pool);
    if (pp_cache_is_inherited((struct pp_cache *)pool))
        return 0;
    if (!handle || !pp_cache_release_handle((struct pp_cache *)pool, handle))
        return pp_fail(-EINVAL, "no registration is held with the handle %p", handle);
    return 0;
}

void *pinpool_reg_handle(const pinpool_reg_t *reg)
{
    return reg ? reg->handle : NULL;
}

void *pinpool_reg_base(const pinpool_reg_t *reg)
{
    return reg ? pp_entry_device_base(pp_entry_of_handle(reg->handle)) : NULL;
}

size_t pinpool_reg_length(const pinpool_reg_t *reg)
{
    return reg ? pp_entry_length(pp_entry_of_handle(reg->handle)) : 0;
}

/*
 * Registering a buffer that is named by a descriptor.
 *
 * Such a buffer has no address, and many may be given the same iova. So that the cache's tree can
 * hold them all the same, each has a place there in the upper half of the address space, which no
 * program maps. Buffers whose identities end in the same bits share a place, and the look-up tells
 * them apart.
 */

#define OFFSET_BITS 40
#define PLACES (UINT64_C(1) << 22)
#define FIRST_PLACE (UINT64_C(1) << 63)

static int check_range(uint64_t offset, size_t length, uint64_t iova)
{
    const uint64_t longest = UINT64_C(1) << OFFSET_BITS;

    if (length == 0)
        return pp_fail(-EINVAL, "cannot register 0 bytes");
    if (offset > longest || length > longest - offset)
        return pp_fail(-EINVAL, "cannot register a dma-buf beyond its first TiB");
    if (iova + length < iova)
        return pp_fail(-EINVAL,
                       "cannot register %zu bytes at iova 0x%" PRIx64 ": the range wraps around",
                       length, iova);
    if ((iova - offset) % pp_page_size)
        return pp_fail(-EINVAL, "a dma-buf's offset and iova must have the same place in a page");
    return 0;
}

static int fail_to_import(const struct pp_pool *pool, unsigned flags)
{
    return pp_fail(-EOPNOTSUPP, "device %s cannot import a dma-buf%s", pool->device.name,
                   flags & PINPOOL_ALL_ATTRIBUTES ? ", or not with those attributes" : "");
}

static int identify(const struct pp_pool *pool, struct pp_claim *claim)
{
    PP_NO_CANCELLATION;
    int descriptor = claim->memory.descriptor;

    if (!pool->device.register_dmabuf || UINTPTR_MAX < FIRST_PLACE)
        return fail_to_import(pool, 0);
    if (descriptor < 0)
        return pp_fail(-EBADF, "the dma-buf's descriptor is %d", descriptor);
    int answer = pp_kinds_classify(&pool->kinds, claim);
    if (answer)
        return PP_MIN(answer, 0);
    if (!pp_kinds_find(&pool->kinds, "dmabuf"))
        return pp_fail(-EOPNOTSUPP, "the parameter kind leaves dmabuf out");
    return pp_fail(-EINVAL, "descriptor %d is not a dma-buf", descriptor);
}

int pinpool_register_dmabuf(pinpool_t *pool, int descriptor, uint64_t offset, size_t length,
                            uint64_t iova, unsigned flags, pinpool_reg_t **reg)
{
    struct pp_claim claim = {.memory = {.struct_size = sizeof claim.memory,
                                        .start = offset,
                                        .length = length,
                                        .flags = flags & PINPOOL_ALL_RIGHTS,
                                        .descriptor = descriptor}};
    struct pp_request request = {.claim = &claim, .index_was_searched = true};
    int error = pp_pool_check(pool);

    if (!error)
        error = check_range(offset, length, iova);
    if (!error)
        error = identify(pp_pool_of(pool), &claim);
    if (error) {
        pp_pool_forget_device_error();
        return error;
    }
    uint64_t address = FIRST_PLACE + (claim.memory.identity % PLACES << OFFSET_BITS) + offset;
    claim.memory.start = offset; /* it is not widened, since the caller chose the iova for this */
    claim.memory.traits |= PINPOOL_MEMORY_FOREIGN;
    claim.shift = iova - address;
    error = acquire(pool, (void *)(uintptr_t)address, length, flags, &request, true, reg);
    return error == -EOPNOTSUPP ? fail_to_import(pp_pool_of(pool), flags) : error;
}

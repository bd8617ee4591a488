/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that take and give back registrations. */
#include "mca/mpool/base/pool.h"
#include "mca/rcache/view.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"

#include <errno.h>

#define KNOWN_FLAGS \
    (PINPOOL_ALL_RIGHTS | PINPOOL_DEVICE_RIGHTS | PINPOOL_CACHE_BYPASS | PINPOOL_PERSIST | \
     PINPOOL_RESERVED | PINPOOL_TRUST_MAPPING | PINPOOL_FOREIGN_MEMORY)
#define FLAGS_THAT_NEED_A_PIN (PINPOOL_CACHE_BYPASS | PINPOOL_PERSIST | PINPOOL_FOREIGN_MEMORY)

static int make_request(void *addr, size_t length, unsigned flags, struct pp_request *request)
{
    uintptr_t end;

    if (flags & ~KNOWN_FLAGS)
        return pp_fail(-EINVAL, "unknown flags 0x%x", flags & ~KNOWN_FLAGS);
    if (length == 0)
        return pp_fail(-EINVAL, "cannot register 0 bytes");
    if (__builtin_add_overflow((uintptr_t)addr, length, &end) || !pp_page_ceiling(end))
        return pp_fail(-EINVAL, "cannot register %zu bytes at %p: the range wraps around", length,
                       addr);
    *request = (struct pp_request){pp_page_floor((uintptr_t)addr), pp_page_ceiling(end), flags};
    return 0;
}

static int acquire(pinpool_t *handle, void *addr, size_t length, unsigned flags, bool may_pin,
                   pinpool_reg_t **reg)
{
    struct pp_request request = {0};
    struct pp_failure failure;
    int error = pp_pool_check(handle);

    if (error || (error = make_request(addr, length, flags, &request)))
        return error;
    if (!reg)
        return pp_fail(-EINVAL, "the place for the registration is NULL");
    unsigned failures = pp_failure_count();
    error = pp_cache_acquire((struct pp_cache *)handle, &request, may_pin, reg, &failure);
    if (error == -ENOENT && !may_pin)
        return pp_fail(error, "no registration covers the range with those rights");
    return error ? pp_pool_explain(pp_pool_of(handle), &request, error, &failure, failures) : 0;
}

/* Apart, so that a hit sets up no stack frame. */
static PP_NOINLINE int register_slowly(pinpool_t *pool, void *addr, size_t length, unsigned flags,
                                       pinpool_reg_t **reg)
{
    return acquire(pool, addr, length, flags, true, reg);
}

int pinpool_register(pinpool_t *pool, void *addr, size_t length, unsigned flags,
                     pinpool_reg_t **reg)
{
    if (PP_LIKELY(reg && pp_lease_try_hit(pool, (uintptr_t)addr, length, flags, reg)))
        return 0;
    return register_slowly(pool, addr, length, flags, reg);
}

int pinpool_find(pinpool_t *pool, void *addr, size_t length, unsigned flags, pinpool_reg_t **reg)
{
    if (flags & FLAGS_THAT_NEED_A_PIN)
        return pp_fail(-EINVAL,
                       "flags 0x%x ask for a new registration, which pinpool_find never makes",
                       flags & FLAGS_THAT_NEED_A_PIN);
    return acquire(pool, addr, length, flags, false, reg);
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
    return reg ? (void *)reg->start : NULL;
}

size_t pinpool_reg_length(const pinpool_reg_t *reg)
{
    return reg ? reg->length : 0;
}

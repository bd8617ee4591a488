/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Registering a buffer that is named by a descriptor.
 *
 * Such a buffer has no address, and many may be given the same iova. So that the cache's tree can
 * hold them all the same, each has a place there in the upper half of the address space, which no
 * program maps. Buffers whose identities end in the same bits share a place, and the look-up tells
 * them apart.
 */
#include "mca/mpool/base/pool.h"
#include "opal/util/thread.h"

#include <inttypes.h>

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
    error = pp_pool_acquire(pool, (void *)(uintptr_t)address, length, flags, &request, true, reg);
    return error == -EOPNOTSUPP ? fail_to_import(pp_pool_of(pool), flags) : error;
}

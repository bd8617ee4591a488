/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls of <pinpool/verbs.h>. */
#include "mca/pin/verbs/verbs.h"
#include "mca/mpool/base/pool.h"

#include <infiniband/verbs.h>

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours " is " #theirs)

SAME(PINPOOL_LOCAL_WRITE, IBV_ACCESS_LOCAL_WRITE);
SAME(PINPOOL_REMOTE_WRITE, IBV_ACCESS_REMOTE_WRITE);
SAME(PINPOOL_REMOTE_READ, IBV_ACCESS_REMOTE_READ);
SAME(PINPOOL_REMOTE_ATOMIC, IBV_ACCESS_REMOTE_ATOMIC);
SAME(PINPOOL_WINDOW_BINDING, IBV_ACCESS_MW_BIND);
SAME(PINPOOL_ON_DEMAND, IBV_ACCESS_ON_DEMAND);
SAME(PINPOOL_HUGE_PAGES, IBV_ACCESS_HUGETLB);
SAME(PINPOOL_RELAXED_ORDERING, IBV_ACCESS_RELAXED_ORDERING);

#define KNOWN_ACCESS (PP_KNOWN_FLAGS & ~PINPOOL_DEVICE_RIGHTS)
#define DMABUF_ACCESS (KNOWN_ACCESS & ~(PINPOOL_WINDOW_BINDING | PINPOOL_HUGE_PAGES))

int pinpool_verbs_open(struct ibv_pd *pd, const char *const *params, pinpool_t **pool)
{
    struct pinpool_device device;

    if (!pd)
        return pp_fail(-EINVAL, "pinpool_verbs_open needs a protection domain");
    int error = pp_verbs_device_on(pd, &device);
    return error ? error : pp_pool_open_taking(&device, params, pool);
}

static int unknown_access(unsigned access)
{
    return pp_fail(-EINVAL, "a pool does not register with the IBV_ACCESS_ flags 0x%x",
                   access & ~KNOWN_ACCESS);
}

int pinpool_verbs_register(pinpool_t *pool, const void *addr, size_t length, unsigned ibv_access,
                           pinpool_reg_t **reg)
{
    if (ibv_access & ~KNOWN_ACCESS)
        return unknown_access(ibv_access);
    return pinpool_register(pool, addr, length, ibv_access, reg);
}

int pinpool_verbs_register_dmabuf(pinpool_t *pool, int descriptor, uint64_t offset, size_t length,
                                  uint64_t iova, unsigned ibv_access, pinpool_reg_t **reg)
{
    if (ibv_access & ~DMABUF_ACCESS)
        return pp_fail(-EINVAL, "a dma-buf is not registered with the IBV_ACCESS_ flags 0x%x",
                       ibv_access & ~DMABUF_ACCESS);
    return pinpool_register_dmabuf(pool, descriptor, offset, length, iova, ibv_access, reg);
}

int pinpool_verbs_submit(pinpool_channel_t *channel, const void *addr, size_t length,
                         unsigned ibv_access, void *context, pinpool_reg_t **reg)
{
    if (ibv_access & ~KNOWN_ACCESS)
        return unknown_access(ibv_access);
    return pinpool_submit(channel, addr, length, ibv_access, context, reg);
}

struct ibv_pd *pinpool_verbs_pd(const pinpool_t *pool)
{
    return pp_pool_check(pool) ? NULL : pp_verbs_pd_of(&pp_pool_of(pool)->device);
}

struct ibv_mr *pinpool_verbs_mr(const pinpool_reg_t *reg)
{
    return *(struct ibv_mr **)pinpool_reg_handle(reg);
}

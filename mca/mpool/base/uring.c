/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls of <pinpool/uring.h>. */
#include "mca/pin/uring/uring.h"
#include "mca/mpool/base/pool.h"

int pinpool_uring_open(struct io_uring *ring, const char *const *params, pinpool_t **pool)
{
    struct pinpool_device device;
    int error = pp_uring_device_on(ring, &device);

    return error ? error : pp_pool_open_taking(&device, params, pool);
}

int pinpool_uring_open_slots(struct io_uring *ring, unsigned first, unsigned count,
                             const char *const *params, pinpool_t **pool)
{
    struct pinpool_device device;
    int error = pp_uring_device_on_slots(ring, first, count, &device);

    return error ? error : pp_pool_open_taking(&device, params, pool);
}

struct io_uring *pinpool_uring_ring(const pinpool_t *pool)
{
    return pp_pool_check(pool) ? NULL : pp_uring_ring_of(&pp_pool_of(pool)->device);
}

int pinpool_uring_index(const pinpool_reg_t *reg)
{
    return *(const int *)pinpool_reg_handle(reg);
}

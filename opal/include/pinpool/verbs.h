/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools that pin with ibv_reg_mr(). */
#ifndef PINPOOL_VERBS_H
#define PINPOOL_VERBS_H

#include <pinpool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_mr;
struct ibv_pd;

/* Opens a pool on the caller's protection domain, which must outlive it. */
PINPOOL_API int pinpool_verbs_open(struct ibv_pd *pd, const char *const *params, pinpool_t **pool);

/* pinpool_register(), but any flag that the pool would not honour is -EINVAL. It takes the four
   rights, IBV_ACCESS_RELAXED_ORDERING, MW_BIND and HUGETLB, and the pool's own flags. */
PINPOOL_API int pinpool_verbs_register(pinpool_t *pool, const void *addr, size_t length,
                                       unsigned ibv_access, pinpool_reg_t **reg);
/* pinpool_submit() with those same flags. */
PINPOOL_API int pinpool_verbs_submit(pinpool_channel_t *channel, const void *addr, size_t length,
                                     unsigned ibv_access, void *context, pinpool_reg_t **reg);

/* pinpool_register_dmabuf() likewise, without MW_BIND and HUGETLB. */
PINPOOL_API int pinpool_verbs_register_dmabuf(pinpool_t *pool, int descriptor, uint64_t offset,
                                              size_t length, uint64_t iova, unsigned ibv_access,
                                              pinpool_reg_t **reg);

/* The caller's domain, or the pool's own, on which the caller may create queue pairs as long as it
   destroys them before closing the pool. NULL for another kind of pool. */
PINPOOL_API struct ibv_pd *pinpool_verbs_pd(const pinpool_t *pool);

/* reg is from a verbs pool. The region is the pool's, and may be used until reg is released. */
PINPOOL_API struct ibv_mr *pinpool_verbs_mr(const pinpool_reg_t *reg);

/* The fork_effect for a device of the caller's that registers through libibverbs. It ignores the
   context. Like a registration, it makes it too late for ibv_fork_init(). */
PINPOOL_API enum pinpool_fork pinpool_verbs_fork_effect(void *context);

#ifdef __cplusplus
}
#endif

#endif

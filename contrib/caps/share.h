/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * This process's share of the node's RDMA adapters, for capping a cache that is not ours. Caps must
 * be set before that cache's library starts, when nobody knows which adapter it will choose, so the
 * smallest share of any adapter counts.
 */
#ifndef PP_CONTRIB_CAPS_SHARE_H
#define PP_CONTRIB_CAPS_SHARE_H

#include <pinpool.h>
#include <stdbool.h>

/* In bytes or in objects. UINT64_MAX: no limit. */
struct pp_caps_bound {
    uint64_t share;
    const char *ceiling; /* the one that leaves that share, or NULL */
    uint64_t requested;  /* the user's rcache_size_limit or rcache_count_limit */
};

struct pp_caps_share {
    struct pp_caps_bound bytes;
    struct pp_caps_bound objects;
    unsigned adapters;      /* those with an active port */
    unsigned ucx_adapters;  /* those of them that UCX_NET_DEVICES allows */
    bool has_mlx5, has_efa; /* the drivers of those with an active port */
    bool caps_wanted;
    unsigned run_cache; /* as in struct pinpool_share */
    bool print_stats;
};

/* pinpool_get_share, which a caller that must not link with libpinpool gets from dlsym(). */
typedef int (*pp_caps_estimator)(const struct pinpool_device *device, const char *const *params,
                                 struct pinpool_share *share);

/* Looks for adapters in /sys and /dev below root, which is "" but in tests. It opens none of them.
   Returns 0 or the estimator's error. */
int pp_caps_find_share(const char *root, pp_caps_estimator estimate, const char *const *params,
                       struct pp_caps_share *share);

#endif

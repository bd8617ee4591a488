/* SPDX-License-Identifier: BSD-3-Clause */
/* The regions that the device has, and pools of them. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_POOL_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_POOL_H

#include "contrib/tools/run/preload/libraries.h"
#include "contrib/tools/run/preload/meter.h"
#include "contrib/tools/run/preload/other_caches.h"
#include "contrib/tools/run/preload/tags.h"

/* A protection domain, as far as we care. */
struct pp_run_domain {
    pinpool_t *_Atomic pool; /* NULL until it is needed, and in a forked child */
    _Atomic enum pp_run_cache keeps;
    struct ibv_pd *pd;
    struct ibv_context *context;
    struct pp_run_owner owner;
    /* Hints, for regions.c: the last regions that a library has given back since it registered. */
    struct {
        _Atomic uintptr_t start, end;
    } given_back[2];
    atomic_bool awaits_a_release; /* see domains.c, for the rest too */
    bool is_inherited;
    struct pp_run_domain *next;
};

/* A pool's handle. */
struct pp_run_cached {
    struct ibv_mr *mr; /* NULL once the program has taken it over */
    struct pp_run_domain *domain;
    pinpool_reg_t *reg; /* the holder's; NULL while it is idle */
    bool used;          /* it has had a holder; kept only for --report */
};

/* A region's tag is its struct pp_run_cached. If it passed through, the tag is this bit plus the
   bytes that it pins. A region that was made out of our sight has none. */
#define PP_RUN_PASSED 1
extern __attribute__((visibility("hidden"))) struct pp_tags pp_run_regions;
/* Every region that has a tag, idle ones included. */
extern __attribute__((visibility("hidden"))) struct pp_meter pp_run_registered;

/* NULL for any other tag. */
static inline struct pp_run_cached *pp_run_cached_in(uintptr_t tag)
{
    return tag & PP_RUN_PASSED ? NULL : (struct pp_run_cached *)tag;
}

/* The flags that a pool shares with verbs. */
#define PP_RUN_ACCESS (PINPOOL_ALL_RIGHTS | PINPOOL_ALL_ATTRIBUTES)

/* The real ibv_reg_mr_iova2(), or what an older libibverbs has for it. */
struct ibv_mr *pp_run_call_device(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                  unsigned access);

/* Opens a pool on the context's device, through the plug-in if there is one. Of device, only the
   callbacks and what they need are filled in, and perhaps the start of a name. NULL, after a
   message, if it cannot. is_counted: it is among the plug-in's counters until pp_run_close_pool().
 */
pinpool_t *pp_run_open_pool(struct ibv_context *context, struct pinpool_device device,
                            const char *const *params, bool is_counted);
pinpool_t *pp_run_open_cache(struct pp_run_domain *domain);
/* False if the program still holds a region, and force is not set. */
bool pp_run_close_cache(pinpool_t *pool, bool force);

#endif

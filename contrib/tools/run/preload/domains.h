/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's protection domains, and a pool for each that has had a region worth keeping. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_DOMAINS_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_DOMAINS_H

#include "contrib/tools/run/preload/pool.h"

/* The tag of a struct ibv_pd is its struct pp_run_domain. One that was allocated out of our sight
   has none. Its regions are left alone, since they may be deregistered out of our sight too. */
extern __attribute__((visibility("hidden"))) struct pp_tags pp_run_domains;

static inline struct pp_run_domain *pp_run_domain_of(const struct ibv_pd *pd)
{
    return (struct pp_run_domain *)pp_tags_get(&pp_run_domains, pd);
}

/* caller has just allocated it. */
void pp_run_domain_add(struct ibv_pd *pd, const void *caller);
/* UCX has made a cache for those of that start, on that device or on any for NULL. */
void pp_run_domains_have_a_cache(uint64_t start, const char *device);
/* Opens it if need be. NULL if the domain is to have none for now. */
pinpool_t *pp_run_domain_pool(struct pp_run_domain *domain);
/* Empties and closes the domain's pool. If the program holds one of its regions, it does so only
   with force. */
void pp_run_domain_close(struct ibv_pd *pd, bool force);
void pp_run_domains_close_all_of(struct ibv_context *context);

/* A region in that range that is held goes at its release. */
void pp_run_domains_flush(const void *addr, size_t length);
/* For own_pools.c. */
void pp_run_domains_step_aside(void);
void pp_run_domains_abandon_in_child(void);

/* As pinpool_make_room(), whose explanation goes into cause. -ENOENT: the device has no pool. */
int pp_run_domains_make_room(struct ibv_context *context, int error, size_t bytes, unsigned attempt,
                             char *cause, size_t size);
/* Evicts all that is idle in every domain, and says whether there was any. */
bool pp_run_domains_evict(void);

#endif

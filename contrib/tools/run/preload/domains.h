/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's pools: one for each protection domain that has had a region worth keeping. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_DOMAINS_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_DOMAINS_H

#include "contrib/tools/run/preload/pool.h"

/* The tag of a struct ibv_pd is its struct pp_run_domain. */
extern __attribute__((visibility("hidden"))) struct pp_tags pp_run_domains;

/* With pd NULL, it is for making room on that context. NULL for lack of memory. */
struct pp_run_domain *pp_run_domain_open(struct ibv_context *context, struct ibv_pd *pd);
/* Empties and closes the domain's pool. If the program holds one of its regions, it does so only
   with force. */
void pp_run_domain_close(struct ibv_pd *pd, bool force);
void pp_run_domains_close_all_of(struct ibv_context *context);

void pp_run_domains_flush(void);
void pp_run_domains_abandon_in_child(void);

/* As pinpool_make_room(), whose explanation goes into cause. -ENOENT: the device has no pool. */
int pp_run_domains_make_room(struct ibv_context *context, int error, size_t bytes, unsigned attempt,
                             char *cause, size_t size);
/* Evicts all that is idle in every domain, and says whether there was any. */
bool pp_run_domains_evict(void);

#endif

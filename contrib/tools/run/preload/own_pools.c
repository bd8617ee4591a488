/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program that opens a pool of its own must not be cached twice: what its pool evicts or flushes
 * would stay registered in ours. Its pool may pin through any library, on any thread, so its
 * registrations cannot be told from others. The preload therefore keeps none of them, but
 * for what it owes to a cache that it has capped.
 */
#include "contrib/tools/run/preload/domains.h"
#include "contrib/tools/run/preload/process.h"

#include <errno.h>

static void *step_aside_for(const char *name)
{
    if (!atomic_exchange(&pp_run_process.has_own_pools, true))
        pp_run_domains_step_aside();
    return pp_run_find_in_pinpool(name);
}

PP_EXPORT int pinpool_open(const struct pinpool_device *device, const char *const *params,
                           pinpool_t **pool)
{
    __typeof__(pinpool_open) *real = (__typeof__(pinpool_open) *)step_aside_for("pinpool_open");

    return real ? real(device, params, pool) : -ENOSYS;
}

PP_EXPORT int pinpool_verbs_open(struct ibv_pd *pd, const char *const *params, pinpool_t **pool)
{
    __typeof__(pinpool_verbs_open) *real =
        (__typeof__(pinpool_verbs_open) *)step_aside_for("pinpool_verbs_open");

    return real ? real(pd, params, pool) : -ENOSYS;
}

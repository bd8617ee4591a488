/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/pool.h"

#include "contrib/tools/run/preload/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct pp_tags pp_run_regions;
struct pp_meter pp_run_registered;

/* The newest call comes first, since the real older ones call it by name, and would find ours. */
struct ibv_mr *pp_run_call_device(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                  unsigned access)
{
    const struct pp_run_verbs *verbs = pp_run_verbs_of(pd->context);

    if (verbs->ibv_reg_mr_iova2)
        return verbs->ibv_reg_mr_iova2(pd, addr, length, iova, access);
    if (iova == (uintptr_t)addr && verbs->ibv_reg_mr)
        return verbs->ibv_reg_mr(pd, addr, length, (int)access);
    if (verbs->ibv_reg_mr_iova)
        return verbs->ibv_reg_mr_iova(pd, addr, length, iova, (int)access);
    errno = ENOSYS;
    return NULL;
}

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    struct pp_run_domain *domain = context;
    struct pp_run_cached *cached = handle;
    const int programs_errno = errno;

    errno = 0;
    cached->domain = domain;
    cached->mr =
        pp_run_call_device(domain->pd, base, length, (uintptr_t)base, flags & PP_RUN_ACCESS);
    if (!cached->mr)
        return errno ? -errno : -EIO;
    errno = programs_errno;
    if (!pp_tags_set(&pp_run_regions, cached->mr, (uintptr_t)cached)) {
        pp_run_verbs_of(domain->context)->ibv_dereg_mr(cached->mr);
        return -ENOBUFS; /* not "full", so the request will pass through instead */
    }
    pp_meter_add(&pp_run_registered, pp_bytes_pinned_by(base, length));
    return 0;
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    const struct pp_run_domain *domain = context;
    struct pp_run_cached *cached = handle;

    if (!cached->mr)
        return 0;
    pp_tags_set(&pp_run_regions, cached->mr, 0);
    /* A region is still held here only as its device is closed, and a child may go on using it. */
    int error = cached->reg ? 0 : pp_run_verbs_of(domain->context)->ibv_dereg_mr(cached->mr);
    if (error)
        pp_tags_set(&pp_run_regions, cached->mr, (uintptr_t)cached);
    else
        pp_meter_remove(&pp_run_registered, pp_bytes_pinned_by(base, length));
    return -abs(error);
}

pinpool_t *pp_run_open_pool(struct ibv_context *context, struct pinpool_device device,
                            const char *const *params, bool is_counted)
{
    static atomic_bool failed;
    const struct pp_run_verbs *verbs = pp_run_verbs_of(context);
    const struct pp_run_host *host = pp_run_active_host();
    char name[2 * IBV_SYSFS_NAME_MAX];
    struct ibv_device_attr limits;
    pinpool_t *pool;

    if (!pp_run_load_pinpool())
        return NULL;
    if (!verbs->ibv_query_device || verbs->ibv_query_device(context, &limits) != 0)
        limits.max_mr = 0;
    /* By default the name is that of pinpool_verbs_open(), so that such pools lend to this one. */
    (void)snprintf(name, sizeof name, "%s%s", device.name ? device.name : "verbs.",
                   context->device->name);
    device.struct_size = sizeof device;
    device.name = name;
    device.rdma_name = context->device->name;
    device.max_registrations = limits.max_mr > 0 ? limits.max_mr : 0;
    device.memlock = PINPOOL_MEMLOCK_PINNED;
    device.vague_errors = 1;
    if ((host ? host->open_pool(&device, params, is_counted, &pool)
              : pp_real.pinpool_open(&device, params, &pool)) == 0)
        return pool;
    if (!host && !atomic_exchange(&failed, true))
        pp_run_say("calls only pass through: %s", pp_real.pinpool_last_error());
    return NULL;
}

/* libpinpool can ask only its own copy of libibverbs about fork protection. */
static enum pinpool_fork fork_effect(void *context)
{
    const struct pp_run_domain *domain = context;

    return pp_run_verbs_of(domain->context)->is_renamed ? PINPOOL_FORK_HIDES
                                                        : pp_real.pinpool_verbs_fork_effect(NULL);
}

pinpool_t *pp_run_open_cache(struct pp_run_domain *domain)
{
    /* The budget must never refuse what the device would have given the program. A request with a
       remote right reaches the pool only if it is to be kept. */
    static const char *const params[] = {"mpool_base_budget_binds=idle",
                                         "mpool_base_device_calls=any",
                                         "mpool_base_trusted_peers=true", NULL};
    const struct pinpool_device device = {.context = domain,
                                          .handle_size = sizeof(struct pp_run_cached),
                                          .register_mem = register_mem,
                                          .deregister_mem = deregister_mem,
                                          .fork_effect = fork_effect};

    return pp_run_open_pool(domain->context, device, params, true);
}

bool pp_run_close_cache(pinpool_t *pool, bool force)
{
    const struct pp_run_host *host = pp_run_host;

    if (host)
        host->forget_pool(pool);
    return (force ? pp_real.pinpool_close_force : pp_real.pinpool_close)(pool) != -EBUSY;
}

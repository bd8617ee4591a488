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
    if (pp_real.ibv_reg_mr_iova2)
        return pp_real.ibv_reg_mr_iova2(pd, addr, length, iova, access);
    if (iova == (uintptr_t)addr && pp_real.ibv_reg_mr)
        return pp_real.ibv_reg_mr(pd, addr, length, (int)access);
    if (pp_real.ibv_reg_mr_iova)
        return pp_real.ibv_reg_mr_iova(pd, addr, length, iova, (int)access);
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
        pp_real.ibv_dereg_mr(cached->mr);
        return -ENOBUFS; /* not "full", so the request will pass through instead */
    }
    pp_meter_add(&pp_run_registered, pp_bytes_pinned_by(base, length));
    return 0;
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    struct pp_run_cached *cached = handle;
    (void)context;

    if (!cached->mr)
        return 0;
    pp_tags_set(&pp_run_regions, cached->mr, 0);
    /* A region is still held here only as its device is closed, and a child may go on using it. */
    int error = cached->reg ? 0 : pp_real.ibv_dereg_mr(cached->mr);
    if (error)
        pp_tags_set(&pp_run_regions, cached->mr, (uintptr_t)cached);
    else
        pp_meter_remove(&pp_run_registered, pp_bytes_pinned_by(base, length));
    return -abs(error);
}

static int open_pool(struct pp_run_domain *domain)
{
    /* The budget must never refuse what the device would have given the program. Requests with a
       remote right reach the pool only under --cache all. */
    const char *const params[] = {"mpool_base_budget_binds=idle", "mpool_base_device_calls=any",
                                  "mpool_base_trusted_peers=true",
                                  domain->pd ? NULL : "mpi_leave_pinned=false", NULL};
    const char *rdma_name = domain->context->device->name;
    char name[sizeof "verbs." + IBV_SYSFS_NAME_MAX];
    struct ibv_device_attr limits;

    if (!pp_real.ibv_query_device || pp_real.ibv_query_device(domain->context, &limits) != 0)
        limits.max_mr = 0;
    /* The name is that of pinpool_verbs_open(), so that such pools lend to this one. */
    (void)snprintf(name, sizeof name, "verbs.%s", rdma_name);
    const struct pinpool_device device = {
        .struct_size = sizeof device,
        .name = name,
        .context = domain,
        .handle_size = sizeof(struct pp_run_cached),
        .register_mem = register_mem,
        .deregister_mem = deregister_mem,
        .max_registrations = limits.max_mr > 0 ? limits.max_mr : 0,
        .memlock = PINPOOL_MEMLOCK_PINNED,
        .rdma_name = rdma_name,
        .vague_errors = 1,
        .fork_effect = pp_real.pinpool_verbs_fork_effect,
    };
    return pp_real.pinpool_open(&device, params, &domain->pool);
}

void pp_run_open_pool(struct pp_run_domain *domain)
{
    static atomic_bool said;

    if (pp_run_load_pinpool() && open_pool(domain) != 0 && !atomic_exchange(&said, true))
        pp_run_say("calls only pass through: %s", pp_real.pinpool_last_error());
}

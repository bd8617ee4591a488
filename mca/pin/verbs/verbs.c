/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers with ibv_reg_mr() and ibv_reg_dmabuf_mr(). */
#include "mca/pin/verbs/verbs.h"

#include "mca/base/warn_once.h"
#include "mca/pin/base/pin.h"
#include "mca/pin/verbs/domain.h"
#include "mca/pin/verbs/fork_effect.h"
#include "mca/pin/verbs/on_demand.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct verbs {
    struct ibv_pd *pd;
    bool owns_pd;
    bool has_atomics;
    char name[sizeof "verbs." + IBV_SYSFS_NAME_MAX];
};

static int access_for(const struct verbs *verbs, unsigned flags)
{
    unsigned access = flags & (PINPOOL_ALL_RIGHTS | PINPOOL_ALL_ATTRIBUTES | PINPOOL_ON_DEMAND);

    /* Verbs refuse a remote right to write that comes without the local one. */
    if (access & (PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC))
        access |= PINPOOL_LOCAL_WRITE;
    /* pinpool_alloc() asks for every right, and a device without atomics may refuse this one. */
    if (!verbs->has_atomics)
        access &= ~PINPOOL_REMOTE_ATOMIC;
    return (int)access;
}

/* For a call that has just given no region. */
static int failure_of(const char *call)
{
    int error = errno ? errno : EIO;

    /* Left unexplained, so that the pool finds out whether the driver means "full". bnxt_re, qedr
       and ocrdma say EFAULT then, bnxt_re also EIO, and qedr also EINVAL. */
    if (error == EFAULT || error == EIO || error == EINVAL)
        return -error;
    return pp_pin_failure(call, error);
}

static int check_domain(const struct verbs *verbs)
{
    if (verbs->owns_pd && !pp_verbs_domain_is_open(verbs->pd))
        return pp_fail(-EBADF, "the program closed the descriptor of the pool's RDMA device");
    return 0;
}

static int register_region(const struct verbs *verbs, void *base, size_t length, unsigned flags,
                           struct ibv_mr **mr)
{
    errno = 0;
    *mr = ibv_reg_mr(verbs->pd, base, length, access_for(verbs, flags));
    return *mr ? 0 : failure_of("ibv_reg_mr");
}

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    const struct verbs *verbs = context;
    int error = check_domain(verbs);

    if (error)
        return error;
    /* No error, since a program may use them only to keep registrations apart. */
    if ((flags & PINPOOL_DEVICE_RIGHTS) && pp_first_warning_about("verbs device bits"))
        pp_log(PINPOOL_LOG_WARNING, "the device bits 0x%x mean nothing to %s",
               flags & PINPOOL_DEVICE_RIGHTS, verbs->name);
    /* Such a region follows a fork's copies, so libibverbs does not hide it from children. */
    if (flags & PINPOOL_ON_DEMAND)
        return register_region(verbs, base, length, flags, handle);
    error = pp_verbs_hide(base, length);
    if (error)
        return error;
    error = register_region(verbs, base, length, flags, handle);
    pp_verbs_unhide(base, length);
    return error;
}

#if HAVE_IBV_REG_DMABUF_MR
/* -EOPNOTSUPP is left unexplained, since the pool may go on to register by address. */
static int register_dmabuf(void *context, int descriptor, uint64_t offset, size_t length,
                           uint64_t iova, unsigned flags, void *handle)
{
    const struct verbs *verbs = context;
    struct ibv_mr **mr = handle;
    int error = check_domain(verbs);

    if (error)
        return error;
    if (flags & (PINPOOL_WINDOW_BINDING | PINPOOL_HUGE_PAGES))
        return -EOPNOTSUPP; /* the kernel takes neither with a dma-buf */
    errno = 0;
    *mr = ibv_reg_dmabuf_mr(verbs->pd, offset, length, iova, descriptor, access_for(verbs, flags));
    if (*mr)
        return 0;
    /* EPROTONOSUPPORT is from a kernel that does not know the call. */
    if (errno == EOPNOTSUPP || errno == EPROTONOSUPPORT)
        return -EOPNOTSUPP;
    return failure_of("ibv_reg_dmabuf_mr");
}
#else
#define register_dmabuf NULL
#endif

static int deregister_mem(void *context, __attribute__((unused)) void *base,
                          __attribute__((unused)) size_t length, void *handle)
{
    const struct verbs *verbs = context;

    /* The kernel ends the regions of a closed device, at the latest when the pool closes. */
    if (verbs->owns_pd && !pp_verbs_domain_is_open(verbs->pd))
        return 0;
    return -abs(ibv_dereg_mr(*(struct ibv_mr **)handle));
}

static void close_device(void *context)
{
    struct verbs *verbs = context;

    if (verbs->owns_pd)
        pp_verbs_domain_close(verbs->pd);
    free(verbs);
}

static int describe(struct ibv_pd *pd, bool owns_pd, struct pinpool_device *device)
{
    const char *rdma_name = ibv_get_device_name(pd->context->device);
    struct ibv_device_attr_ex attributes = {0};
    const struct ibv_device_attr *limits = &attributes.orig_attr;
    int error = abs(ibv_query_device_ex(pd->context, NULL, &attributes));

    if (error)
        return pp_fail(-error, "ibv_query_device failed on %s: %s", rdma_name, strerror(error));
    struct verbs *verbs = malloc(sizeof *verbs);
    if (!verbs)
        return pp_fail(-ENOMEM, "out of memory");
    *verbs = (struct verbs){pd, owns_pd, limits->atomic_cap != IBV_ATOMIC_NONE, ""};
    (void)snprintf(verbs->name, sizeof verbs->name, "verbs.%s", rdma_name);

    *device = (struct pinpool_device){
        .struct_size = sizeof *device,
        .name = verbs->name,
        .context = verbs,
        .handle_size = sizeof(struct ibv_mr *),
        .register_mem = register_mem,
        .deregister_mem = deregister_mem,
        .max_registrations = limits->max_mr > 0 ? limits->max_mr : 0,
        .max_length = limits->max_mr_size == UINT64_MAX ? 0 : limits->max_mr_size,
        .memlock = PINPOOL_MEMLOCK_PINNED,
        .rdma_name = rdma_name,
        .close = close_device,
        .vague_errors = 1,
        .fork_effect = pinpool_verbs_fork_effect,
        .on_demand_rights = pp_verbs_on_demand_rights(&attributes),
        .max_on_demand_length = pp_verbs_max_on_demand_length(&attributes),
        .register_dmabuf = register_dmabuf,
    };
    return 0;
}

static int open_component(const struct pinpool_host *host, struct pinpool_device *device)
{
    const char *name = host->text(host, "pin_verbs_device");
    struct ibv_pd *pd;
    int error = pp_verbs_domain_open(name, &pd);

    /* The pool goes on to the next component, which whoever named a device does not expect. */
    if (error && strcmp(name, "auto") != 0)
        pp_log(PINPOOL_LOG_WARNING, "cannot use the RDMA device %s: %s", name,
               pinpool_last_error());
    if (error)
        return error;
    error = describe(pd, true, device);
    if (error)
        pp_verbs_domain_close(pd);
    return error;
}

static const struct pinpool_param component_params[] = {
    {"pin_verbs_device", PINPOOL_PARAM_STRING, "auto",
     "The RDMA device, such as mlx5_0; auto takes the first with an active port", NULL},
    {0},
};

const struct pinpool_pin_component pinpool_pin_verbs_component = {
    .base = {PINPOOL_COMPONENT_ABI, 30, "pin", "verbs", "Memory regions of an RDMA device",
             component_params},
    .open = open_component,
};

int pp_verbs_device_on(struct ibv_pd *pd, struct pinpool_device *device)
{
    return describe(pd, false, device);
}

struct ibv_pd *pp_verbs_pd_of(const struct pinpool_device *device)
{
    return device->register_mem == register_mem ? ((struct verbs *)device->context)->pd : NULL;
}

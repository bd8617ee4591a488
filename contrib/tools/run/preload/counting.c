/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The counters are a pool's, so there is one for each device. It is told of a region after the
 * device has made it, and pins nothing. So it cannot change what the program gets, and its
 * parameters leave it without a thread or a hook.
 */
#include "contrib/tools/run/preload/counting.h"

#include "contrib/tools/run/preload/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define KEEPING_NOTHING \
    "mpi_leave_pinned=false", "monitor=none", "kind=none", "mpool_base_budget_binds=idle", \
        "mpool_base_device_calls=owner", "mpool_base_defer_unpin=false"

struct counted_device {
    char name[IBV_SYSFS_NAME_MAX];
    pinpool_t *pool; /* NULL if none could be opened */
    struct counted_device *_Atomic next;
};

static struct counted_device *_Atomic devices; /* only ever added to, at the end */
static struct pp_tags counted;                 /* a region's tag is its pinpool_reg_t */

static int pin_nothing(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    (void)context, (void)base, (void)length, (void)flags, (void)handle;
    return 0;
}

static int unpin_nothing(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base, (void)length, (void)handle;
    return 0;
}

static const struct pinpool_device no_pins = {.register_mem = pin_nothing,
                                              .deregister_mem = unpin_nothing};

pinpool_t *pp_run_open_asking_pool(struct ibv_context *context)
{
    static const char *const params[] = {KEEPING_NOTHING, "mpool_base_publish=false",
                                         "mpool_rdma_print_stats=false", NULL};

    return pp_run_open_pool(context, no_pins, params, false);
}

static struct counted_device *open_device(struct ibv_context *context)
{
    /* Under grdma, a thread would have to answer the doorbell. */
    static const char *const params[] = {KEEPING_NOTHING, "mpool=rdma", NULL};
    struct counted_device *device = calloc(1, sizeof *device);
    struct pinpool_device counter = no_pins;

    counter.name = "counted."; /* by which pinpool-top knows that the pool is not meant to cache */
    if (device) {
        memcpy(device->name, context->device->name, sizeof device->name);
        device->pool = pp_run_open_pool(context, counter, params, true);
    }
    return device;
}

pinpool_t *pp_run_counting_pool(struct ibv_context *context)
{
    struct counted_device *fresh = NULL, *found;

    for (struct counted_device *_Atomic *link = &devices;; link = &found->next) {
        found = *link;
        if (!found && !fresh && !(fresh = open_device(context)))
            return NULL;
        if (!found && atomic_compare_exchange_strong(link, &found, fresh))
            return fresh->pool;
        if (strcmp(found->name, context->device->name) == 0)
            break;
    }
    if (fresh && fresh->pool) /* another thread was first */
        pp_run_close_cache(fresh->pool, true);
    free(fresh);
    return found->pool;
}

void pp_run_counting_add(const struct ibv_mr *mr)
{
    const int programs_errno = errno;
    pinpool_t *pool = pp_run_counting_pool(mr->context);
    pinpool_reg_t *reg;

    pp_run_counting_remove(mr); /* an earlier one at this address went with its context */
    if (pool && pp_real.pinpool_register(pool, mr->addr, mr->length, 0, &reg) == 0 &&
        !pp_tags_set(&counted, mr, (uintptr_t)reg))
        pp_real.pinpool_deregister(reg);
    errno = programs_errno;
}

void pp_run_counting_remove(const struct ibv_mr *mr)
{
    pinpool_reg_t *reg = (pinpool_reg_t *)pp_tags_get(&counted, mr);

    if (!reg)
        return;
    pp_tags_set(&counted, mr, 0);
    pp_real.pinpool_deregister(reg);
}

void pp_run_counting_reset_in_child(void)
{
    devices = NULL;
}

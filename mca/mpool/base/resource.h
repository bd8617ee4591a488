/* SPDX-License-Identifier: BSD-3-Clause */
/* What the pools of one device name, under one mpool component, have in common in this process. */
#ifndef PP_MCA_MPOOL_BASE_RESOURCE_H
#define PP_MCA_MPOOL_BASE_RESOURCE_H

#include "mca/budget/estimator.h"
#include "mca/rcache/rcache.h"

struct pp_resource {
    struct pp_account node;
    struct pp_account process; /* unused if its pins count in VmPin or VmLck */
    struct pp_device *device;

    /* Under the lock of the list of resources. */
    struct pp_resource *next;
    size_t users;
    char name[];
};

/* The first pool's budget sets the terms of the share. */
int pp_resource_get(const struct pp_mca *mca, const char *name, const struct pp_budget *budget,
                    struct pp_resource **resource);
/* See pp_device_start_worker(). */
int pp_resource_start_worker(struct pp_resource *resource, bool is_needed);
void pp_resource_put(struct pp_resource *resource);

struct pp_account *pp_resource_process_account(struct pp_resource *resource, uint64_t memlock);

#endif

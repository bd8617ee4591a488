/* SPDX-License-Identifier: BSD-3-Clause */
/* The estimator's share, for a caller that limits some other cache with it and needs no pool. */
#include "mca/budget/estimator.h"
#include "mca/mpool/base/catalog.h"
#include "mca/mpool/base/counterparts.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_STRUCT 4096

static uint64_t limit_or_none(const struct pp_ceiling *ceiling)
{
    return ceiling->limit.known ? ceiling->limit.value : PINPOOL_UNLIMITED;
}

/* What the machine holds anyway. A cgroup's memory limit is the RAM of the job in it. */
static uint64_t capacity(const struct pp_estimate *estimate, enum pp_unit unit)
{
    const struct pp_ceiling *ceilings = estimate->ceilings;

    if (unit == PP_UNIT_OBJECTS)
        return limit_or_none(&ceilings[PP_CEILING_DEVICE_REGISTRATIONS]);
    return PP_MIN(limit_or_none(&ceilings[PP_CEILING_RAM]),
                  limit_or_none(&ceilings[PP_CEILING_CGROUP_MEMORY]));
}

/* The share under the ceilings that lie below the capacity. Ceilings are compared undivided: a rank
   may use more than its part of RAM, and then meet a limit of its own. */
static uint64_t imposed_share(const struct pp_estimate *estimate, enum pp_unit unit,
                              const char **imposed_by)
{
    uint64_t share = PINPOOL_UNLIMITED;

    for (size_t i = 0; i < PP_CEILING_KINDS; i++) {
        const struct pp_ceiling *ceiling = &estimate->ceilings[i];

        if (ceiling->unit == unit && ceiling->share < share &&
            ceiling->limit.value < capacity(estimate, unit)) {
            share = ceiling->share;
            *imposed_by = ceiling->name;
        }
    }
    return share;
}

static uint64_t whole_share(const struct pp_estimate *estimate, enum pp_unit unit)
{
    const struct pp_ceiling *binding = pp_estimate_binding(estimate, unit);

    return binding ? binding->share : PINPOOL_UNLIMITED;
}

static int take_estimate(const struct pp_mca *mca, const struct pinpool_device *device,
                         struct pinpool_share *share)
{
    struct pp_estimate *estimate = malloc(sizeof *estimate); /* too large for a small stack */

    if (!estimate)
        return pp_fail(-ENOMEM, "out of memory while estimating a share");
    pp_raise_memlock_if_asked(mca);
    int error = pp_estimate_make(mca, device, estimate);
    if (!error) {
        share->bytes = whole_share(estimate, PP_UNIT_BYTES);
        share->registrations = whole_share(estimate, PP_UNIT_OBJECTS);
        share->imposed_bytes = imposed_share(estimate, PP_UNIT_BYTES, &share->imposed_bytes_by);
        share->imposed_registrations =
            imposed_share(estimate, PP_UNIT_OBJECTS, &share->imposed_registrations_by);
    }
    free(estimate);
    return error;
}

static uint64_t limit_from(const struct pp_param_value *value)
{
    return value && value->number && value->number != PINPOOL_PARAM_AUTO ? value->number
                                                                         : PINPOOL_UNLIMITED;
}

/* The parameters of the mpool component that an open would try first. */
static void take_parameters(const struct pp_mca *mca, struct pinpool_share *share)
{
    struct pp_component_list pools;

    pp_mca_select(mca, "mpool", &pools);
    const struct pinpool_component *pool = pools.items[0];
    const struct pp_param_value *print_stats = pp_mpool_param(mca, pool, "print_stats");

    pp_warn_of_counterparts(mca, pool);
    share->rcache_size_limit = limit_from(pp_mpool_param(mca, pool, "rcache_size_limit"));
    share->rcache_count_limit = limit_from(pp_mpool_param(mca, pool, "rcache_count_limit"));
    share->cap_other_caches = pp_mca_number(mca, "mpool_base_cap_other_caches");
    share->print_stats = print_stats && print_stats->number == true;
}

static int copy_limits(const struct pinpool_device *device, struct pinpool_device *copy)
{
    if (!device || device->struct_size < offsetof(struct pinpool_device, max_bytes) ||
        device->struct_size > LARGEST_STRUCT)
        return pp_fail(-EINVAL, "the device is NULL, or its struct_size is not set");
    memcpy(copy, device, PP_MIN(device->struct_size, sizeof *copy));
    if (copy->memlock > PINPOOL_MEMLOCK_PER_USER)
        return pp_fail(-EINVAL, "the device's memlock is no enum pinpool_memlock");
    return 0;
}

int pinpool_get_share(const struct pinpool_device *device, const char *const *params,
                      struct pinpool_share *share)
{
    PP_NO_CANCELLATION;
    struct pinpool_device limits = {0};
    struct pp_mca *mca;

    if (!share || share->struct_size < sizeof *share || share->struct_size > LARGEST_STRUCT)
        return pp_fail(-EINVAL, "the share to fill in is NULL, or its struct_size is not set");
    int error = copy_limits(device, &limits);
    if (error || (error = pp_mca_open(&pp_catalog, params, &mca)))
        return error;

    struct pinpool_share ours = {.struct_size = share->struct_size};
    error = take_estimate(mca, &limits, &ours);
    if (!error) {
        take_parameters(mca, &ours);
        memset(share, 0, ours.struct_size);
        *share = ours;
    }
    pp_mca_close(mca);
    return error;
}

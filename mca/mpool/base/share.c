/* SPDX-License-Identifier: BSD-3-Clause */
/* The estimator's share, for a caller that limits some other cache with it and needs no pool. */
#include "mca/budget/estimator.h"
#include "mca/mpool/base/catalog.h"
#include "mca/mpool/base/pool.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

/* The parameters of the mpool component that an open would try first. */
static void take_parameters(const struct pp_mca *mca, struct pinpool_share *share)
{
    struct pp_component_list pools;

    pp_mca_select(mca, "mpool", &pools);
    const struct pinpool_component *pool = pools.items[0];
    uint64_t bytes = pp_mpool_number(mca, pool, "rcache_size_limit");
    uint64_t count = pp_mpool_number(mca, pool, "rcache_count_limit");

    share->rcache_size_limit = bytes ? bytes : PINPOOL_UNLIMITED;
    share->rcache_count_limit = count ? count : PINPOOL_UNLIMITED;
    share->cap_other_caches = pp_mca_number(mca, "mpool_base_cap_other_caches");
    share->print_stats = pp_mpool_number(mca, pool, "print_stats");
}

int pinpool_get_share(const struct pinpool_device *device, const char *const *params,
                      struct pinpool_share *share)
{
    PP_NO_CANCELLATION;
    struct pinpool_share ours = {.struct_size = sizeof ours};
    struct pp_mca *mca;
    int error = PP_CHECK_STRUCT(share, pinpool_share);

    if (error || (error = PP_CHECK_STRUCT(device, pinpool_device)))
        return error;
    if (device->memlock > PINPOOL_MEMLOCK_PER_USER)
        return pp_fail(-EINVAL, "the device's memlock is no enum pinpool_memlock");
    if ((error = pp_mca_open(&pp_catalog, params, &mca)))
        return error;
    error = take_estimate(mca, device, &ours);
    if (!error) {
        take_parameters(mca, &ours);
        *share = ours;
    }
    pp_mca_close(mca);
    return error;
}

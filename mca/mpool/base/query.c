/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that report on a pool or on the library, and change nothing. */
#include "mca/mpool/base/catalog.h"
#include "mca/mpool/base/pool.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <string.h>

int pp_check_struct(const void *theirs, size_t size, const char *type)
{
    if (theirs && *(const size_t *)theirs == size)
        return 0;
    return pp_fail(-EINVAL, "a struct %s is NULL, or its struct_size is not set to its sizeof, %zu",
                   type, size);
}

int pinpool_get_stats(pinpool_t *pool, struct pinpool_stats *stats)
{
    int error = pp_pool_check(pool);

    if (error || (error = PP_CHECK_STRUCT(stats, pinpool_stats)))
        return error;
    pp_monitor_deliver_queued(); /* so that the releases that have returned are counted */
    pp_cache_read_stats(pp_pool_of(pool)->cache, stats);
    return 0;
}

int pinpool_get_info(const pinpool_t *handle, struct pinpool_info *info)
{
    int error = pp_pool_check(handle);

    if (error || (error = PP_CHECK_STRUCT(info, pinpool_info)))
        return error;
    const struct pp_pool *pool = pp_pool_of(handle);
    pp_monitor_wait_for_gate();
    const char *why_not = pp_pool_why_not_caching(pool);
    *info = (struct pinpool_info){.struct_size = sizeof *info,
                                  .mpool = pool->resource->node.policy->base.name,
                                  .pin = pool->pin_name,
                                  .device = &pool->device,
                                  .caching = !why_not,
                                  .why_not_caching = why_not};
    return 0;
}

int pinpool_get_monitor(const pinpool_t *pool, size_t index, struct pinpool_monitor_info *info)
{
    int error = pp_pool_check(pool);

    if (error || (error = PP_CHECK_STRUCT(info, pinpool_monitor_info)))
        return error;
    if (!pp_monitor_describe(pp_pool_of(pool)->monitors, index, &info->name, &info->reason))
        return pp_fail(-ENOENT, "there is no monitor number %zu", index);
    return 0;
}

/* Counts index down through the table. */
static const struct pinpool_param *param_in(const struct pinpool_param *params, size_t *index)
{
    for (; params && params->name; params++) {
        if ((*index)-- == 0)
            return params;
    }
    return NULL;
}

const struct pinpool_param *pinpool_param_at(size_t index)
{
    const struct pinpool_param *param = param_in(pp_catalog.params, &index);

    for (size_t i = 0; !param && pp_catalog.components[i]; i++)
        param = param_in(pp_catalog.components[i]->params, &index);
    return param;
}

const char *pinpool_version(void)
{
    return PACKAGE_VERSION;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/pin/base/pin.h"

#include "opal/util/log.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>

static bool memlock_limit_is_zero(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == 0;
}

int pp_pin_failure(const char *call, int error)
{
    if (error == ENOMEM || error == EAGAIN)
        return -error;
    /* The kernel words a limit of 0 as a lack of permission, but it is a limit like any other. */
    if (error == ENOSPC || (error == EPERM && memlock_limit_is_zero()))
        return -ENOMEM;
    return pp_fail(-error, "%s failed: %s", call, strerror(error));
}

int pp_pin_open_pool(const struct pinpool_device *device, const char *const *params,
                     pinpool_t **pool)
{
    int error = pinpool_open(device, params, pool);

    if (error)
        device->close(device->context);
    return error;
}

void *pp_pin_context(const pinpool_t *pool, pp_pin_register_fn register_mem)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    if (!pool || pinpool_get_info(pool, &info) != 0 || info.device->register_mem != register_mem)
        return NULL;
    return info.device->context;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The pool's device: the caller's, checked and copied, or that of the best pin component. */
#include "mca/mpool/base/pool.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_HANDLE 65536
#define LONGEST_NAME 1024

static int check_fields(const struct pinpool_device *device)
{
    if (!device->name || !device->name[0] || strnlen(device->name, LONGEST_NAME + 1) > LONGEST_NAME)
        return pp_fail(-EINVAL, "the device needs a name of 1 to %d bytes", LONGEST_NAME);
    if (!device->register_mem || !device->deregister_mem)
        return pp_fail(-EINVAL, "device %s needs both register_mem and deregister_mem",
                       device->name);
    if (device->handle_size > LARGEST_HANDLE)
        return pp_fail(-EINVAL, "the handle_size of device %s is %zu, and may be at most %d",
                       device->name, device->handle_size, LARGEST_HANDLE);
    if (device->memlock > PINPOOL_MEMLOCK_PER_USER)
        return pp_fail(-EINVAL, "the memlock of device %s is no enum pinpool_memlock",
                       device->name);
    return 0;
}

static int copy_device(struct pp_pool *pool, const struct pinpool_device *device)
{
    struct pinpool_device copy = *device;
    int error = check_fields(&copy);
    if (error)
        return error;

    char *name = strdup(copy.name);
    char *rdma_name = copy.rdma_name ? strdup(copy.rdma_name) : NULL;
    if (!name || (copy.rdma_name && !rdma_name)) {
        free(name);
        free(rdma_name);
        return pp_fail(-ENOMEM, "out of memory while opening a pool");
    }
    copy.name = name;
    copy.rdma_name = rdma_name;
    pool->device = copy;
    return 0;
}

static int open_component(struct pp_pool *pool, const struct pp_mca *mca,
                          const struct pinpool_component *component)
{
    struct pinpool_device device = {.struct_size = sizeof device};
    unsigned failures = pp_failure_count();
    int error = ((const struct pinpool_pin_component *)component)->open(pp_mca_host(mca), &device);

    if (error)
        return failures == pp_failure_count() ? pp_fail(error, "%s", strerror(-error)) : error;
    error = copy_device(pool, &device);
    if (error && device.close)
        device.close(device.context);
    if (error)
        return error;
    pool->pin_name = component->name;
    return 0;
}

static int open_best_component(struct pp_pool *pool, const struct pp_mca *mca)
{
    struct pp_component_list components;
    char reasons[PP_MESSAGE_MAX] = "";
    int error = -ENODEV;

    pp_mca_select(mca, "pin", &components);
    for (size_t i = 0; i < components.count; i++) {
        error = open_component(pool, mca, components.items[i]);
        if (!error)
            return 0;
        size_t used = strlen(reasons);
        (void)snprintf(reasons + used, sizeof reasons - used, "%s%s: %s", used ? "; " : "",
                       components.items[i]->name, pinpool_last_error());
    }
    return pp_fail(components.count == 1 ? error : -ENODEV, "no pin component is usable (%s)",
                   reasons);
}

int pp_pool_take_device(struct pp_pool *pool, const struct pp_mca *mca,
                        const struct pinpool_device *device)
{
    if (!device)
        return open_best_component(pool, mca);
    int error = PP_CHECK_STRUCT(device, pinpool_device);
    return error ? error : copy_device(pool, device);
}

void pp_pool_drop_device(struct pp_pool *pool, bool close_it)
{
    if (close_it && pool->device.close)
        pool->device.close(pool->device.context);
    free((char *)pool->device.name);
    free((char *)pool->device.rdma_name);
}

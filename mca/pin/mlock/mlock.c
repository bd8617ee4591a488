/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps pages resident with mlock(). A handle is a struct pp_page_lock. */
#include "mca/pin/base/pin.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/sys/page_locks.h"
#include "opal/util/pages.h"

/* A locked range adds up to two mappings, and a pool may use a quarter of those that the process
   can have: at the limit, the program's own mmap fails. */
#define MAPPING_LIMIT_PER_RANGE 8

static int register_mem(__attribute__((unused)) void *context, void *base, size_t length,
                        __attribute__((unused)) unsigned flags, void *handle)
{
    int error = pp_page_lock(handle, pp_page_floor((uintptr_t)base),
                             pp_page_ceiling((uintptr_t)base + length));

    return error ? pp_pin_failure("mlock", error) : 0;
}

static int deregister_mem(__attribute__((unused)) void *context, __attribute__((unused)) void *base,
                          __attribute__((unused)) size_t length, void *handle)
{
    return -pp_page_unlock(handle);
}

static int open_component(__attribute__((unused)) const struct pinpool_host *host,
                          struct pinpool_device *device)
{
    pp_page_locks_start();
    *device = (struct pinpool_device){
        .struct_size = sizeof *device,
        .name = "mlock",
        .handle_size = sizeof(struct pp_page_lock),
        .register_mem = register_mem,
        .deregister_mem = deregister_mem,
        .max_pool_registrations = pp_mappings_limit() / MAPPING_LIMIT_PER_RANGE,
        .memlock = PINPOOL_MEMLOCK_LOCKED,
        .has_no_keys = 1,
    };
    return 0;
}

const struct pinpool_pin_component pinpool_pin_mlock_component = {
    .base = {PINPOOL_COMPONENT_ABI, 10, "pin", "mlock", "Pages kept resident by mlock", NULL},
    .open = open_component,
};

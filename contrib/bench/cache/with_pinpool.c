/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/cache/contender.h"

#include <pinpool.h>
#include <stdio.h>

static pinpool_t *pool;

static inline void *get(void *address, size_t length)
{
    pinpool_reg_t *reg;

    if (pinpool_register(pool, address, length, PINPOOL_LOCAL_WRITE, &reg) != 0)
        die(pinpool_last_error());
    return reg;
}

static inline void put(void *registration)
{
    pinpool_deregister(registration);
}

#include "contrib/bench/cache/loops.h"

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    (void)context, (void)base, (void)flags, (void)handle;
    device_register(length);
    return 0;
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base, (void)handle;
    device_deregister(length);
    return 0;
}

const char *contender_name(void)
{
    return "pinpool";
}

void contender_open(const struct cache_options *options)
{
    static const struct pinpool_device device = {.struct_size = sizeof device,
                                                 .name = "bench",
                                                 .register_mem = register_mem,
                                                 .deregister_mem = deregister_mem};
    const char *params[5] = {NULL};
    char count_limit[64];
    char size_limit[64];
    size_t count = 0;

    (void)snprintf(count_limit, sizeof count_limit, "mpool_grdma_rcache_count_limit=%zu",
                   options->most_regions);
    (void)snprintf(size_limit, sizeof size_limit, "mpool_grdma_rcache_size_limit=%zu",
                   options->most_bytes);
    if (options->most_regions)
        params[count++] = count_limit;
    if (options->most_bytes)
        params[count++] = size_limit;
    if (options->strict)
        params[count++] = "monitor_strict=true";
    if (options->beyond_ram)
        params[count] = "mpool_base_max_registered=1t";
    if (pinpool_open(&device, params, &pool) != 0)
        die(pinpool_last_error());
}

void contender_preload(void *address, size_t length)
{
    put(get(address, length));
}

void contender_close(void)
{
    pinpool_close_force(pool);
}

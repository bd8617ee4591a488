/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/cache/contender.h"
#include "contrib/bench/cache/device.h"
#include "contrib/bench/cache/pins.h"

#include <pinpool.h>
#include <stdio.h>

#define MLX5_MAX_MR (1 << 24)

static const unsigned flags_for[] = {[TO_RECEIVE] = PINPOOL_LOCAL_WRITE,
                                     [TO_SEND] = PINPOOL_REMOTE_READ,
                                     [TO_DO_BOTH] = PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_READ};
static pinpool_t *pools[MOST_POOLS];

static inline void *get(size_t pool, void *address, size_t length, enum rights rights)
{
    pinpool_reg_t *reg;

    if (pinpool_register(pools[pool], address, length, flags_for[rights], &reg) != 0)
        die(pinpool_last_error());
    return reg;
}

static inline void put(size_t pool, void *registration)
{
    (void)pool;
    pinpool_deregister(registration);
}

#include "contrib/bench/cache/loops.h"

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    (void)context, (void)flags;
    *(device_handle_t *)handle = device_register(base, length);
    return 0;
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base;
    device_deregister(*(device_handle_t *)handle, length);
    return 0;
}

static enum pinpool_fork fork_effect(void *context)
{
    (void)context;
    return PINPOOL_FORK_SAFE;
}

/* What a device declares decides how much work a miss is. So this declares what the verbs
   component does, or for real pins what the io_uring component does on a kernel that unpins at
   once. */
static struct pinpool_device describe(const char *name, bool real_pins)
{
    struct pinpool_device device = {.struct_size = sizeof device,
                                    .name = name,
                                    .handle_size = sizeof(device_handle_t),
                                    .register_mem = register_mem,
                                    .deregister_mem = deregister_mem,
                                    .max_length = real_pins ? 1024 * MIB : 0};

    if (real_pins) {
        device.max_pool_registrations = PIN_SLOTS;
        device.memlock = PINPOOL_MEMLOCK_PER_USER;
        return device;
    }
    device.max_registrations = MLX5_MAX_MR;
    device.memlock = PINPOOL_MEMLOCK_PINNED;
    device.rdma_name = name;
    device.vague_errors = 1;
    device.fork_effect = fork_effect;
    return device;
}

const char *contender_name(void)
{
    return "pinpool";
}

void contender_open(const struct cache_options *options)
{
    static const char *const names[MOST_POOLS] = {"bench0", "bench1"};
    /* The peers keep and share remote keys too. */
    const char *params[5] = {"mpool_base_trusted_peers=true"};
    char count_limit[64];
    char size_limit[64];
    size_t count = 1;

    (void)snprintf(count_limit, sizeof count_limit, "mpool_grdma_rcache_count_limit=%zu",
                   options->most_regions);
    (void)snprintf(size_limit, sizeof size_limit, "mpool_grdma_rcache_size_limit=%zu",
                   options->most_bytes);
    if (options->real_pins) /* they are on a ring of the benchmark's own */
        params[count++] = "monitor=hooks";
    if (options->most_regions)
        params[count++] = count_limit;
    if (options->most_bytes)
        params[count++] = size_limit;
    for (int i = 0; i <= options->two_pools; i++) {
        struct pinpool_device device = describe(names[i], options->real_pins);
        if (pinpool_open(&device, params, &pools[i]) != 0)
            die(pinpool_last_error());
    }
}

void contender_preload(void *address, size_t length)
{
    use(0, address, length);
}

void contender_close(void)
{
    for (size_t i = 0; i < MOST_POOLS && pools[i]; i++)
        pinpool_close_force(pools[i]);
}

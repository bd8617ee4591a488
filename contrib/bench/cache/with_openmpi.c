/* SPDX-License-Identifier: BSD-3-Clause */
#include <opal_config.h>

#include "contrib/bench/cache/contender.h"

#include <opal/mca/rcache/base/base.h>
#include <opal/runtime/opal.h>
#include <opal/runtime/opal_params.h>
#include <stdio.h>

static mca_rcache_base_module_t *cache;

static inline void *get_with_flags(void *address, size_t length, uint32_t flags)
{
    mca_rcache_base_registration_t *reg;

    if (cache->rcache_register(cache, address, length, flags, MCA_RCACHE_ACCESS_LOCAL_WRITE, &reg))
        die("rcache_register");
    return reg;
}

static inline void *get(void *address, size_t length)
{
    return get_with_flags(address, length, 0);
}

static inline void put(void *registration)
{
    cache->rcache_deregister(cache, registration);
}

#include "contrib/bench/cache/loops.h"

static int register_mem(void *context, void *base, size_t length,
                        mca_rcache_base_registration_t *reg)
{
    (void)context, (void)base, (void)reg;
    if (device_register(length))
        return OPAL_SUCCESS;
    device_deregister(length);
    return OPAL_ERR_OUT_OF_RESOURCE;
}

static int deregister_mem(void *context, mca_rcache_base_registration_t *reg)
{
    (void)context;
    device_deregister((size_t)(reg->bound - reg->base) + 1);
    return OPAL_SUCCESS;
}

const char *contender_name(void)
{
    static char name[32];

    (void)snprintf(name, sizeof name, "Open MPI %d.%d.%d", OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION,
                   OPAL_RELEASE_VERSION);
    return name;
}

void contender_open(const struct cache_options *options)
{
    mca_rcache_base_resources_t resources = {.cache_name = "bench",
                                             .sizeof_reg = sizeof(mca_rcache_base_registration_t),
                                             .register_mem = register_mem,
                                             .deregister_mem = deregister_mem};

    if (opal_init(NULL, NULL) != OPAL_SUCCESS)
        die("opal_init");
    opal_set_using_threads(options->threads);
    opal_leave_pinned = 1;
    if (mca_base_framework_open(&opal_rcache_base_framework, 0) != OPAL_SUCCESS)
        die("opening the rcache framework");
    cache = mca_rcache_base_module_create("grdma", NULL, &resources);
    if (!cache)
        die("creating the rcache");
}

/* A look-up walks the whole tree, so filling a large cache by misses would take hours. A persistent
   registration skips it. */
void contender_preload(void *address, size_t length)
{
    get_with_flags(address, length, MCA_RCACHE_FLAGS_PERSIST);
}

void contender_close(void)
{
}

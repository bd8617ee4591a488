/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/cache/contender.h"
#include "contrib/bench/cache/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>
#include <unistd.h>

struct region {
    ucs_rcache_region_t super;
    device_handle_t handle;
};

static const int flags_for[] = {
    [TO_RECEIVE] = PROT_WRITE, [TO_SEND] = PROT_READ, [TO_DO_BOTH] = PROT_READ | PROT_WRITE};
static ucs_rcache_t *caches[MOST_POOLS];
static size_t page_size;

static inline void *get(size_t pool, void *address, size_t length, enum rights rights)
{
    ucs_rcache_region_t *region;

#ifdef HAVE_UCS_RCACHE_PARAMS_T_ALIGNMENT
    ucs_status_t status =
        ucs_rcache_get(caches[pool], address, length, flags_for[rights], NULL, &region);
#else
    ucs_status_t status =
        ucs_rcache_get(caches[pool], address, length, page_size, flags_for[rights], NULL, &region);
#endif
    if (status != UCS_OK)
        die("ucs_rcache_get");
    return region;
}

static inline void put(size_t pool, void *registration)
{
    ucs_rcache_region_put(caches[pool], registration);
}

#include "contrib/bench/cache/loops.h"

static ucs_status_t register_region(void *context, ucs_rcache_t *rcache, void *argument,
                                    ucs_rcache_region_t *region, uint16_t flags)
{
    (void)context, (void)rcache, (void)argument, (void)flags;
    ((struct region *)region)->handle =
        device_register((void *)region->super.start, region->super.end - region->super.start);
    return UCS_OK;
}

static void deregister_region(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region)
{
    (void)context, (void)rcache;
    device_deregister(((struct region *)region)->handle, region->super.end - region->super.start);
}

static void dump_region(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region,
                        char *text, size_t size)
{
    (void)context, (void)rcache, (void)region, (void)size;
    text[0] = '\0';
}

#ifdef HAVE_UCS_RCACHE_OPS_T_MERGE
static void merge_region(void *context, ucs_rcache_t *rcache, void *argument,
                         ucs_rcache_region_t *region)
{
    (void)context, (void)rcache, (void)argument, (void)region;
}
#endif

const char *contender_name(void)
{
    return "UCX " BENCH_UCX_VERSION;
}

void contender_open(const struct cache_options *options)
{
    static const ucs_rcache_ops_t ops = {
        .mem_reg = register_region,
        .mem_dereg = deregister_region,
        .dump_region = dump_region,
#ifdef HAVE_UCS_RCACHE_OPS_T_MERGE
        .merge = merge_region,
#endif
    };
    ucs_rcache_params_t params = {
        .region_struct_size = sizeof(struct region),
        .ucm_events = UCM_EVENT_VM_UNMAPPED,
        .ops = &ops,
        .max_regions = options->most_regions ? options->most_regions : -1UL,
        .max_size = options->most_bytes ? options->most_bytes : -1UL,
        .max_unreleased = -1UL,
    };

    /* pinpool-run's cache always serves any thread, and keeps an order of use to evict by. With
       this variable so does UCX's, through a limit that is never reached. */
    bool like_preload = getenv("BENCH_LIKE_PRELOAD");

    if (like_preload)
        params.max_regions = 1UL << 30;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
#ifdef HAVE_UCS_RCACHE_PARAMS_T_ALIGNMENT
    params.alignment = params.max_alignment = page_size;
#endif
#if HAVE_DECL_UCS_RCACHE_FLAG_NEED_LRU_LOCK
    params.flags = options->threads || like_preload ? UCS_RCACHE_FLAG_NEED_LRU_LOCK : 0;
#endif
    for (int i = 0; i <= options->two_pools; i++) {
        if (ucs_rcache_create(&params, "bench", NULL, &caches[i]) != UCS_OK)
            die("ucs_rcache_create");
    }
}

void contender_preload(void *address, size_t length)
{
    use(0, address, length);
}

void contender_close(void)
{
}

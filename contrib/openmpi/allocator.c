/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * MPI_Alloc_mem. Its blocks outlive transports, so they come from a pool of their own, which pins
 * nothing. Instead each new chunk is left in every transport's cache, idle: transfers from it are
 * hits, yet it can be evicted like anything else, and never starves a transfer or a connection.
 */
#include "contrib/openmpi/plugin.h"

#include <opal/mca/mpool/base/base.h>
#include <string.h>

#define PRIORITY_BY_NAME 100 /* as the stock hugepage pool answers to its own */

/* The lock guards opening and closing; the pool does not close while a block is live. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pinpool_t *_Atomic pool;
static bool open_failed;
static _Atomic uint64_t served, freed;

struct chunk {
    void *base;
    size_t length;
};

static bool has_room(pinpool_t *cache, size_t length)
{
    struct pinpool_info info = {.struct_size = sizeof info};
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    return pinpool_get_info(cache, &info) == 0 && info.caching &&
           pinpool_get_stats(cache, &stats) == 0 &&
           stats.pinned_bytes + length <= stats.limit_bytes &&
           stats.registrations < stats.limit_registrations;
}

/* Where this does not work out, blocks are registered when they are sent, like any memory. */
static void leave_in_cache(pinpool_t *cache, void *context)
{
    const struct chunk *chunk = context;
    pinpool_reg_t *reg;

    if (has_room(cache, chunk->length) &&
        pinpool_register(cache, chunk->base, chunk->length, PINPOOL_ALL_RIGHTS, &reg) == 0)
        pinpool_deregister_handle(cache, pinpool_reg_handle(reg));
}

static int chunk_added(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    (void)context;
    (void)flags;
    (void)handle;
    pp_ompi_transports_visit(leave_in_cache, &(struct chunk){base, length});
    return 0;
}

/* The caches learn of it as of any other unmapping. */
static int chunk_removed(void *context, void *base, size_t length, void *handle)
{
    (void)context;
    (void)base;
    (void)length;
    (void)handle;
    return 0;
}

static pinpool_t *open_pool(void)
{
    static const char *const fixed[] = {"mpool=rdma",
                                        "monitor=none",
                                        "mpi_leave_pinned=0",
                                        "mpool_base_device_calls=any",
                                        "mpool_rdma_print_stats=0",
                                        NULL};
    const struct pinpool_device device = {
        .struct_size = sizeof device,
        .name = "MPI_Alloc_mem",
        .register_mem = chunk_added,
        .deregister_mem = chunk_removed,
    };

    pthread_mutex_lock(&lock);
    pinpool_t *opened = pool;
    if (!opened && !open_failed) {
        open_failed = pp_ompi_open_pool(&device, fixed, (const char *const[]){NULL}, &opened) != 0;
        pool = opened;
    }
    pthread_mutex_unlock(&lock);
    return opened;
}

/* On NULL, Open MPI turns to malloc. */
static void *allocate(mca_mpool_base_module_t *module, size_t size, size_t alignment,
                      uint32_t flags)
{
    pinpool_t *heap = pool ? pool : open_pool();
    void *block;
    (void)module;
    (void)flags;

    if (!heap || pinpool_alloc(heap, size, alignment, &block) != 0)
        return NULL;
    served++;
    return block;
}

static void *reallocate(mca_mpool_base_module_t *module, void *block, size_t size)
{
    if (!block)
        return allocate(module, size, 0, 0);
    return pinpool_realloc(pool, size, 0, &block) == 0 ? block : NULL;
}

/* As the default module, this is also called after the component has closed. */
static void release(mca_mpool_base_module_t *module, void *block)
{
    (void)module;
    if (!block)
        return;
    if (pinpool_free(pool, block) == 0)
        freed++;
    else
        pp_ompi_say("%s", pinpool_last_error());
}

static mca_mpool_base_module_t allocator = {
    .mpool_alloc = allocate,
    .mpool_realloc = reallocate,
    .mpool_free = release,
    .flags = MCA_MPOOL_FLAGS_MPI_ALLOC_MEM,
};

/* hints is NULL, or key=value pairs between commas, any of which may ask for a pool by name. */
static int priority_for(const char *hints)
{
    static const char key[] = "mpool=";

    for (; hints && *hints; hints += strspn(hints, ",")) {
        size_t length = strcspn(hints, ",");
        if (strncmp(hints, key, strlen(key)) == 0)
            return length == strlen(key) + strlen(PP_OMPI_NAME) &&
                           strncmp(hints + strlen(key), PP_OMPI_NAME, strlen(PP_OMPI_NAME)) == 0
                       ? PRIORITY_BY_NAME
                       : 0;
        hints += length;
    }
    return mca_mpool_base_default_priority + 1; /* just enough to beat malloc */
}

int pp_ompi_allocator_query(const char *hints, int *priority, mca_mpool_base_module_t **module)
{
    *priority = priority_for(hints);
    *module = &allocator;
    return OPAL_SUCCESS;
}

/* Programs do use such memory after MPI_Finalize, and with malloc behind it that always worked. */
void pp_ompi_allocator_close(void)
{
    pthread_mutex_lock(&lock);
    if (pool && served == freed && pinpool_close(pool) == 0)
        pool = NULL;
    pthread_mutex_unlock(&lock);
}

uint64_t pp_ompi_allocator_served(void)
{
    return served;
}

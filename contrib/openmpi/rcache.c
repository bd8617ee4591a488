/* SPDX-License-Identifier: BSD-3-Clause */
/* Open MPI's rcache interface over a pool, and the alias by which transports come to use it. */
#include "contrib/openmpi/plugin.h"

#include <errno.h>
#include <opal/mca/base/base.h>
#include <opal/mca/rcache/base/base.h>
#include <stdlib.h>
#include <string.h>

#if OPAL_MAJOR_VERSION >= 5
#define GPU_MEMORY MCA_RCACHE_FLAGS_ACCELERATOR_MEM
#else
#define GPU_MEMORY MCA_RCACHE_FLAGS_CUDA_GPU_MEM
#endif

_Static_assert(MCA_RCACHE_ACCESS_LOCAL_WRITE == PINPOOL_LOCAL_WRITE &&
                   MCA_RCACHE_ACCESS_REMOTE_READ == PINPOOL_REMOTE_WRITE &&
                   MCA_RCACHE_ACCESS_REMOTE_WRITE == PINPOOL_REMOTE_READ &&
                   MCA_RCACHE_ACCESS_REMOTE_ATOMIC == PINPOOL_REMOTE_ATOMIC,
               "pp_ompi_convert_rights() knows these values");

static mca_rcache_base_component_t alias;

static pinpool_t *pool_of(mca_rcache_base_module_t *module)
{
    return ((struct pp_ompi_transport *)module)->pool;
}

static mca_rcache_base_module_t *gpu_cache_of(mca_rcache_base_module_t *module)
{
    return ((struct pp_ompi_transport *)module)->gpu_cache;
}

static bool evict_gpu_memory(mca_rcache_base_module_t *module)
{
    mca_rcache_base_module_t *stock = gpu_cache_of(module);

    return stock && stock->rcache_evict(stock);
}

static unsigned pool_flags(uint32_t flags, int32_t access)
{
    return pp_ompi_convert_rights((unsigned)access) | flags << PP_OMPI_FLAGS_SHIFT |
           (flags & MCA_RCACHE_FLAGS_CACHE_BYPASS ? PINPOOL_CACHE_BYPASS : 0) |
           (flags & MCA_RCACHE_FLAGS_PERSIST ? PINPOOL_PERSIST : 0) |
           (flags & GPU_MEMORY ? PINPOOL_FOREIGN_MEMORY : 0);
}

static int opal_error(int error)
{
    switch (-error) {
    case 0:
        return OPAL_SUCCESS;
    case EAGAIN:
    case E2BIG:
    case ENOMEM:
        return OPAL_ERR_OUT_OF_RESOURCE;
    case EFAULT:
    case EINVAL:
        return OPAL_ERR_BAD_PARAM;
    default:
        return OPAL_ERROR;
    }
}

/* Follows the pool's own line, which names the limit. */
static int refuse(mca_rcache_base_module_t *module, int error)
{
    atomic_bool *warned = &((struct pp_ompi_transport *)module)->warned;

    if ((error == -EAGAIN || error == -E2BIG) && !atomic_exchange(warned, true))
        pp_ompi_say("Open MPI now copies, but hangs without a word if the other side is refused "
                    "too; raise that limit, or have fewer or smaller messages in flight");
    return opal_error(error);
}

static int register_in_pool(mca_rcache_base_module_t *module, void *addr, size_t size,
                            uint32_t flags, int32_t access,
                            mca_rcache_base_registration_t **registration)
{
    pinpool_reg_t *reg;
    int error;

    /* The stock cache takes an empty range for the page that it is in. */
    do
        error = pinpool_register(pool_of(module), addr, size ? size : 1, pool_flags(flags, access),
                                 &reg);
    while (error == -EAGAIN && evict_gpu_memory(module));

    *registration = error ? NULL : pinpool_reg_handle(reg);
    return error ? refuse(module, error) : OPAL_SUCCESS;
}

/* No monitor sees GPU memory being freed, so the pool cannot keep it. The stock cache can, if it is
   given the flag, which some transports leave out: it then asks the GPU's driver on each hit. */
static int cache_register(mca_rcache_base_module_t *module, void *addr, size_t size, uint32_t flags,
                          int32_t access, mca_rcache_base_registration_t **registration)
{
    mca_rcache_base_module_t *stock = gpu_cache_of(module);

    if (pp_ompi_is_gpu_memory(addr)) {
        flags |= GPU_MEMORY;
        /* If this fails, what fills the device may be the pool's to evict. */
        if (stock &&
            stock->rcache_register(stock, addr, size, flags, access, registration) == OPAL_SUCCESS)
            return OPAL_SUCCESS;
    }
    return register_in_pool(module, addr, size, flags, access, registration);
}

static int cache_find(mca_rcache_base_module_t *module, void *addr, size_t size,
                      mca_rcache_base_registration_t **registration)
{
    pinpool_reg_t *reg;
    int error = pinpool_find(pool_of(module), addr, size ? size : 1, 0, &reg);

    *registration = error ? NULL : pinpool_reg_handle(reg);
    return error == -ENOENT ? OPAL_SUCCESS : opal_error(error);
}

static int cache_deregister(mca_rcache_base_module_t *module,
                            mca_rcache_base_registration_t *registration)
{
    if (registration->rcache != module)
        return registration->rcache->rcache_deregister(registration->rcache, registration);
    return opal_error(pinpool_deregister_handle(pool_of(module), registration));
}

/* May run inside free(). Any result but success would make Open MPI end the process. */
static int cache_invalidate_range(mca_rcache_base_module_t *module, void *addr, size_t size)
{
    mca_rcache_base_module_t *stock = gpu_cache_of(module);

    pinpool_notify_release(addr, size);
    if (stock)
        (void)stock->rcache_invalidate_range(stock, addr, size);
    return OPAL_SUCCESS;
}

static bool cache_evict(mca_rcache_base_module_t *module)
{
    return pinpool_evict(pool_of(module)) == 0 || evict_gpu_memory(module);
}

static void free_transport(struct pp_ompi_transport *transport)
{
    pthread_mutex_destroy(&transport->callback_lock);
    OBJ_DESTRUCT(&transport->module.lock);
    free(transport);
}

/* The transport's device goes next, so what the program still holds must go now. */
static void cache_finalize(mca_rcache_base_module_t *module)
{
    struct pp_ompi_transport *transport = (struct pp_ompi_transport *)module;
    mca_rcache_base_module_t *stock = transport->gpu_cache;

    transport->gpu_cache = NULL;
    if (stock)
        stock->rcache_finalize(stock);
    pp_ompi_progress_remove(transport);
    pp_ompi_transports_remove(transport->pool);
    if (pinpool_close_force(transport->pool) != 0)
        pp_ompi_say("%s", pinpool_last_error());
    free_transport(transport);
}

static mca_rcache_base_module_t *create_pool_cache(mca_rcache_base_resources_t *resources)
{
    struct pp_ompi_transport *transport = malloc(sizeof *transport);

    if (!transport)
        return NULL;
    *transport = (struct pp_ompi_transport){
        .module =
            {
                .rcache_component = &alias,
                .rcache_register = cache_register,
                .rcache_deregister = cache_deregister,
                .rcache_find = cache_find,
                .rcache_invalidate_range = cache_invalidate_range,
                .rcache_finalize = cache_finalize,
                .rcache_evict = cache_evict,
            },
        .resources = *resources,
        .callback_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    OBJ_CONSTRUCT(&transport->module.lock, opal_mutex_t);
    if (pp_ompi_transport_open(transport) != 0) {
        /* Without any cache, some transports abort the job and others drop out in silence. */
        free_transport(transport);
        return pp_ompi_stock_cache_create(resources);
    }
    if (pp_ompi_has_gpu()) {
        mca_rcache_base_resources_t guarded = pp_ompi_transport_resources(transport);
        transport->gpu_cache = pp_ompi_stock_cache_create(&guarded);
    }
    transport->resources.cache_name = NULL; /* the caller is about to free it */
    pp_ompi_transports_add(transport);
    return &transport->module;
}

/* mtl ofi asks for a cache for GPU buffers alone. */
static mca_rcache_base_module_t *create_cache(mca_rcache_base_resources_t *resources)
{
    return strcmp(resources->cache_name, "mtl-ofi") == 0 ? pp_ompi_stock_cache_create(resources)
                                                         : create_pool_cache(resources);
}

/*
 * Most transports ask for the cache named "grdma" and get the first component of that name, so ours
 * goes at the head of the list. Its type must not be "rcache": closing it would then unload the
 * stock component's file while that is still in use.
 */
static mca_rcache_base_component_t alias = {
    .rcache_version =
        {
            OPAL_MCA_BASE_VERSION_2_1_0("rcache-alias", 3, 0, 0),
            .mca_component_name = PP_OMPI_STOCK_NAME,
            MCA_BASE_MAKE_VERSION(component, PINPOOL_VERSION_MAJOR, PINPOOL_VERSION_MINOR,
                                  PINPOOL_VERSION_PATCH),
        },
    .rcache_init = create_cache,
};

/* The rcache framework opens before mpool and closes after it, and then releases the item. */
int pp_ompi_rcache_install(void)
{
    if (!mca_base_framework_is_open(&opal_rcache_base_framework))
        return OPAL_SUCCESS; /* a tool that only looks at the components */

    mca_base_component_list_item_t *item = OBJ_NEW(mca_base_component_list_item_t);
    if (!item)
        return OPAL_ERR_OUT_OF_RESOURCE;
    item->cli_component = &alias.rcache_version;
    opal_list_prepend(&opal_rcache_base_framework.framework_components, &item->super);
    return OPAL_SUCCESS;
}

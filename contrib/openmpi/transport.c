/* SPDX-License-Identifier: BSD-3-Clause */
/* A transport's registration callbacks as a pinpool device, whose handle is Open MPI's struct. */
#include "contrib/openmpi/plugin.h"

#include <errno.h>
#include <opal/runtime/opal_params.h>
#include <string.h>

static _Thread_local bool is_in_a_callback;

bool pp_ompi_is_in_a_callback(void)
{
    return is_in_a_callback;
}

/* A library thread deregisters too, but the transport of a single-threaded job does not expect
   its callbacks to overlap: openib, for one, keeps an unguarded account in them. */
static bool begin_callback(struct pp_ompi_transport *transport)
{
    return !opal_using_threads() && pthread_mutex_lock(&transport->callback_lock) == 0;
}

static void end_callback(struct pp_ompi_transport *transport, bool locked)
{
    if (locked)
        pthread_mutex_unlock(&transport->callback_lock);
}

/* Transports call every failure "out of resource", but errno often still says what the kernel did.
   Where it does not, the pool examines the address before it evicts anything. */
static int errno_for(int result, int cause)
{
    if (result == OPAL_SUCCESS)
        return 0;
    if (result != OPAL_ERR_OUT_OF_RESOURCE && result != OPAL_ERR_TEMP_OUT_OF_RESOURCE)
        return -EIO;
    return cause == EAGAIN || cause == EFAULT ? -cause : -ENOMEM;
}

static int call_register(void *context, void *base, size_t length,
                         mca_rcache_base_registration_t *reg)
{
    struct pp_ompi_transport *transport = context;
    bool locked = begin_callback(transport);

    errno = 0;
    is_in_a_callback = true;
    int result =
        transport->resources.register_mem(transport->resources.reg_data, base, length, reg);
    is_in_a_callback = false;
    end_callback(transport, locked);
    return result;
}

static int call_deregister(void *context, mca_rcache_base_registration_t *reg)
{
    struct pp_ompi_transport *transport = context;
    bool locked = begin_callback(transport);
    int result = transport->resources.deregister_mem(transport->resources.reg_data, reg);

    end_callback(transport, locked);
    return result;
}

mca_rcache_base_resources_t pp_ompi_transport_resources(struct pp_ompi_transport *transport)
{
    mca_rcache_base_resources_t resources = transport->resources;

    resources.reg_data = transport;
    resources.register_mem = call_register;
    resources.deregister_mem = call_deregister;
    return resources;
}

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    struct pp_ompi_transport *transport = context;
    mca_rcache_base_registration_t *reg = handle;

    reg->rcache = &transport->module;
    reg->base = base;
    reg->bound = reg->base + length - 1;
    reg->flags = flags >> PP_OMPI_FLAGS_SHIFT;
    reg->access_flags = (int32_t)pp_ompi_convert_rights(flags);
    reg->ref_count = 1; /* the pool keeps the real count */

    int result = call_register(transport, base, length, reg);
    return errno_for(result, errno);
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    mca_rcache_base_registration_t *reg = handle;
    (void)base;
    (void)length;

    reg->ref_count = 0;
    return call_deregister(context, reg) == OPAL_SUCCESS ? 0 : -EIO;
}

/* Open MPI settles both modes just before it asks for a cache, and hooks libc only if one is on.
   An opal_leave_pinned that is still "auto" means that it could not. */
static bool releases_are_reported(void)
{
    return opal_leave_pinned == 1 || opal_leave_pinned_pipeline;
}

/* Unless MPI is threaded, btl ofi may open its domain with FI_THREAD_DOMAIN. No call on the domain
   may then overlap another, and most of them do not pass through us. */
static bool takes_only_callers_thread(const char *cache_name)
{
    return strncmp(cache_name, "ofi.", strlen("ofi.")) == 0 && !opal_using_threads();
}

int pp_ompi_transport_open(struct pp_ompi_transport *transport)
{
    char name[PP_OMPI_DEVICE_NAME_MAX];
    const char *cache_name = transport->resources.cache_name;
    bool caching = releases_are_reported(), owner = takes_only_callers_thread(cache_name);
    struct pinpool_device device = {
        .struct_size = sizeof device,
        .name = strcmp(cache_name, "ofi.(null)") == 0 ? PP_OMPI_UNNAMED_OFI : cache_name,
        .context = transport,
        .handle_size = transport->resources.sizeof_reg,
        .register_mem = register_mem,
        .deregister_mem = deregister_mem,
    };

    pp_ompi_describe_rdma_device(&device, name);
    const char *fixed[] = {owner ? "mpool_base_device_calls=owner" : "mpool_base_device_calls=any",
                           caching ? "mpi_leave_pinned=auto" : "mpi_leave_pinned=0",
                           caching ? NULL : "monitor=none", NULL};
    /* The peers are the job's own ranks, among which leave_pinned has always shared keys. */
    const char *fallbacks[] = {"mpool_base_trusted_peers=true", NULL};
    int error = pp_ompi_open_pool(&device, fixed, fallbacks, &transport->pool);

    if (!error && owner && (error = pp_ompi_progress_add(transport)))
        (void)pinpool_close(transport->pool);
    return error;
}

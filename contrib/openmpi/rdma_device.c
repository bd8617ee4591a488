/* SPDX-License-Identifier: BSD-3-Clause */
/* Which RDMA device a transport means. Open MPI tells a cache nothing of it but a name. */
#include "contrib/openmpi/plugin.h"

#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* openib writes the node GUID as a decimal number, without minding its byte order. */
static bool named_by_guid(const char *cache_name, struct ibv_device *device)
{
    char name[32];

    snprintf(name, sizeof name, "verbs.%" PRIu64, (uint64_t)ibv_get_device_guid(device));
    return strcmp(cache_name, name) == 0;
}

/* As in "uct.mlx5_0", "uct.ib/mlx5_0" or "ofi.efa_0-rdm". */
static bool named_by_word(const char *cache_name, struct ibv_device *device)
{
    const char *name = ibv_get_device_name(device);

    for (const char *at = strstr(cache_name, name); at; at = strstr(at + 1, name))
        if (at > cache_name && strchr("./", at[-1]) && strchr("-:", at[strlen(name)]))
            return true;
    return false;
}

static struct ibv_device *find_device(const char *cache_name, struct ibv_device **devices)
{
    for (struct ibv_device **each = devices; *each; each++)
        if (named_by_guid(cache_name, *each) || named_by_word(cache_name, *each))
            return *each;
    /* Some releases of the ofi transport ask before they know their device. A wrong guess can only
       make the cache smaller than it might be; no guess would leave no reserve. */
    return strcmp(cache_name, "ofi.(null)") == 0 ? devices[0] : NULL;
}

static void query_limits(struct ibv_device *found, struct pinpool_device *device)
{
    struct ibv_context *context = ibv_open_device(found);
    struct ibv_device_attr attributes;

    if (!context)
        return;
    if (ibv_query_device(context, &attributes) == 0 && attributes.max_mr > 0)
        device->max_registrations = (uint64_t)attributes.max_mr;
    ibv_close_device(context);
}

void pp_ompi_describe_rdma_device(const char *cache_name, char name[PP_OMPI_RDMA_NAME_MAX],
                                  struct pinpool_device *device)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    if (!devices)
        return;
    struct ibv_device *found = find_device(cache_name, devices);
    if (found) {
        snprintf(name, PP_OMPI_RDMA_NAME_MAX, "%s", ibv_get_device_name(found));
        device->rdma_name = name;
        device->memlock = PINPOOL_MEMLOCK_PINNED;
        query_limits(found, device);
    }
    ibv_free_device_list(devices);
}

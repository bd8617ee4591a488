/* SPDX-License-Identifier: BSD-3-Clause */
/* librdmacm opens a device for itself, and its queue pairs need a protection domain from there. */
#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/verbs.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <pinpool/verbs.h>
#include <stdlib.h>
#include <string.h>

static void drop_anchor(struct verbs_device *device)
{
    if (device->anchor)
        rdma_destroy_id(device->anchor);
    device->anchor = NULL;
}

/* name is NULL if any device will do. */
static bool anchor_at(struct verbs_device *device, const struct sockaddr *address, socklen_t length,
                      const char *name)
{
    device->address = (struct address){.length = length};
    memcpy(&device->address.storage, address, length);
    address_set_port(&device->address, 0);
    bool found = rdma_create_id(device->events, &device->anchor, NULL, RDMA_PS_TCP) == 0 &&
                 rdma_bind_addr(device->anchor, (struct sockaddr *)&device->address.storage) == 0 &&
                 device->anchor->verbs &&
                 (!name || strcmp(ibv_get_device_name(device->anchor->verbs->device), name) == 0);
    if (!found)
        drop_anchor(device);
    return found;
}

static bool anchor_in(struct verbs_device *device, const struct ifaddrs *interfaces, int family,
                      const char *name)
{
    socklen_t length = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);

    for (const struct ifaddrs *next = interfaces; next; next = next->ifa_next) {
        if (next->ifa_addr && next->ifa_addr->sa_family == family && (next->ifa_flags & IFF_UP) &&
            anchor_at(device, next->ifa_addr, length, name))
            return true;
    }
    return false;
}

/* Loopback leads to no device on RoCE, so both sides meet at an address of the pool's device. */
static int anchor_on_this_host(struct verbs_device *device, pinpool_t *pool)
{
    const char *name = ibv_get_device_name(pinpool_verbs_pd(pool)->context->device);
    struct ifaddrs *interfaces;

    if (getifaddrs(&interfaces) != 0)
        return fail_to("list the network interfaces");
    bool found = anchor_in(device, interfaces, AF_INET, name) ||
                 anchor_in(device, interfaces, AF_INET6, name);
    freeifaddrs(interfaces);
    if (found)
        return 0;
    return FAIL(-EADDRNOTAVAIL,
                "%s has no IP address, which librdmacm needs; give it one, name "
                "another device with --mca pin_verbs_device, or use --mca pin ^verbs",
                name);
}

static int anchor_for_channel(struct verbs_device *device, pinpool_t *pool, int channel_fd)
{
    struct address own = own_address(channel_fd);

    if (address_is_loopback(&own))
        return anchor_on_this_host(device, pool);
    if (anchor_at(device, (struct sockaddr *)&own.storage, own.length, NULL))
        return 0;
    return FAIL(-EADDRNOTAVAIL,
                "%s is not the address of an RDMA device; connect through one that "
                "is, or give both sides --mca pin ^verbs",
                address_format(&device->address).text);
}

int verbs_reopen(struct endpoint *endpoint, const char *const *params, int channel_fd)
{
    struct verbs_device *device = endpoint->device = calloc(1, sizeof *device);

    if (!device)
        return fail_to("allocate a device");
    device->events = rdma_create_event_channel();
    if (!device->events)
        return fail_to("start librdmacm (is the module rdma_ucm loaded?)");
    int error = anchor_for_channel(device, endpoint->pool, channel_fd);
    if (!device->anchor)
        return error;

    /* The first pool has given the warnings about parameters, and has no statistics to print. */
    mute_library(true);
    pinpool_close(endpoint->pool);
    endpoint->pool = NULL;
    device->pd = ibv_alloc_pd(device->anchor->verbs);
    error = device->pd ? check_pool(pinpool_verbs_open(device->pd, params, &endpoint->pool))
                       : fail_to("allocate a protection domain");
    mute_library(false);
    return error;
}

void verbs_close(struct endpoint *endpoint)
{
    struct verbs_device *device = endpoint->device;

    if (!device)
        return;
    if (device->pd)
        ibv_dealloc_pd(device->pd);
    drop_anchor(device);
    if (device->events)
        rdma_destroy_event_channel(device->events);
    free(device);
}

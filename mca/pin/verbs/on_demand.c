/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device says for which operations it can fault pages in. It registers a region whatever that is,
 * and any other operation breaks the connection later. The pool does not know how a region will be
 * used, so a right is offered only if every operation of a reliable connection that it allows
 * works.
 */
#include "mca/pin/verbs/on_demand.h"

#include "opal/util/pages.h"

#include <pinpool.h>

/* Even a region with no right can be the source of these. */
#define SENDING (IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE)
#define RECEIVING (IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV | IBV_ODP_SUPPORT_READ)

#define SOFT_ROCE_VENDOR 0xffffff

static bool supports(const struct ibv_device_attr_ex *device, uint32_t operations)
{
    return (device->odp_caps.per_transport_caps.rc_odp_caps & operations) == operations;
}

uint64_t pp_verbs_on_demand_rights(const struct ibv_device_attr_ex *device)
{
    uint64_t rights = PINPOOL_ON_DEMAND;

    if (!(device->odp_caps.general_caps & IBV_ODP_SUPPORT) || !supports(device, SENDING))
        return 0;
    if (supports(device, IBV_ODP_SUPPORT_READ))
        rights |= PINPOOL_REMOTE_READ;
    /* The remote rights to write bring the local one with them. */
    if (supports(device, RECEIVING))
        rights |= PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE;
    if (supports(device, RECEIVING | IBV_ODP_SUPPORT_ATOMIC))
        rights |= PINPOOL_REMOTE_ATOMIC;
    return rights;
}

/* Soft-RoCE refuses a region of 2 GiB, and in Linux 6.18 the call never returns. */
uint64_t pp_verbs_max_on_demand_length(const struct ibv_device_attr_ex *device)
{
    return device->orig_attr.vendor_id == SOFT_ROCE_VENDOR ? pp_page_floor(INT32_MAX) : 0;
}

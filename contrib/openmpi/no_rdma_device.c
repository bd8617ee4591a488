/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for rdma_device.c in a build without libibverbs: only RAM then bounds the cache. */
#include "contrib/openmpi/plugin.h"

void pp_ompi_describe_rdma_device(struct pinpool_device *device, char name[PP_OMPI_DEVICE_NAME_MAX])
{
    (void)name;
    (void)device;
}

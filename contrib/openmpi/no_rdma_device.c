/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for rdma_device.c in a build without libibverbs: only RAM then bounds the cache. */
#include "contrib/openmpi/plugin.h"

void pp_ompi_describe_rdma_device(const char *cache_name, char name[PP_OMPI_RDMA_NAME_MAX],
                                  struct pinpool_device *device)
{
    (void)cache_name;
    (void)name;
    (void)device;
}

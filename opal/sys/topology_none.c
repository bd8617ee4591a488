/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/topology.h"

uint64_t pp_topology_memory(void)
{
    return 0;
}

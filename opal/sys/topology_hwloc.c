/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/topology.h"

#include <hwloc.h>

uint64_t pp_topology_memory(void)
{
    hwloc_topology_t topology;
    uint64_t total = 0;

    if (hwloc_topology_init(&topology) != 0)
        return 0;
    (void)hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
#if HWLOC_API_VERSION >= 0x20100
    /* That component moves the calling thread onto every processor in turn. */
    (void)hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
    if (hwloc_topology_load(topology) == 0)
        total = hwloc_get_root_obj(topology)->total_memory;
    hwloc_topology_destroy(topology);
    return total;
}

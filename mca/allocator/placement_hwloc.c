/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/allocator/placement.h"

#include "opal/util/thread.h"

#include <hwloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pp_placement {
    hwloc_topology_t topology;
    hwloc_const_nodeset_t nodes; /* the topology's */
};

static bool load_with_devices(hwloc_topology_t topology)
{
#if HWLOC_API_VERSION >= 0x00020100
    /* These would move the thread from CPU to CPU, start GPU drivers or look for displays. The
       "pci" plug-in is slow and leaks, and the Linux back end finds the same devices. */
    static const char *const unwanted[] = {"x86",  "pci",  "gl",   "opencl",
                                           "cuda", "nvml", "rsmi", "levelzero"};
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      unwanted[i]);
#endif
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    return hwloc_topology_load(topology) == 0;
}

static hwloc_const_nodeset_t nodes_near(hwloc_topology_t topology, const char *rdma_name)
{
    hwloc_obj_t device = NULL;

    while ((device = hwloc_get_next_osdev(topology, device))) {
        if (device->name && strcmp(device->name, rdma_name) == 0)
            break;
    }
    if (!device)
        return NULL;
    hwloc_const_nodeset_t nodes = hwloc_get_non_io_ancestor_obj(topology, device)->nodeset;
    bool all = hwloc_bitmap_isequal(nodes, hwloc_topology_get_topology_nodeset(topology));
    return all || hwloc_bitmap_iszero(nodes) ? NULL : nodes;
}

/* As after numactl --membind or --interleave, which the user is taken to mean. */
static bool thread_has_policy(hwloc_topology_t topology)
{
    hwloc_membind_policy_t policy = HWLOC_MEMBIND_FIRSTTOUCH;
    hwloc_nodeset_t nodes = hwloc_bitmap_alloc();

    if (nodes)
        hwloc_get_membind(topology, nodes, &policy, HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
    hwloc_bitmap_free(nodes);
    return policy == HWLOC_MEMBIND_BIND || policy == HWLOC_MEMBIND_INTERLEAVE;
}

/* Spares such a machine the milliseconds of discovery, unless hwloc is to describe another. */
static bool has_one_node(void)
{
    FILE *online = getenv("HWLOC_XMLFILE") ? NULL : fopen("/sys/devices/system/node/online", "re");
    char list[16];

    if (!online)
        return false;
    bool one = fgets(list, sizeof list, online) && !strpbrk(list, ",-");
    (void)fclose(online);
    return one;
}

struct pp_placement *pp_placement_open(const char *rdma_name)
{
    if (has_one_node() || pp_thread_is_sandboxed())
        return NULL;
    struct pp_placement *placement = calloc(1, sizeof *placement);

    if (!placement || hwloc_topology_init(&placement->topology) != 0) {
        free(placement);
        return NULL;
    }
    if (load_with_devices(placement->topology) && !thread_has_policy(placement->topology))
        placement->nodes = nodes_near(placement->topology, rdma_name);
    if (placement->nodes)
        return placement;
    pp_placement_close(placement);
    return NULL;
}

void pp_placement_apply(const struct pp_placement *placement, void *base, size_t length)
{
    /* Without HWLOC_MEMBIND_STRICT, other nodes serve when these are full. */
    hwloc_set_area_membind(placement->topology, base, length, placement->nodes, HWLOC_MEMBIND_BIND,
                           HWLOC_MEMBIND_BYNODESET);
}

void pp_placement_close(struct pp_placement *placement)
{
    if (placement)
        hwloc_topology_destroy(placement->topology);
    free(placement);
}

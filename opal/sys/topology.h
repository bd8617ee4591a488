/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_OPAL_SYS_TOPOLOGY_H
#define PP_OPAL_SYS_TOPOLOGY_H

#include <stdint.h>

/* The memory of the NUMA nodes that the caller may use, or 0 if hwloc is absent or cannot tell. */
uint64_t pp_topology_memory(void);

#endif

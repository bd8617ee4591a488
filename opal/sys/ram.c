/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/ram.h"

#include "opal/sys/topology.h"
#include "opal/util/parse/span.h"

#include <errno.h>
#include <stdlib.h>

static bool hwloc_is_redirected(void)
{
    return secure_getenv("HWLOC_XMLFILE") || secure_getenv("HWLOC_SYNTHETIC") ||
           secure_getenv("HWLOC_FSROOT");
}

static bool is_kept_from_a_numa_node(struct pp_process process)
{
    struct pp_file nodes, status;
    struct pp_span allowed;
    bool kept = false;

    if (pp_root_read(process.root, &nodes, "/sys/devices/system/node/has_memory") != 0)
        return false;
    struct pp_span all = pp_span_trim(pp_span_of(nodes.text));
    if (!pp_span_is(all, "0") && pp_process_read(process, "status", &status) == 0) {
        kept = pp_span_field(pp_span_of(status.text), "Mems_allowed_list:", &allowed) &&
               !pp_span_equal(allowed, all);
        free(status.text);
    }
    free(nodes.text);
    return kept;
}

static void kernel_total(const struct pp_root *root, struct pp_fact *bytes)
{
    struct pp_file meminfo;
    uint64_t total = 0;
    int error = pp_root_read(root, &meminfo, "/proc/meminfo");

    if (!error) {
        if (!pp_span_kib_field(pp_span_of(meminfo.text), "MemTotal:", &total) || !total)
            error = -EBADMSG;
        free(meminfo.text);
    }
    if (error)
        pp_fact_unknown(bytes, "/proc/meminfo: %s", pp_root_error(error));
    else
        pp_fact_set(bytes, total, "MemTotal in /proc/meminfo");
}

/* hwloc adds up the NUMA nodes that the caller may use. Its smallest discovery costs several times
   the rest of opening a pool, so it is asked only where that sum is not the kernel's total. */
void pp_ram(struct pp_process process, struct pp_fact *bytes)
{
    uint64_t total = 0;

    if (pp_process_is_caller(process) &&
        (hwloc_is_redirected() || is_kept_from_a_numa_node(process)))
        total = pp_topology_memory();
    if (total)
        pp_fact_set(bytes, total, "hwloc: the NUMA nodes that this process may use");
    else
        kernel_total(process.root, bytes);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The driver's interface does not tell the size of BAR1, but the kernel lists each PCI device's
 * regions. NVIDIA's "BAR1" is region 1 on some GPUs and region 2 on others, and always the largest.
 */
#include "mca/kind/cuda/bar1.h"

#include "opal/util/compiler.h"

#include <ctype.h>
#include <stdlib.h>

/* The file goes on with the ROM, and the regions of virtual functions. */
#define OWN_REGIONS 6

/* A line has the first address, the last address and flags. An unused region has zeros. */
static uint64_t largest_region(char *text)
{
    uint64_t largest = 0;

    for (int region = 0; region < OWN_REGIONS; region++) {
        uint64_t first = strtoull(text, &text, 16);
        uint64_t last = strtoull(text, &text, 16);
        uint64_t flags = strtoull(text, &text, 16);
        if (flags && last > first)
            largest = PP_MAX(largest, last - first + 1);
    }
    return largest;
}

uint64_t pp_cuda_bar1_size(const struct pp_root *root, const char *bus_id)
{
    char name[32] = "";
    struct pp_file file;

    for (size_t i = 0; bus_id[i] && i < sizeof name - 1; i++)
        name[i] = (char)tolower((unsigned char)bus_id[i]);
    if (pp_root_read(root, &file, "/sys/bus/pci/devices/%s/resource", name) != 0)
        return 0;
    uint64_t size = largest_region(file.text);
    free(file.text);
    return size;
}

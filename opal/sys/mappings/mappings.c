/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/mappings/methods.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/descriptor.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

/* The kernel's struct procmap_query, which the headers that we build with may lack. */
struct query {
    uint64_t size, flags, address;
    uint64_t start, end, rights, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
};
#define QUERY_IOCTL _IOWR('f', 17, struct query)
enum { MAY_WRITE = 2, MAY_EXECUTE = 4, IS_SHARED = 8 };

bool pp_query_find(int fd, uintptr_t page, struct pp_mapping *mapping)
{
    char file[64] = ""; /* every name that matters fits */
    struct query query = {
        .size = sizeof query, .address = page, .name_size = sizeof file, .name = (uintptr_t)file};
    long result = PP_RAW(ioctl, fd, QUERY_IOCTL, &query);

    if (result == -ENAMETOOLONG || result == -E2BIG) {
        query.name = query.name_size = 0;
        result = PP_RAW(ioctl, fd, QUERY_IOCTL, &query);
    }
    if (result != 0)
        return false;
    *mapping = (struct pp_mapping){
        .start = query.start,
        .end = query.end,
        .writable = query.rights & MAY_WRITE,
        .executable = query.rights & MAY_EXECUTE,
        .shared = query.rights & IS_SHARED,
        .device = (uint64_t)query.major << 32 | query.minor,
        .is_only_memory = pp_file_is_only_memory(file),
        .inode = query.inode,
        .offset = query.offset,
    };
    bool has_file = query.inode || query.major || query.minor;
    mapping->backing = pp_mapping_classify(mapping, mapping->shared, has_file ? file : NULL);
    return true;
}

int pp_mappings_open(struct pp_mappings *mappings)
{
    struct pp_mapping own;
    int fd = pp_fd_keep(open(PP_MAPS_PATH, O_RDONLY | O_CLOEXEC));

    if (fd < 0)
        return pp_fail(fd, "cannot tell private memory from shared: %s: %s", PP_MAPS_PATH,
                       strerror(-fd));
    pp_identify_program();
    if (pp_query_find(fd, pp_page_floor((uintptr_t)&own), &own)) {
        *mappings = (struct pp_mappings){PP_MAPPINGS_QUERY, fd};
        return 0;
    }
    pp_fd_close(fd);
    *mappings = (struct pp_mappings){pp_probe_works() ? PP_MAPPINGS_PROBE : PP_MAPPINGS_READ, -1};
    return 0;
}

void pp_mappings_close(struct pp_mappings *mappings)
{
    pp_fd_close(mappings->fd);
    mappings->fd = -1;
}

bool pp_mapping_at(const struct pp_mappings *mappings, uintptr_t page, struct pp_mapping *mapping)
{
    /* If the program has closed our descriptor, the maps file is opened anew for each look-up. */
    if (mappings->method == PP_MAPPINGS_QUERY && pp_fd_is_ours(mappings->fd))
        return pp_query_find(mappings->fd, page, mapping);
    if (mappings->method == PP_MAPPINGS_PROBE && pp_probe_find(page, mapping))
        return true;
    return pp_mapping_read(page, mapping);
}

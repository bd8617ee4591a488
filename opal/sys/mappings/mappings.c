/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/mappings/methods.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/descriptor.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/shm.h>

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

static _Atomic int kept_fd = -1;
static atomic_bool has_found_a_segment;

static void reset_in_child(void)
{
    kept_fd = -1;
}

int pp_kept_maps_fd(void)
{
    return pp_fd_checked(kept_fd);
}

int pp_mappings_open(enum pp_mappings_method *method)
{
    struct pp_mapping own;
    int fd = pp_fd_keep(open(PP_MAPS_PATH, O_RDONLY | O_CLOEXEC));

    if (fd < 0)
        return pp_fail(fd, "cannot tell private memory from shared: %s: %s", PP_MAPS_PATH,
                       strerror(-fd));
    pp_fork_on_child(reset_in_child);
    pp_fd_close(atomic_exchange(&kept_fd, fd));
    pp_identify_program();
    if (pp_query_find(fd, pp_page_floor((uintptr_t)&own), &own))
        *method = PP_MAPPINGS_QUERY;
    else
        *method = pp_probe_works() ? PP_MAPPINGS_PROBE : PP_MAPPINGS_READ;
    return 0;
}

void pp_mappings_close(void)
{
    pp_fd_close(atomic_exchange(&kept_fd, -1));
}

static bool find(enum pp_mappings_method method, uintptr_t page, struct pp_mapping *mapping)
{
    int fd = method == PP_MAPPINGS_QUERY ? pp_kept_maps_fd() : -1;

    if (fd >= 0)
        return pp_query_find(fd, page, mapping);
    return (method == PP_MAPPINGS_PROBE && pp_probe_find(page, mapping)) ||
           pp_mapping_read(page, mapping);
}

bool pp_mapping_at(enum pp_mappings_method method, uintptr_t page, struct pp_mapping *mapping)
{
    if (!find(method, page, mapping))
        return false;
    if (mapping->backing == PP_BACKING_SYSV)
        has_found_a_segment = true;
    return true;
}

bool pp_mapping_describe(uintptr_t page, struct pp_mapping *mapping)
{
    return pp_query_find(pp_kept_maps_fd(), page, mapping) || pp_mapping_read(page, mapping);
}

bool pp_range_is_anonymous(uintptr_t start, uintptr_t end)
{
    struct pp_mapping mapping;

    return pp_query_find(pp_kept_maps_fd(), start, &mapping) && mapping.end >= end &&
           mapping.backing == PP_BACKING_PRIVATE;
}

bool pp_mappings_have_shown_a_segment(void)
{
    return has_found_a_segment;
}

bool pp_segment_is_in_one_piece(uintptr_t start, struct pp_mapping *mapping)
{
    struct shmid_ds segment = {0};

    return pp_query_find(pp_kept_maps_fd(), start, mapping) &&
           mapping->backing == PP_BACKING_SYSV &&
           PP_RAW(shmctl, mapping->inode, IPC_STAT, &segment) == 0 && mapping->start == start &&
           mapping->end - start >= segment.shm_segsz;
}

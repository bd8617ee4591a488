/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading /proc without stdio or the heap, since hooks do it. */
#include "opal/sys/lines.h"
#include "opal/sys/mappings/methods.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/parse/span.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#define DEFAULT_MAX_MAP_COUNT 65530

static int read_file(const char *path, char *line, size_t size,
                     bool (*take)(const char *line, void *context), void *context)
{
    int fd = (int)PP_RAW(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fd;
    int error = pp_read_lines(fd, line, size, take, context);
    PP_RAW(close, fd);
    return error;
}

struct visitor {
    bool (*visit)(const struct pp_mapping *mapping, void *context);
    void *context;
};

static const char *next_field(const char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* START-END RIGHTS OFFSET DEVICE INODE NAME */
static bool take_mapping(const char *line, void *context)
{
    const struct visitor *visitor = context;
    const char *rights = next_field(line);
    const char *offset = next_field(rights);
    const char *device = next_field(offset);
    const char *inode = next_field(device);
    const char *name = next_field(inode);
    struct pp_mapping mapping;

    if (offset - rights < 4)
        return true;
    mapping.start = pp_leading_number(line, 16);
    mapping.end = pp_leading_number(line + strcspn(line, "-") + 1, 16);
    mapping.offset = pp_leading_number(offset, 16);
    mapping.device = pp_leading_number(device, 16) << 32 |
                     pp_leading_number(device + strcspn(device, ": ") + 1, 16);
    mapping.inode = pp_leading_number(inode, 10);
    mapping.shared = rights[3] == 's';
    mapping.is_only_memory = pp_file_is_only_memory(name);
    mapping.writable = rights[1] == 'w';
    mapping.executable = rights[2] == 'x';
    mapping.name = name;
    bool has_file = strncmp(device, "00:00 0", strlen("00:00 0")) != 0;
    mapping.backing = pp_mapping_classify(&mapping, mapping.shared, has_file ? name : NULL);
    return visitor->visit(&mapping, visitor->context);
}

int pp_mappings_each_named(char *line, size_t size,
                           bool (*visit)(const struct pp_mapping *mapping, void *context),
                           void *context)
{
    /* Two readers of one descriptor could get torn lines. */
    static atomic_bool is_being_read;
    struct visitor visitor = {visit, context};
    int error = -EBADF;

    if (!atomic_exchange(&is_being_read, true)) {
        error = pp_read_lines(pp_kept_maps_fd(), line, size, take_mapping, &visitor);
        is_being_read = false;
    }
    /* ESRCH: the thread that opened it has ended. */
    if (error == -EBADF || error == -ESRCH)
        error = read_file(PP_MAPS_PATH, line, size, take_mapping, &visitor);
    return error;
}

int pp_mappings_each(bool (*visit)(const struct pp_mapping *mapping, void *context), void *context)
{
    char line[160];

    return pp_mappings_each_named(line, sizeof line, visit, context);
}

struct search {
    uintptr_t page;
    struct pp_mapping last;
};

static bool is_before_page(const struct pp_mapping *mapping, void *context)
{
    struct search *search = context;

    search->last = *mapping;
    return mapping->end <= search->page;
}

bool pp_mapping_read(uintptr_t page, struct pp_mapping *mapping)
{
    struct search search = {.page = page};

    pp_mappings_each(is_before_page, &search);
    *mapping = search.last;
    return mapping->start <= page && page < mapping->end;
}

static bool take_number(const char *line, void *number)
{
    *(uint64_t *)number = pp_leading_number(line, 10);
    return false;
}

static uint64_t read_number(const char *path, uint64_t otherwise)
{
    char line[32];

    read_file(path, line, sizeof line, take_number, &otherwise);
    return otherwise;
}

bool pp_overcommit_is_strict(void)
{
    return read_number("/proc/sys/vm/overcommit_memory", 0) == 2;
}

uint64_t pp_mappings_limit(void)
{
    static _Atomic uint64_t limit;

    if (!limit)
        limit = read_number("/proc/sys/vm/max_map_count", DEFAULT_MAX_MAP_COUNT);
    return limit;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/support/footprint/footprint.h"

#include "opal/util/compiler.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_SECONDS 10

static const struct figure {
    const char *name;
    size_t offset;
    bool has_slack;
} figures[] = {
    {"resident", offsetof(struct footprint, resident_bytes), true},
    {"virtual", offsetof(struct footprint, virtual_bytes), true},
    {"pinned", offsetof(struct footprint, pinned_bytes), false},
    {"locked", offsetof(struct footprint, locked_bytes), false},
    {"mappings", offsetof(struct footprint, mappings), false},
    {"descriptors", offsetof(struct footprint, descriptors), false},
    {"threads", offsetof(struct footprint, threads), false},
    {"shared_files", offsetof(struct footprint, shared_files), false},
    {"shared_file_bytes", offsetof(struct footprint, shared_file_bytes), false},
};

/* A figure that cannot be read must not pass for one that is flat. */
static void require(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "cannot measure the footprint: %s\n", what);
    abort();
}

static int open_or_abort(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    require(fd >= 0, path);
    return fd;
}

static uint64_t status_field(const char *status, const char *name)
{
    const char *line = strstr(status, name);

    require(line, name);
    return strtoull(line + strlen(name), NULL, 10);
}

static void read_status(struct footprint *footprint)
{
    char status[8192] = "";
    int fd = open_or_abort("/proc/self/status");

    require(read(fd, status, sizeof status - 1) > 0, "/proc/self/status");
    close(fd);
    footprint->resident_bytes =
        (status_field(status, "\nRssAnon:") + status_field(status, "\nRssShmem:")) * 1024;
    footprint->virtual_bytes = status_field(status, "\nVmSize:") * 1024;
    footprint->pinned_bytes = status_field(status, "\nVmPin:") * 1024;
    footprint->locked_bytes = status_field(status, "\nVmLck:") * 1024;
    footprint->threads = status_field(status, "\nThreads:");
}

static uint64_t count_mappings(void)
{
    char text[4096];
    uint64_t lines = 0;
    int fd = open_or_abort("/proc/self/maps");

    for (ssize_t length; (length = read(fd, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < length; i++)
            lines += text[i] == '\n';
    }
    close(fd);
    return lines;
}

/* Counts this user's entries whose names contain part, and adds up their sizes. */
static uint64_t count_entries(const char *path, const char *part, uint64_t *bytes)
{
    _Alignas(struct dirent64) char entries[4096];
    uint64_t count = 0;
    int fd = open_or_abort(path);

    for (ssize_t length; (length = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < length; at += entry->d_reclen) {
            struct stat file;
            entry = (const struct dirent64 *)(entries + at);
            if (entry->d_name[0] == '.' || !strstr(entry->d_name, part) ||
                fstatat(fd, entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
                file.st_uid != geteuid())
                continue;
            count++;
            *bytes += (uint64_t)file.st_size;
        }
    }
    close(fd);
    return count;
}

struct footprint footprint_take(const char *shared_file_name)
{
    struct footprint footprint = {.mappings = count_mappings()};
    uint64_t unused = 0;

    read_status(&footprint);
    footprint.descriptors = count_entries("/proc/self/fd", "", &unused);
    require(footprint.descriptors > 0, "/proc/self/fd is another user's");
    footprint.descriptors--; /* the one that was reading them */
    if (shared_file_name)
        footprint.shared_files =
            count_entries("/dev/shm", shared_file_name, &footprint.shared_file_bytes);
    return footprint;
}

static uint64_t value_of(const struct footprint *footprint, const struct figure *figure)
{
    return *(const uint64_t *)((const char *)footprint + figure->offset);
}

static bool compare(const struct footprint *before, const struct footprint *after, uint64_t slack,
                    bool report)
{
    bool flat = true;

    for (size_t i = 0; i < PP_COUNT_OF(figures); i++) {
        uint64_t was = value_of(before, &figures[i]);
        uint64_t is = value_of(after, &figures[i]);
        if (is <= was + (figures[i].has_slack ? slack : 0))
            continue;
        flat = false;
        if (report)
            printf("# %s grew from %" PRIu64 " to %" PRIu64 "\n", figures[i].name, was, is);
    }
    return flat;
}

bool footprint_is_flat(const struct footprint *before, const char *shared_file_name, uint64_t slack)
{
    for (time_t start = time(NULL);;) {
        struct footprint after = footprint_take(shared_file_name);
        bool last = time(NULL) - start > PATIENCE_SECONDS;
        bool flat = compare(before, &after, slack, last);
        if (flat || last)
            return flat;
        usleep(1000);
    }
}

void footprint_print(const char *label, const struct footprint *footprint)
{
    printf("# %s:", label);
    for (size_t i = 0; i < PP_COUNT_OF(figures); i++)
        printf(" %s=%" PRIu64, figures[i].name, value_of(footprint, &figures[i]));
    printf("\n");
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* What else uses up a process's room: its own mappings, and its user's other processes. */
#include "contrib/tools/doctor/ceilings.h"

#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/output.h"
#include "contrib/tools/doctor/processes.h"
#include "contrib/tools/doctor/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RING_NAME "[io_uring]"
#define MAX_MAPS_BYTES ((size_t)256 << 20)

struct maps {
    uint64_t count;
    bool has_ring;
};

/* The file can be far larger than any other, so it is not read whole. */
static int scan_maps(int fd, struct maps *maps)
{
    enum { BLOCK = 65536, OVERLAP = sizeof RING_NAME };
    char buffer[OVERLAP + BLOCK] = "";
    ssize_t got;

    for (size_t total = 0; (got = read(fd, buffer + OVERLAP, BLOCK)) > 0; total += (size_t)got) {
        if (total > MAX_MAPS_BYTES)
            return -EOVERFLOW;
        for (ssize_t i = 0; i < got; i++)
            maps->count += buffer[OVERLAP + i] == '\n';
        maps->has_ring |=
            memmem(buffer, OVERLAP + (size_t)got, RING_NAME, strlen(RING_NAME)) != NULL;
        memmove(buffer, buffer + got, OVERLAP);
    }
    return got < 0 ? -errno : 0;
}

/* A recording gets as many lines, without their addresses and file names. */
static void record_maps(struct exam *exam, const char *path, const struct maps *maps)
{
    char *text = exam_allocate(exam, maps->count + sizeof RING_NAME);

    memset(stpcpy(text, maps->has_ring ? RING_NAME : ""), '\n', maps->count);
    record_file(exam->recorder, path, pp_span_of(text), NULL);
}

static struct maps read_maps(struct exam *exam)
{
    pid_t pid = exam->chain[0].process.pid;
    const char *path = pid ? exam_text(exam, "/proc/%d/maps", (int)pid) : "/proc/self/maps";
    int fd = pp_root_open_file(&exam->quiet, path);
    struct maps maps = {0};
    int error = fd < 0 ? fd : scan_maps(fd, &maps);

    if (fd >= 0)
        close(fd);
    if (error && error != -ENOENT)
        exam_gap(exam, "%s: %s", path, pp_root_error(error));
    if (!error && exam->recorder)
        record_maps(exam, path, &maps);
    return maps;
}

static void examine_map_count(struct exam *exam, uint64_t count)
{
    uint64_t limit;

    if (!count || pp_root_read_number(&exam->root, &limit, "/proc/sys/vm/max_map_count") != 0 ||
        !pp_is_nearly_full(count, limit))
        return;
    exam_problem(exam, "max_map_count",
                 "The process has %" PRIu64 " memory mappings, and vm.max_map_count allows %" PRIu64
                 ". "
                 "Locking part of a mapping splits it, as does registering after ibv_fork_init().",
                 count, limit);
    exam_advise(exam, NEEDS_ADMINISTRATOR, "Raise it now, and for later boots:");
    exam_command(exam,
                 "echo vm.max_map_count=%" PRIu64 " | sudo tee /etc/sysctl.d/90-max-map-count.conf",
                 PP_MIN(PP_MAX(limit * 4, 1048576), INT32_MAX));
    exam_command(exam, "sudo sysctl --system");
}

struct others {
    uint64_t bytes;
    unsigned count;
    uint64_t largest_bytes;
    pid_t largest;
};

static bool add_other(struct exam *exam, pid_t pid, void *context)
{
    struct others *others = context;
    struct pp_process_status status;

    if (pid == exam->chain[0].pid ||
        pp_process_status((struct pp_process){&exam->quiet, pid}, &status) != 0 ||
        status.uid != exam->status.uid || !status.pinned_bytes)
        return true;
    if (exam->recorder)
        (void)pp_process_status((struct pp_process){&exam->root, pid}, &status);
    others->count++;
    others->bytes += PP_MIN(status.pinned_bytes, UINT64_MAX / PP_FOLDER_MAX / 2);
    if (status.pinned_bytes > others->largest_bytes) {
        others->largest_bytes = status.pinned_bytes;
        others->largest = pid;
    }
    return true;
}

/* VmPin does not say which interface pinned. Verbs are charged to each process alone, so this is a
   problem only where they cannot be the explanation. */
static void examine_user_charge(struct exam *exam, bool has_ring)
{
    const struct member *process = exam->chain;
    struct others others = {0};
    struct member largest;

    if (!exam->has_status || !process->has_limit || process->limit.soft == UINT64_MAX ||
        exam->ignores_memlock)
        return;
    each_process(exam, add_other, &others);
    if (!others.count ||
        !pp_is_nearly_full(others.bytes + exam->status.pinned_bytes, process->limit.soft))
        return;
    read_member(exam, &exam->root, others.largest, &largest);
    (has_ring || !exam->device_count ? exam_problem : exam_note)(
        exam, "io_uring_user",
        "Under io_uring, the limit of %s is for all of a user's processes together, and %u other%s "
        "pinned %s; %s has the most, %s.",
        PP_SIZE(process->limit.soft), others.count, others.count == 1 ? " has" : "s have",
        PP_SIZE(others.bytes), exam_who(exam, &largest), PP_SIZE(others.largest_bytes));
    exam_advise(exam, 0,
                "If they use io_uring, end some of them, run this one as another user, or raise "
                "the limit.");
}

void examine_neighbours(struct exam *exam)
{
    struct maps maps = read_maps(exam);

    examine_map_count(exam, maps.count);
    examine_user_charge(exam, maps.has_ring);
}

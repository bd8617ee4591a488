/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/budget/gauge.h"

#include "mca/budget/amount.h"
#include "opal/sys/lines.h"
#include "opal/util/descriptor.h"

#include <fcntl.h>

/* How soon the reserve is free again after a connection has used it. */
#define INTERVAL_AT_THE_RESERVE_MS 20
/* A lower bound on the step. With a tiny reserve, readings would otherwise come with almost every
   miss. */
#define MOST_STEPS_TO_THE_CEILING 64

static const struct pp_process self = {&pp_live_root, 0};

static struct pp_reading read_status(enum pp_gauge_kind kind, uint64_t ceiling)
{
    struct pp_process_status status;

    if (pp_process_status(self, &status) != 0)
        return (struct pp_reading){.valid = false};
    return (struct pp_reading){true, ceiling,
                               kind == PP_GAUGE_VM_LCK ? status.locked_bytes : status.pinned_bytes};
}

/* Of the groups from ours to the top, the one with the least room left. */
static struct pp_reading read_cgroup(const char *rdma_name)
{
    struct pp_cgroup_limit group;

    pp_cgroup_rdma(self, rdma_name, PP_CGROUP_FULLEST, &group);
    bool valid = group.limit.known && (group.use_is_known || group.limit.value == UINT64_MAX);
    return (struct pp_reading){valid, group.limit.value, group.used};
}

static struct pp_reading read_anew(const struct pp_gauge_source *source)
{
    struct pp_rlimit limit;

    if (source->kind == PP_GAUGE_CGROUP)
        return read_cgroup(source->rdma_name);
    if (pp_process_memlock(self, &limit) != 0)
        return (struct pp_reading){.valid = false};
    if (limit.soft == UINT64_MAX || pp_process_ignores_memlock(self))
        return (struct pp_reading){true, UINT64_MAX, 0};
    return read_status(source->kind, limit.soft);
}

struct pp_reading pp_gauge_read(struct pp_gauge *gauge)
{
    struct pp_reading reading = read_anew(&gauge->source);
    struct pp_gauge_files *files = &gauge->files;

    if (!reading.valid || reading.ceiling == UINT64_MAX || files->count)
        return reading;
    if (gauge->source.kind == PP_GAUGE_CGROUP) {
        files->count = pp_cgroup_open_rdma(gauge->source.rdma_name, files->fds);
    } else {
        files->fds[0] = pp_fd_keep(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
        files->count = files->fds[0] >= 0;
    }
    return reading;
}

struct status_search {
    const char *key;
    struct pp_reading reading;
};

static bool look_for_count(const char *line, void *context)
{
    struct status_search *search = context;

    search->reading.valid =
        pp_span_kib_field(pp_span_of(line), search->key, &search->reading.count);
    return !search->reading.valid;
}

struct pp_reading pp_gauge_read_again(struct pp_gauge *gauge)
{
    const struct pp_gauge_files *files = &gauge->files;
    struct status_search search = {gauge->source.kind == PP_GAUGE_VM_LCK ? "VmLck:" : "VmPin:",
                                   {0}};
    struct pp_reading *reading = &search.reading;
    struct pp_rlimit limit;
    char line[64];

    if (files->count && gauge->source.kind == PP_GAUGE_CGROUP) {
        reading->valid = pp_cgroup_read_rdma(files->fds, files->count, gauge->source.rdma_name,
                                             &reading->ceiling, &reading->count);
    } else if (files->count && pp_process_memlock(self, &limit) == 0) {
        reading->ceiling = limit.soft;
        pp_read_lines(pp_fd_checked(files->fds[0]), line, sizeof line, look_for_count, &search);
    }
    return reading->valid ? *reading : pp_gauge_read(gauge);
}

void pp_gauge_close(struct pp_gauge_files *files)
{
    while (files->count)
        pp_fd_close(files->fds[--files->count]);
}

static unsigned interval_for(struct pp_reading reading, uint64_t reserve)
{
    if (!reserve || reading.count <= reading.ceiling / 2)
        return 0;
    return pp_excess(reading.ceiling, reading.count) <= 2 * reserve ? INTERVAL_AT_THE_RESERVE_MS
                                                                    : PP_GAUGE_SLOW_INTERVAL_MS;
}

void pp_gauge_update(struct pp_gauge *gauge, struct pp_reading reading, uint64_t ours_at_least,
                     uint64_t ours_at_most, uint64_t reserve_millionths)
{
    if (!reading.valid) { /* the last level stands */
        gauge->next_reading = ours_at_most + gauge->step;
        return;
    }
    gauge->has_ceiling = reading.ceiling != UINT64_MAX;
    gauge->interval_ms = 0;
    if (!gauge->has_ceiling)
        return;
    uint64_t reserve = pp_millionths_of(reading.ceiling, reserve_millionths);
    uint64_t step = PP_MAX(reserve / 2, reading.ceiling / MOST_STEPS_TO_THE_CEILING);

    gauge->ceiling = reading.ceiling;
    gauge->outside = PP_MAX(gauge->outside, pp_excess(reading.count, ours_at_most));
    gauge->outside = PP_MIN(gauge->outside, pp_excess(reading.count, ours_at_least));
    gauge->level = pp_excess(reading.ceiling - reserve, gauge->outside);
    gauge->step = PP_MAX(step / gauge->source.sharers, 1);
    /* At least two steps: a cache that is smaller than its part of the reserve never reads. */
    gauge->next_reading = PP_MAX(ours_at_most, gauge->step) + gauge->step;
    gauge->interval_ms = interval_for(reading, reserve);
}

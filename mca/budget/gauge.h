/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A gauge follows one count that the kernel keeps: VmPin or VmLck against RLIMIT_MEMLOCK, or a
 * cgroup's rdma.current against rdma.max.
 *
 * Queues, other libraries' pins and other processes draw on those ceilings too, and only the kernel
 * sees them. What it counts beyond our own registrations is held "outside". The cache may then keep
 *
 *     level = ceiling - reserve - outside
 *
 * A reading takes several system calls, so there are few. One is due whenever our use has grown by
 * half of our part of the reserve: processes that fill their caches at the same time therefore
 * cannot use up the reserve unnoticed. A timer takes more; see pp_account_reading_interval().
 */
#ifndef PP_MCA_BUDGET_GAUGE_H
#define PP_MCA_BUDGET_GAUGE_H

#include "opal/sys/cgroup.h"

#define PP_GAUGE_SLOW_INTERVAL_MS 200

enum pp_gauge_kind { PP_GAUGE_NONE, PP_GAUGE_VM_PIN, PP_GAUGE_VM_LCK, PP_GAUGE_CGROUP };

struct pp_gauge_source {
    enum pp_gauge_kind kind;
    char rdma_name[PP_RDMA_NAME_MAX]; /* for PP_GAUGE_CGROUP */
    uint64_t sharers;                 /* the job's processes that draw on this ceiling */
    bool had_ceiling;                 /* at the open; if not, only a refusal leads to a reading */
};

struct pp_reading {
    bool valid;
    uint64_t ceiling; /* UINT64_MAX if there is none */
    uint64_t count;
};

/* Kept open, so that a reading opens no file: the process's status, or each group's two files. */
struct pp_gauge_files {
    size_t count;
    int fds[PP_CGROUP_RDMA_FILES];
};

/* Figures are in objects for PP_GAUGE_CGROUP, and otherwise in bytes. */
struct pp_gauge {
    struct pp_gauge_source source;
    struct pp_gauge_files files;
    bool has_ceiling; /* if not, the rest means nothing */
    uint64_t ceiling;
    uint64_t outside;
    uint64_t level;
    uint64_t next_reading; /* due when our use would pass this */
    uint64_t step;         /* from one reading to the next */
    unsigned interval_ms;  /* for the timer; 0 while under half of the ceiling is in use */
};

/* No lock may be held for these two. The first looks for the ceiling anew, and keeps its files if
   the gauge has none yet. The second reads those files, and is the first if it cannot. */
struct pp_reading pp_gauge_read(struct pp_gauge *gauge);
struct pp_reading pp_gauge_read_again(struct pp_gauge *gauge);
void pp_gauge_close(struct pp_gauge_files *files);
/* Other threads pin and unpin during a reading, so our own part of the count is only known to lie
   between two figures. What is held outside is taken to have changed as little as they allow. */
void pp_gauge_update(struct pp_gauge *gauge, struct pp_reading reading, uint64_t ours_at_least,
                     uint64_t ours_at_most, uint64_t reserve_millionths);

#endif

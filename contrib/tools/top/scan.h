/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_TOOLS_TOP_SCAN_H
#define PP_CONTRIB_TOOLS_TOP_SCAN_H

#include "contrib/tools/common/machine.h"
#include "contrib/tools/top/sample.h"
#include "opal/sys/rdma.h"

#include <pthread.h>
#include <stdatomic.h>

/* One thread's part of the work. */
struct scan {
    struct sample *sample;        /* its own, until the parts are joined */
    const struct pp_names *names; /* in /proc */
    atomic_size_t *next_name;
    pthread_t thread;
    bool lists_all;
    int likely_descriptor; /* of the counters: the ranks of a job all use the same */
    char adapters[MAX_ADAPTERS][PP_RDMA_NAME_MAX]; /* by the number of uverbsN, once looked up */
};

/* Adds the process to the scan's sample, if it belongs there; all but its user's name. */
void look_at(struct scan *scan, pid_t pid);
void add_process(struct sample *sample, const struct process *process);

#endif

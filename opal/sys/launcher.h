/* SPDX-License-Identifier: BSD-3-Clause */
/* How many of the job's processes run on this node, according to whatever started them. */
#ifndef PP_OPAL_SYS_LAUNCHER_H
#define PP_OPAL_SYS_LAUNCHER_H

#include "opal/sys/process.h"

#define PP_LOCAL_SIZE_MAX 1000000
#define PP_RANK_UNKNOWN UINT64_MAX

struct pp_launch {
    struct pp_fact local_size; /* from 1 to PP_LOCAL_SIZE_MAX */
    uint64_t local_rank;       /* from the same launcher, or PP_RANK_UNKNOWN */
};

/* Asks the innermost launcher. One whose variables make no sense is passed over. */
void pp_launcher_detect(struct pp_process process, struct pp_launch *launch);

#endif

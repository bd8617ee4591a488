/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_MCA_MONITOR_BASE_STACK_H
#define PP_MCA_MONITOR_BASE_STACK_H

#include "mca/monitor/base/monitor.h"

/* Constant once started. */
struct pp_monitor_stack {
    uint32_t members;
    bool strict;
    unsigned fork_generation;
    size_t count;
    struct pp_stack_row {
        const char *name;
        uint32_t bit; /* 0 unless it is a member */
        char *reason; /* why it is not one */
    } rows[PP_MAX_COMPONENTS];
};

#endif

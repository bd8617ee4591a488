/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment that the program is handed. Each call returns 0, or a negative errno with the
   cause in pinpool_last_error(). */
#ifndef PP_CONTRIB_TOOLS_RUN_HANDOVER_H
#define PP_CONTRIB_TOOLS_RUN_HANDOVER_H

#include "contrib/tools/run/variables.h"

#include <stdbool.h>

struct pp_run_handover {
    const char *const *params; /* "name=value" strings, ending in NULL */
    const char *report;        /* the value of PP_RUN_REPORT, or NULL */
    /* Print each variable as a line for a shell, for programs that have yet to be started. */
    bool print;
};

/* Checks the parameters, and sets the variables. */
int pp_run_hand_over(const struct pp_run_handover *handover);

#endif

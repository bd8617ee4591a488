/* SPDX-License-Identifier: BSD-3-Clause */
/* --report for a Go program, which ends without libc and so cannot print it. */
#ifndef PP_CONTRIB_TOOLS_RUN_GO_H
#define PP_CONTRIB_TOOLS_RUN_GO_H

#include <stddef.h>

/* Forks, and returns 0 in the child, with the name of the file for its report. The parent passes
   signals on, prints the report, and ends as the child did. -1 with errno if it cannot. */
int pp_run_fork_reporter(const char *program, char *file, size_t size);

#endif

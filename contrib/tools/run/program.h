/* SPDX-License-Identifier: BSD-3-Clause */
/* The program that is to be run. */
#ifndef PP_CONTRIB_TOOLS_RUN_PROGRAM_H
#define PP_CONTRIB_TOOLS_RUN_PROGRAM_H

#include <stdbool.h>

/* Why a preload may not get into the program that execvp() would start, as a clause that follows
   its name. NULL if nothing is in the way, or if there is no such program. */
const char *pp_run_obstacle(const char *name);

bool pp_run_is_go(const char *name);

#endif

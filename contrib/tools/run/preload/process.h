/* SPDX-License-Identifier: BSD-3-Clause */
/* The preload's start, which is the process's first verbs call, and its state from then on. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_PROCESS_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_PROCESS_H

#include "contrib/tools/run/preload/libraries.h"
#include "contrib/tools/run/preload/settings.h"

#include <stdatomic.h>

struct pp_run_process {
    /* Started, not reporting, and without a plug-in. It is stored after all else that the start
       sets. */
    atomic_bool plain;
    atomic_bool reporting;
    atomic_bool has_own_pools; /* the program uses libpinpool itself */
    atomic_bool forked;        /* so some regions may be those of a parent's pools */
};

extern __attribute__((visibility("hidden"))) struct pp_run_process pp_run_process;

/* False if the process has no libibverbs. */
bool pp_run_start(void);
/* Sets errno to ENOSYS if it is NULL. */
void *pp_run_existing(void *call);

/* Starts, and gives the real call for that context's objects, or NULL. */
#define PP_RUN_REAL(name, context) \
    ((__typeof__(name) *)pp_run_existing(pp_run_start() ? (void *)pp_run_verbs_of(context)->name \
                                                        : NULL))

#endif

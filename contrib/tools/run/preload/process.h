/* SPDX-License-Identifier: BSD-3-Clause */
/* The preload's start, which is the process's first verbs call, and its state from then on. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_PROCESS_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_PROCESS_H

#include "contrib/tools/run/preload/libraries.h"
#include "contrib/tools/run/preload/settings.h"

#include <stdatomic.h>

struct pp_run_process {
    /* Started, and not reporting. It is stored after everything else that the start sets. */
    atomic_bool plain;
    atomic_bool reporting;
    _Atomic enum pp_run_cache cache;
    atomic_bool has_own_pools; /* the program uses libpinpool itself */
    atomic_bool forked;        /* so some regions may be those of a parent's pools */
};

extern __attribute__((visibility("hidden"))) struct pp_run_process pp_run_process;

/* False, with ENOSYS in errno, if the process has no libibverbs. */
bool pp_run_start(void);
/* False, with ENOSYS in errno. */
bool pp_run_not_there(void);

/* Starts, and tells whether the real call exists. */
#define PP_RUN_HAS(name) (pp_run_start() && (pp_real.name || pp_run_not_there()))

#endif

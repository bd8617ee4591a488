/* SPDX-License-Identifier: BSD-3-Clause */
/* The real calls of libibverbs and libpinpool. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_LIBRARIES_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_LIBRARIES_H

#include "contrib/tools/run/preload/exports.h"

#include <stdbool.h>

#define PP_RUN_PINPOOL_CALLS(X) \
    X(pinpool_close) \
    X(pinpool_close_force) \
    X(pinpool_deregister) \
    X(pinpool_evict) \
    X(pinpool_flush) \
    X(pinpool_get_info) \
    X(pinpool_last_device_error) \
    X(pinpool_last_error) \
    X(pinpool_make_room) \
    X(pinpool_open) \
    X(pinpool_reg_handle) \
    X(pinpool_register) \
    X(pinpool_set_log_handler) \
    X(pinpool_verbs_fork_effect)

/* Atomic, since threads that start together each fill in the same values. */
#define PP_RUN_POINTER_TO(name) __typeof__(name) *_Atomic name; /* NOLINT(bugprone-macro-*) */
struct pp_run_calls {
    PP_RUN_VERBS_CALLS(PP_RUN_POINTER_TO) /* NULL where the program's libibverbs lacks one */
    PP_RUN_POINTER_TO(ibv_query_device)
    PP_RUN_PINPOOL_CALLS(PP_RUN_POINTER_TO)
};

extern __attribute__((visibility("hidden"))) struct pp_run_calls pp_real;

/* Each fills in its part of pp_real, and says whether that worked. The first loads nothing. */
bool pp_run_find_verbs(void);
bool pp_run_load_pinpool(void);

/* A call of the libpinpool that the program has loaded, or NULL. */
void *pp_run_find_in_pinpool(const char *name);

#endif

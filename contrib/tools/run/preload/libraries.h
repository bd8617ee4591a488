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
    X(pinpool_find) \
    X(pinpool_flush) \
    X(pinpool_get_info) \
    X(pinpool_get_share) \
    X(pinpool_get_stats) \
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
struct pp_run_pinpool {
    PP_RUN_PINPOOL_CALLS(PP_RUN_POINTER_TO)
};

extern __attribute__((visibility("hidden"))) struct pp_run_pinpool pp_real;

/* Fills in pp_real, and says whether that worked. Only once the program has loaded its libibverbs.
 */
bool pp_run_load_pinpool(void);
/* A call of the libpinpool that the program has loaded, or NULL. */
void *pp_run_find_in_pinpool(const char *name);

/* One copy of libibverbs. Python's wheels bring their own, under other names, and each copy can
   work only on the objects that it has made. */
struct pp_run_verbs {
    PP_RUN_VERBS_CALLS(PP_RUN_POINTER_TO) /* NULL where it lacks one */
    PP_RUN_POINTER_TO(ibv_query_device)
    PP_RUN_POINTER_TO(ibv_get_device_list)
    PP_RUN_POINTER_TO(ibv_free_device_list)
    void *library;
    bool is_renamed;
    struct pp_run_verbs *_Atomic next;
};

/* The first of the copies that are loaded by now, or NULL. It loads nothing. */
const struct pp_run_verbs *pp_run_find_verbs(void);
/* These two need a copy to have been found. The second remembers its answer. */
const struct pp_run_verbs *pp_run_verbs_with(const struct ibv_device *device);
const struct pp_run_verbs *pp_run_verbs_of(const struct ibv_context *context);
void pp_run_verbs_forget(const struct ibv_context *context);

/* A function of the loaded library of that name, such as "libucp", or of a renamed copy; or NULL.
 */
void *pp_run_find_in(const char *library, const char *name);
/* The function that the code at that address would get by that name from its dependencies. */
void *pp_run_find_from(const void *code, const char *name);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Showing a process in pinpool-top while nothing is kept for it. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_COUNTING_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_COUNTING_H

#include "contrib/tools/run/preload/exports.h"

#include <stdbool.h>

/* The device's pool that only counts, which lasts as long as the process; or NULL. */
pinpool_t *pp_run_counting_pool(struct ibv_context *context);
/* A pool that can ask other processes for room, and has a thread for that. The caller closes it. */
pinpool_t *pp_run_open_asking_pool(struct ibv_context *context);

/* The device has made this region, or is about to end it. */
void pp_run_counting_add(const struct ibv_mr *mr);
void pp_run_counting_remove(const struct ibv_mr *mr);
void pp_run_counting_reset_in_child(void);

#endif

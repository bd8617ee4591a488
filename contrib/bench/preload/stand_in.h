/* SPDX-License-Identifier: BSD-3-Clause */
/* A shared library in place of libibverbs. Its regions pin nothing, so only a preload is timed. */
#ifndef PP_CONTRIB_BENCH_PRELOAD_STAND_IN_H
#define PP_CONTRIB_BENCH_PRELOAD_STAND_IN_H

#include <infiniband/verbs.h>

/* Each registration from then on adds one to *count. */
struct ibv_context *stand_in_open(size_t *count);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_BENCH_CACHE_EMPTY_CALLS_H
#define PP_CONTRIB_BENCH_CACHE_EMPTY_CALLS_H

#include <stddef.h>

int empty_get(void *address, size_t length, void **registration);
int empty_put(void *registration);

#endif

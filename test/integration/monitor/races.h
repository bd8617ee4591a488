/* SPDX-License-Identifier: BSD-3-Clause */
/* The rows of docs/memory-changes.md in which threads race. Each goes by the current route,
   and gives RIGHT or the first failure. */
#ifndef PP_TEST_INTEGRATION_MONITOR_RACES_H
#define PP_TEST_INTEGRATION_MONITOR_RACES_H

#include "test/integration/monitor/trial.h"

/* Threads map, send and unmap, and so each gets the address that another has just freed. */
enum outcome race_unmap_with_libc_map(struct oracle *oracle, long rounds);
enum outcome race_unmap_with_map(struct oracle *oracle, long rounds);
/* One thread discards and then sends its buffer, while another registers a range around it. */
enum outcome race_discard_with_miss(struct oracle *oracle, long rounds);

#endif

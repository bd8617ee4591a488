/* SPDX-License-Identifier: BSD-3-Clause */
/* The monitors of this process. A set of them is a word with one bit for each. */
#ifndef PP_MCA_MONITOR_BASE_REGISTRY_H
#define PP_MCA_MONITOR_BASE_REGISTRY_H

#include "opal/sys/mappings/mappings.h"

#include <pinpool/component_monitor.h>

/* Starts the monitor unless it runs already, and gives its bit. */
int pp_monitor_acquire(const struct pinpool_monitor_component *component,
                       const struct pinpool_host *host, uint32_t *bit);
void pp_monitors_release(uint32_t set);

/* To be called before a late monitor first watches: a pool that caches nothing needs no courier. */
int pp_monitors_expect_events(void);

/* Open while any monitor is held. */
const struct pp_mappings *pp_monitors_mappings(void);

/* Those of the set that have not gone blind since they started. */
uint32_t pp_monitors_sighted(uint32_t set);
/* NULL for a sighted one. */
const char *pp_monitor_why_blind(uint32_t bit);
/* Those of the set that hear of an unmap only after it. */
uint32_t pp_monitors_late(uint32_t set);
bool pp_monitors_are_quiet(uint32_t set);

/* These two may be called by a hook, which holds no monitor. Watching gives -EOPNOTSUPP only if
   no monitor had another objection. */
int pp_monitors_watch(uint32_t set, uintptr_t start, uintptr_t end);
void pp_monitors_unwatch(uint32_t set, uintptr_t start, uintptr_t end);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of this folder share. A set of monitors is a word with one bit for each. */
#ifndef PP_MCA_MONITOR_BASE_INTERNAL_H
#define PP_MCA_MONITOR_BASE_INTERNAL_H

#include "mca/monitor/base/monitor.h"
#include "opal/sys/mappings/mappings.h"

#include <pinpool/component_monitor.h>

/* The atomic fields are set at the start, or at a late start. The rest is constant. */
struct pp_monitor_stack {
    _Atomic uint32_t members;
    _Atomic(const char *) failure; /* why it has no members */
    bool is_waived;
    unsigned fork_generation;
    struct pp_component_list known;
    struct pp_component_list selected;
};

/* running.c */

/* Starts the monitor unless it runs already, and gives its bit. No lock may be held. */
int pp_monitor_acquire(const struct pinpool_monitor_component *component,
                       const struct pinpool_host *host, uint32_t *bit);
void pp_monitors_release(uint32_t set);
/* Why one of the set does not work now, or NULL. It takes no lock. */
const char *pp_monitors_failure(uint32_t set);
/* Has each of the set watch a mapping. False if one cannot. */
bool pp_monitors_watch(uint32_t set, uintptr_t start, uintptr_t end);
/* Valid while any monitor is acquired. */
enum pp_mappings_method pp_monitors_method(void);
/* A copy of the reason that lasts as long as the process. */
const char *pp_monitor_keep_reason(const char *reason);

/* report.c */

/* Until this has succeeded in this process, the cache is told nothing. Returns 0 or -ENOMEM. */
int pp_reports_set_receiver(const struct pp_receiver *receiver);
/* The sink's report. It runs inside the program's mmap, munmap and free. */
void pp_report_change(uintptr_t start, uintptr_t end, enum pinpool_change change);
/* Has the cache drop all that relied on these monitors. It waits for the leaf locks. */
void pp_report_distrust(uint32_t monitors);
void pp_reports_reset_in_child(void);

#endif

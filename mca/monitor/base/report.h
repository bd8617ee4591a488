/* SPDX-License-Identifier: BSD-3-Clause */
/* The way from a monitor to the cache. */
#ifndef PP_MCA_MONITOR_BASE_REPORT_H
#define PP_MCA_MONITOR_BASE_REPORT_H

#include "mca/monitor/base/monitor.h"

#include <pinpool/component_monitor.h>

/* Until it has succeeded in this process, changes are ignored. Returns 0 or -ENOMEM. */
int pp_report_set_receiver(pp_release_fn on_release);
void pp_report_reset_in_child(void);

/* The sink's report: from any context, on the thread that makes the change. */
void pp_report_change(uintptr_t start, uintptr_t end, enum pinpool_change change);
/* From any thread that holds no leaf lock. */
void pp_report_deliver(uintptr_t start, uintptr_t end, enum pinpool_change change);
void pp_report_all_watched(void);

#endif

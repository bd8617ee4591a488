/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Changes that were seen where no lock may be taken: in a signal handler that interrupted a leaf
 * lock, or on a monitor's own thread. (An unmap waits for that thread, and may itself come from
 * such a handler.) Each holds the gate up until the next look-up, or the courier, delivers it.
 */
#ifndef PP_MCA_MONITOR_BASE_BACKLOG_H
#define PP_MCA_MONITOR_BASE_BACKLOG_H

#include <pinpool/component_monitor.h>
#include <stdbool.h>

/* Takes no lock. If the backlog stays full, everything counts as released. */
void pp_backlog_post(uintptr_t start, uintptr_t end, enum pinpool_change change);
/* Returns once all that was posted before the call has been delivered. */
void pp_backlog_deliver(void);

/* The thread that delivers while the program makes no call. Start and stop are not concurrent, and
   either may be repeated. */
int pp_courier_start(void);
void pp_courier_stop(void);
bool pp_courier_runs(void);

void pp_backlog_reset_in_child(void);

#endif

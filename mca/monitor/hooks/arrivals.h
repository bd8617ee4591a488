/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the hooks tell the scan: that code has been mapped, or that an io_uring has been made. Each
 * such event has the scan run again before the next look-up. An arrival is a range that has become
 * executable, and has not been scanned yet.
 */
#ifndef PP_MCA_MONITOR_HOOKS_ARRIVALS_H
#define PP_MCA_MONITOR_HOOKS_ARRIVALS_H

#include <pinpool/component_monitor.h>
#include <stdbool.h>

#define PP_MOST_ARRIVALS 256

/* For the hooks. None of these allocates or takes a lock. */

/* Before the code can run. */
void pp_arrivals_note_code(uintptr_t start, uintptr_t end, bool is_new_file);
/* Around a call that may unmap or replace the range. */
void pp_arrivals_before_unmap(uintptr_t start, uintptr_t end);
void pp_arrivals_after_unmap(uintptr_t start, uintptr_t end);
/* Something that can pass the hooks, such as a new ring. */
void pp_arrivals_note_suspect(void);
/* Something may have changed that the hooks did not see. */
void pp_arrivals_note_gap(void);

/* For the scan, on one thread at a time. */

struct pp_arrivals {
    bool any; /* since the last batch */
    bool may_have_new_rings;
    bool lost_track; /* any file may be new */
    bool slots[PP_MOST_ARRIVALS];
};

/* NULL while the scan is not running. Arrivals are noted all the same. */
void pp_arrivals_set_sink(struct pinpool_monitor_sink *sink);
/* The arrivals so far count as scanned at the end of their batch. */
void pp_arrivals_begin_batch(struct pp_arrivals *batch);
void pp_arrivals_end_batch(const struct pp_arrivals *batch);
bool pp_arrivals_overlap(uintptr_t start, uintptr_t end);
/* Has the scan run again once this address is unmapped. 0 for none. */
void pp_arrivals_await_unmap(uintptr_t address);

#endif

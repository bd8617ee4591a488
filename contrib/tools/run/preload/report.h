/* SPDX-License-Identifier: BSD-3-Clause */
/* --report: its counters, and its text. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_REPORT_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_REPORT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct pp_run_tally {
    _Atomic uint64_t calls, failures, hits, ns;
};

extern struct pp_run_tally pp_run_registrations, pp_run_deregistrations;

uint64_t pp_run_now_ns(void);
void pp_run_tally_call(struct pp_run_tally *tally, uint64_t started_ns, bool succeeded);
/* A limit refused a region of that size. */
void pp_run_report_refusal(uint64_t bytes);
/* Looks at how much is pinned besides regions. */
void pp_run_report_new_queue(void);

/* Prints the report if one is wanted and this process has not printed it. It takes no lock and
   allocates nothing, so a signal handler may call it. */
void pp_run_report_print(void);
/* After each call that has changed the report. */
void pp_run_report_save(void);
/* The counters are from now on the calling process's, and start from 0. */
void pp_run_report_begin(void);

#endif

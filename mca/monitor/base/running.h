/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of this process's monitors, as hooks and look-ups use it: without a lock. A set of
 * monitors is a word with one bit for each. Only registry.c changes the table, under its lock.
 *
 * A synchronous monitor reports on the thread that makes the change. An asynchronous one has a
 * thread that reads the kernel's events, and so may hear of an unmap after the address was reused.
 */
#ifndef PP_MCA_MONITOR_BASE_RUNNING_H
#define PP_MCA_MONITOR_BASE_RUNNING_H

#include "mca/monitor/base/monitor.h"

#include <pinpool/component_monitor.h>

struct pp_monitor {
    struct pinpool_monitor_sink sink;
    /* Under the registry's lock. */
    const struct pinpool_monitor_component *component; /* set once */
    unsigned users;
    bool failure_logged;

    _Atomic unsigned callers;  /* threads in watch or unwatch; stopping waits for them */
    _Atomic unsigned holds;    /* odd between the sink's hold and resume; a futex */
    _Atomic unsigned sleepers; /* on holds */
    /* Running totals. Each doubt keeps the gate raised until a retest has answered it. */
    _Atomic unsigned doubts;
    _Atomic unsigned doubts_answered;
    _Atomic(const char *) failure; /* why its last retest failed */
};

/* The monitor's slot in the table, given to it at the first call. NULL if the table is full. */
struct pp_monitor *pp_monitor_enrol(const struct pinpool_monitor_component *component);
uint32_t pp_monitor_bit(const struct pp_monitor *monitor);
/* Removes one monitor from the set and returns it; NULL once the set is empty. */
struct pp_monitor *pp_monitors_take(uint32_t *set);

void pp_monitor_mark_running(struct pp_monitor *monitor);
/* Returns once no thread is in the monitor's watch or unwatch. */
void pp_monitor_mark_stopped(struct pp_monitor *monitor);
/* NULL says that it works again. */
void pp_monitor_mark_failed(struct pp_monitor *monitor, const char *reason);

/* All that were ever enrolled. */
uint32_t pp_monitors_enrolled(void);
uint32_t pp_monitors_running(void);
/* Those of the set that have not failed a retest. */
uint32_t pp_monitors_working(uint32_t set);
/* Whether the gate is down, or raised only by monitors that have failed. */
bool pp_monitors_gate_is_passable(void);
uint32_t pp_monitors_async(uint32_t set);
bool pp_monitors_are_quiet(uint32_t set);

/* Returns once the events that asynchronous monitors had read before the call have been posted, or
   after the timeout, which may be NULL. */
struct timespec;
void pp_monitors_wait_for_readers(const struct timespec *timeout);

/* A hook may call these two, although it has not acquired the monitors. Watching gives -EOPNOTSUPP
   only if no monitor had another objection. */
int pp_monitors_watch(uint32_t set, uintptr_t start, uintptr_t end);
void pp_monitors_unwatch(uint32_t set, uintptr_t start, uintptr_t end);

void pp_monitors_reset_in_child(void);

#endif

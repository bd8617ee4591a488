/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the cache learns that memory went away. Monitors are process-wide; each pool has a stack of
 * those that it selected and that passed their self-test. Ranges are half-open, in whole pages.
 */
#ifndef PP_MCA_MONITOR_BASE_MONITOR_H
#define PP_MCA_MONITOR_BASE_MONITOR_H

#include "mca/base/mca.h"

#include <stdatomic.h>

struct pp_monitor_stack;

/* Runs on any thread, also inside malloc, free or a signal handler. It only marks, and takes the
   cache's mutex to do so. Every stack is given the same one. */
typedef void (*pp_release_fn)(uintptr_t start, uintptr_t end);

enum pp_watch {
    PP_WATCHED,
    PP_WATCH_SHARED, /* shared or file memory that nobody vouched for */
    PP_WATCH_REFUSED /* a monitor cannot watch it, or it is not all mapped */
};

/* Succeeds with an empty stack if no monitor works, or if wanted is false. */
int pp_monitor_start(const struct pp_mca *mca, bool wanted, pp_release_fn on_release,
                     struct pp_monitor_stack **stack);
void pp_monitor_stop(struct pp_monitor_stack *stack);
bool pp_monitor_is_active(const struct pp_monitor_stack *stack);
/* False past the last known monitor. *reason is NULL for an active one. */
bool pp_monitor_describe(const struct pp_monitor_stack *stack, size_t index, const char **name,
                         const char **reason);

/* After PP_WATCHED, any later release in the range reaches on_release. No lock may be held. */
enum pp_watch pp_monitor_watch(struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end,
                               bool vouched);
/* True only if pp_monitor_watch() would have nothing to do and the range was writable when last
   examined. Called under the cache's mutex on every miss: no lock, no system call, a few ns. A
   release makes it false before on_release is called. */
bool pp_monitor_is_watched(const struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end);

/* Whether each look-up must be preceded by pp_monitor_is_quiet(). */
bool pp_monitor_must_ask(const struct pp_monitor_stack *stack);
/* Asks the kernel. False while a watched range is being changed: nothing cached can be trusted. */
bool pp_monitor_is_quiet(const struct pp_monitor_stack *stack);

/* Non-zero from before an event is read until on_release has returned for it, since the releasing
   thread goes on as soon as the event is read. A look-up first loads it with acquire, which pairs
   with the release that lowers it. */
extern _Atomic unsigned pp_monitor_gate __attribute__((visibility("hidden")));
/* Returns once every event read before the call has been reported. No lock may be held. */
void pp_monitor_wait_for_gate(void);

/* A release that the program reports. Works with any stack, even an empty one. */
void pp_monitor_report(uintptr_t start, uintptr_t end);

#endif

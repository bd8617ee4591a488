/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the cache learns that memory went away. Monitors are process-wide; each pool has a stack of
 * those that it selected and that passed their self-test. Ranges are half-open, in whole pages.
 *
 * This header is all that the layers above see. Each file calls only files below it in this list:
 *
 *   watch.c      a miss asks whether its range may be cached, and has it watched
 *   stack.c      chooses a pool's monitors
 *   registry.c   starts, stops and retests monitors; waits for the gate
 *   report.c     takes a monitor's report of a change
 *   backlog.c    queues a report that cannot be delivered at once
 *   delivery.c   passes a report to known.c and to the cache
 *   discards.c   lets a miss wait for the end of a discard that only the kernel reported
 *   running.c    the table of monitors, and the gate
 *   known.c      the mappings that are watched already
 */
#ifndef PP_MCA_MONITOR_BASE_MONITOR_H
#define PP_MCA_MONITOR_BASE_MONITOR_H

#include "mca/base/mca.h"

#include <stdatomic.h>

struct pp_monitor_stack;

/* How the cache is told of a release. Every stack is given the same receiver, and it must last. */
struct pp_receiver {
    /* May wait for the cache's mutex. */
    void (*release)(uintptr_t start, uintptr_t end);
    /* Returns false instead of waiting. It also runs inside malloc, free and signal handlers. */
    bool (*try_release)(uintptr_t start, uintptr_t end);
};

enum pp_watch {
    PP_WATCHED,
    PP_WATCH_SHARED, /* shared or file memory that nobody vouched for */
    PP_WATCH_DEVICE, /* a driver's memory, likewise */
    PP_WATCH_REFUSED /* a monitor cannot watch it, or it is not all mapped */
};

/* Succeeds with an empty stack if no monitor works, or if wanted is false. */
int pp_monitor_start(const struct pp_mca *mca, bool wanted, const struct pp_receiver *receiver,
                     struct pp_monitor_stack **stack);
/* Fills a stack that was not wanted at first. Other threads may be using the stack, or making this
   same call. It calls the dynamic loader, so no lock may be held. Returns 0 or -ENOMEM. */
int pp_monitor_start_late(const struct pp_mca *mca, struct pp_monitor_stack *stack);
void pp_monitor_stop(struct pp_monitor_stack *stack);
bool pp_monitor_is_active(const struct pp_monitor_stack *stack);
/* False past the last known monitor. *reason is NULL for an active one. */
bool pp_monitor_describe(const struct pp_monitor_stack *stack, size_t index, const char **name,
                         const char **reason);
/* Starts and stops one monitor. Returns 0, or an explained error if a pool could not use it. */
int pp_monitor_try(const struct pp_mca *mca, const struct pinpool_component *component);

/* After PP_WATCHED, any later release in the range reaches the receiver. No lock may be held. */
enum pp_watch pp_monitor_watch(struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end,
                               bool vouched);
/* True only if pp_monitor_watch() would have nothing to do and the range was writable when last
   examined. Called under the cache's mutex on every miss: no lock, no system call, a few ns. A
   release makes it false before the receiver is called. */
bool pp_monitor_is_watched(const struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end);

/* Whether each look-up must be preceded by pp_monitor_is_quiet(). */
bool pp_monitor_must_ask(const struct pp_monitor_stack *stack);
/* Asks the kernel. False while a watched range is being changed: nothing cached can be trusted. */
bool pp_monitor_is_quiet(const struct pp_monitor_stack *stack);

/* The gate is non-zero whenever a thread may have finished a release of which the cache has not
   been told. A look-up first loads it with acquire, which pairs with the decrement. */
extern _Atomic unsigned pp_monitor_gate __attribute__((visibility("hidden")));
/* Returns once the cache knows of every release that has finished. No lock may be held. */
void pp_monitor_wait_for_gate(void);
/* The same, without retesting a monitor that is in doubt. That is not enough for a look-up. But it
   does not call the dynamic loader, so the allocator's lock may be held. */
void pp_monitor_deliver_queued(void);
/* For a caller that must not wait: whether the cache already knows of every finished release. */
bool pp_monitor_has_caught_up(const struct pp_monitor_stack *stack);

/* A release that the program reports. Works with any stack, even an empty one. */
void pp_monitor_report(uintptr_t start, uintptr_t end);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the cache learns that memory went away. Monitors are process-wide. Each pool has a stack of
 * those that it selected, and caches only while all of them work. Ranges are half-open, in whole
 * pages.
 *
 * This header is all that the layers above see.
 *
 *   stack.c     chooses a pool's monitors
 *   running.c   starts, stops and retests them
 *   report.c    passes a monitor's report of a change to the cache
 *   watch.c     tells a miss whether its range may be cached
 *   known.c     remembers the mappings that may
 */
#ifndef PP_MCA_MONITOR_BASE_MONITOR_H
#define PP_MCA_MONITOR_BASE_MONITOR_H

#include "mca/base/mca.h"

#include <stdatomic.h>

struct pp_monitor_stack;

enum pp_delivery { PP_CACHE_WAS_BUSY, PP_NOTHING_TO_UNPIN, PP_UNPINS_ARE_DUE };

/* How the cache is told. Every stack is given the same receiver, and it must last. */
struct pp_receiver {
    /* May wait for the cache's mutex. */
    void (*release)(uintptr_t start, uintptr_t end);
    /* Never waits. It also runs inside malloc, free and signal handlers. */
    enum pp_delivery (*try_release)(uintptr_t start, uintptr_t end);
    /* These monitors may have missed a release anywhere. See pp_monitor_relies_on(). */
    void (*distrust)(uint32_t monitors);
    /* Has a library thread deliver the queued reports, and unpin what reports have retired. Returns
       the bytes that are still to be unpinned. It takes no lock. */
    uint64_t (*hurry)(void);
    /* Whether a kind's token for released memory may still exist. It takes no lock. */
    bool (*tokens_linger)(void);
};

enum pp_watch {
    PP_WATCHED,
    PP_WATCH_SHARED, /* shared or file memory that nobody vouched for */
    PP_WATCH_DEVICE, /* a driver's memory, likewise */
    PP_WATCH_REFUSED /* the monitors do not work, or it is read-only or not all mapped */
};

/* Succeeds also if the monitors do not work, and then says why in the log. With wanted false, it
   starts none. */
int pp_monitor_start(const struct pp_mca *mca, bool wanted, const struct pp_receiver *receiver,
                     struct pp_monitor_stack **stack);
/* Starts those of a stack that was not wanted at first. Other threads may be using the stack, or
   making this same call. It calls the dynamic loader, so no lock may be held. 0 or -ENOMEM. */
int pp_monitor_start_late(const struct pp_mca *mca, struct pp_monitor_stack *stack);
void pp_monitor_stop(struct pp_monitor_stack *stack);

/* Why nothing may be cached now, or NULL. The text lasts as long as the process. It takes no lock.
 */
const char *pp_monitor_why_not(const struct pp_monitor_stack *stack);
/* A miss is not cached for that reason. It takes no lock. */
void pp_monitor_note_refusal(const struct pp_monitor_stack *stack);
/* Logs that nothing is cached, once for each reason. */
void pp_monitor_warn(const char *reason);
/* The parameter monitor is none, by which the program answers for its own blocks. */
bool pp_monitor_is_waived(const struct pp_monitor_stack *stack);
bool pp_monitor_relies_on(const struct pp_monitor_stack *stack, uint32_t monitors);
/* False past the last known monitor. *reason is NULL for an active one. */
bool pp_monitor_describe(const struct pp_monitor_stack *stack, size_t index, const char **name,
                         const char **reason);
/* Starts and stops one monitor. Returns 0, or an explained error if a pool could not use it. */
int pp_monitor_try(const struct pp_mca *mca, const struct pinpool_component *component);

/* After PP_WATCHED, any later release in the range reaches the receiver. No lock may be held. */
enum pp_watch pp_monitor_watch(struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end,
                               bool vouched);
/* True only if pp_monitor_watch() would have nothing to do, and the range is writable. Called under
   the cache's mutex on every miss: no lock, no system call, a few ns. A release makes it false
   before the receiver is called. */
bool pp_monitor_is_watched(const struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end);

/* The gate is non-zero whenever a thread may have finished a release of which the cache has not
   been told. A look-up first loads it with acquire, which pairs with the decrement. */
extern _Atomic unsigned pp_monitor_gate __attribute__((visibility("hidden")));
/* Returns once the cache knows of every release that has finished. No lock may be held. */
void pp_monitor_wait_for_gate(void);
/* The same, without retesting a monitor that is in doubt. That is not enough for a look-up. But it
   does not call the dynamic loader, so the allocator's lock may be held. */
void pp_monitor_deliver_queued(void);
bool pp_monitor_has_queued(void);

/* If so, there is nothing to wait for. */
static inline bool pp_monitor_has_caught_up(void)
{
    return !atomic_load_explicit(&pp_monitor_gate, memory_order_acquire);
}

/* A release that the program reports. Works with any stack, even an empty one. */
void pp_monitor_report(uintptr_t start, uintptr_t end);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The monitor framework. A component tells the library that memory went away.
 *
 * A monitor is process-wide: it is started for the first pool that selects it and stopped after the
 * last. In a forked child it may be started again without having been stopped. Ranges are
 * half-open and in whole pages.
 */
#ifndef PINPOOL_COMPONENT_MONITOR_H
#define PINPOOL_COMPONENT_MONITOR_H

#include <pinpool/component.h>

#ifdef __cplusplus
extern "C" {
#endif

enum pinpool_change {
    PINPOOL_CHANGE_REPLACE = 0, /* anything may have happened: always a safe thing to say */
    PINPOOL_CHANGE_DISCARD = 1, /* the pages go, but the mapping stays */
    PINPOOL_CHANGE_UNMAP = 2,   /* the calling thread is about to unmap the range */
    PINPOOL_CHANGE_NEW = 3,     /* the calling thread has just mapped it, where nothing was */
    PINPOOL_CHANGE_MOVE = 4     /* the kernel is about to move its pages, which a pin prevents */
};

/* Where a monitor sends what it sees. It lasts as long as the process. No call allocates, takes a
   lock or waits without a limit, and all may be made inside malloc or a signal handler. */
struct pinpool_monitor_sink {
    /* From the thread that makes the change. Report a change that leaves the address mapped after
       it too, since another thread can pin the old pages in between. */
    void (*report)(uintptr_t start, uintptr_t end, enum pinpool_change change);
    /* The monitor may have missed changes, or may be about to. Before the next look-up, the library
       calls check, and retires all that relied on the monitor. */
    void (*doubt)(struct pinpool_monitor_sink *sink);
    /* The same, but nothing is retired unless check fails. */
    void (*review)(struct pinpool_monitor_sink *sink);
    /* Optional, after a report of PINPOOL_CHANGE_NEW: the range is private, anonymous, readable and
       writable, in ordinary pages, and no other thread knows its address yet. While a monitor that
       serves another runs, that saves the first miss there from asking the kernel. */
    void (*note_private)(struct pinpool_monitor_sink *sink, uintptr_t start, uintptr_t end);
};

/* Only start is required. start, stop and check run under a lock of the library's, so they must not
   call dlopen, dlsym or their kin; prepare can. */
struct pinpool_monitor_component {
    struct pinpool_component base;
    /* Starts and tests the monitor, or says through host->fail why it does not work here. */
    int (*start)(const struct pinpool_host *host, struct pinpool_monitor_sink *sink);
    void (*stop)(void);
    /* Called before a mapping is first cached. After a negative errno, it is not cached. */
    int (*watch)(uintptr_t start, uintptr_t end);
    /* Needed with doubt and review. NULL if the monitor works, or else why not. */
    const char *(*check)(void);
    /* Runs with no lock held before each start and check, perhaps on several threads at once. */
    void (*prepare)(void);
    /* For a monitor that reports nothing itself: the one without which it is left out. */
    const char *serves;
};

#ifdef __cplusplus
}
#endif

#endif

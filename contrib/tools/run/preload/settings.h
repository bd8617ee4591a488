/* SPDX-License-Identifier: BSD-3-Clause */
/* What the launcher asked for, and the preload's one way to speak. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_SETTINGS_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_SETTINGS_H

#include "contrib/tools/run/attach.h"

#include <infiniband/verbs.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct pp_run_settings {
    enum pp_run_cache cache;
    bool report;
    pid_t program;         /* the process that the launcher became; known only with report */
    char report_file[64];  /* for that process, if it is a Go program; see report.c */
    char folder[PATH_MAX]; /* the preload's own */
};

/* The Open MPI plug-in, from when it has attached; see attach.c. */
extern __attribute__((visibility("hidden"))) const struct pp_run_host *_Atomic pp_run_host;

/* The same, but NULL once it has detached. */
const struct pp_run_host *pp_run_active_host(void);

/* Read once, at the latest before main(), since a program may clear its environment. */
const struct pp_run_settings *pp_run_settings(void);

/* Does that setting keep a region with these IBV_ACCESS_ flags? Any flag that is not named here
   rules it out: windows may be bound to such a region, or it is not plain pinned memory. */
static inline bool pp_run_keeps(enum pp_run_cache cache, unsigned access)
{
    const unsigned local =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_HUGETLB | IBV_ACCESS_RELAXED_ORDERING;
    const unsigned remote =
        IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

    return cache != PP_RUN_NONE && !(access & ~(cache == PP_RUN_ALL ? local | remote : local));
}

/* Replaces whatever could steer a terminal. */
void pp_run_make_printable(char *text);
/* Writes to stderr in one piece, without stdio's locks. It keeps errno. It writes nothing once
   the program has replaced stderr, since a file of its own may then have that number. */
void pp_run_write(const char *text);
/* "pinpool-run: ..." and a newline, or a message of the plug-in's. */
void pp_run_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

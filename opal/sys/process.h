/* SPDX-License-Identifier: BSD-3-Clause */
/* What /proc says about one process of a machine. */
#ifndef PP_OPAL_SYS_PROCESS_H
#define PP_OPAL_SYS_PROCESS_H

#include "opal/sys/root.h"

#include <sys/types.h>

#define PP_NO_ID UINT64_MAX

struct pp_process {
    const struct pp_root *root;
    pid_t pid; /* 0: the caller, or /proc/self of a recording */
};

/* UINT64_MAX is unlimited. */
struct pp_rlimit {
    uint64_t soft;
    uint64_t hard;
};

/* A line that the file lacks leaves 0, or PP_NO_ID. */
struct pp_process_status {
    uint64_t uid; /* the real one, to which io_uring charges */
    uint64_t pinned_bytes;
    uint64_t locked_bytes;
    bool has_ipc_lock; /* effective, in whichever user namespace */
};

static inline bool pp_process_is_caller(struct pp_process process)
{
    return process.pid == 0 && pp_root_is_live(process.root);
}

/* Reads /proc/PID/name. */
int pp_process_read(struct pp_process process, const char *name, struct pp_file *file);

int pp_process_memlock(struct pp_process process, struct pp_rlimit *limit);
int pp_process_status(struct pp_process process, struct pp_process_status *status);
bool pp_process_in_user_namespace(struct pp_process process);
/* CAP_IPC_LOCK lifts RLIMIT_MEMLOCK only if it is effective in the initial user namespace. */
bool pp_process_ignores_memlock(struct pp_process process);

#endif

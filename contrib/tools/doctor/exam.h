/* SPDX-License-Identifier: BSD-3-Clause */
/* One examination: what is known about the process, and what has been concluded so far. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_EXAM_H
#define PP_CONTRIB_TOOLS_DOCTOR_EXAM_H

#include "contrib/tools/common/procfs.h"
#include "opal/sys/environment.h"
#include "opal/util/compiler.h"
#include "opal/util/parse/span.h"
#include "opal/util/saturating.h"
#include "opal/util/text.h"

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

#define MAX_CHAIN 128
#define MAX_DEVICES 64
#define MAX_REMARKS 40
#define MAX_GAPS 20
#define MAX_STEPS 10

/* What a process does to the limits of those below it. */
enum role {
    ROLE_NONE,
    ROLE_SHELL,
    ROLE_LOGIN,
    ROLE_SYSTEMD,
    ROLE_SLURM,
    ROLE_PBS,
    ROLE_GRID_ENGINE,
    ROLE_CONTAINER_RUNTIME
};

struct member {
    struct pp_process process;
    pid_t pid;
    pid_t parent; /* 0 for none, -1 if unknown */
    const char *name;
    enum role role;
    const char *pam_service; /* for ROLE_LOGIN */
    bool has_limit;
    struct pp_rlimit limit;
    bool is_origin;
};

struct membership {
    const char *name;
    uint64_t gid;
};

struct account {
    uint64_t uid; /* or PP_NO_ID, like gid */
    uint64_t gid;
    const char *name; /* or NULL, like home */
    const char *home;
    struct membership *groups;
    size_t group_count;
};

struct device {
    const char *name;
    const char *driver; /* its kernel module, or "" */
    struct pp_fact max_mr;
    struct pp_fact max_mr_size;
    struct pp_fact mr_count; /* of all its users */
};

/* A line of a configuration file. */
struct place {
    const char *path; /* NULL for nowhere */
    unsigned line;
    char text[160];
};

/* What the system makes of a line, where that is not what its writer meant. */
struct remark {
    struct place place;
    const char *effect;
    const char *correction; /* the line as it should be, or NULL */
};

enum { NEEDS_ADMINISTRATOR = 1, NEEDS_RESTART = 2, NEEDS_NEW_LOGIN = 4, NEEDS_REBOOT = 8 };

struct finding {
    struct finding *next;
    const char *id;
    bool is_problem;
    bool has_fix; /* its steps are a fix, and not a mere hint */
    const char *text;
    unsigned needs;
    struct step {
        bool is_command;
        const char *text;
    } fix[MAX_STEPS];
    size_t step_count;
};

struct trial {
    const char *device; /* NULL for mlock */
    uint64_t granted;   /* the largest size that was registered, or 0 */
    uint64_t refused;   /* the smallest that was not, or 0 */
    const char *error;
};

/* The ceiling that binds. */
struct verdict {
    const char *key; /* NULL if none is known */
    const char *name;
    uint64_t bytes; /* 0 also if a count is used up */
};

/* Its strings and lists last until exam_close(). */
struct exam {
    struct pp_root root;  /* what is read through this goes into a recording */
    struct pp_root quiet; /* the same machine, unrecorded */
    struct recorder *recorder;
    bool is_of_caller;
    uint64_t need;        /* --need, in whole pages; or 0 */
    const char *hostname; /* or NULL */

    struct member chain[MAX_CHAIN]; /* the process, then its parents */
    size_t chain_length;
    struct member init; /* pid 1, whether or not the chain reaches it */
    struct pp_process_status status;
    bool has_status;
    bool ignores_memlock;
    bool may_have_ipc_lock;  /* it is in the bounding set */
    uint64_t pooled_bytes;   /* what its pools have pinned */
    bool pools_lack_memlock; /* they were refused, or thrash, for want of it */
    const char *cgroups;     /* the text of its cgroup file */
    struct pp_environment environment;
    struct account account;
    struct device devices[MAX_DEVICES];
    size_t device_count;
    uint64_t adapters; /* those that the process has open; if that is unknown, all; at least 1 */
    uint64_t ram;      /* UINT64_MAX if it is unknown */
    uint64_t usable_memory; /* RAM or the cgroup's limit; likewise */
    uint64_t enough;        /* the smallest locked-memory limit that needs no fix */
    bool is_precaution;     /* while set, exam_problem() gives a note, with the same fix */

    struct verdict verdict;
    const char *origin; /* the id of the first finding that says where the limit came from */
    struct finding *findings;
    struct finding *last_finding;
    struct remark remarks[MAX_REMARKS];
    size_t remark_count;
    const char *gaps[MAX_GAPS]; /* what could not be examined */
    size_t gap_count;
    struct trial trials[MAX_DEVICES + 1];
    size_t trial_count;

    size_t config_cost; /* of the configuration files read so far */
    struct block *blocks;
};

struct exam *exam_open(const struct pp_root *root, struct recorder *recorder);
void exam_close(struct exam *exam);

/* Returns memory from malloc(), which exam_close() will free. */
void *exam_adopt(struct exam *exam, void *memory);
/* Zeroed. */
void *exam_allocate(struct exam *exam, size_t size);
const char *exam_text(struct exam *exam, const char *format, ...) PRINTF(2);
/* The text as one word of a shell command. */
const char *exam_quote(struct exam *exam, const char *text);
/* "bash (pid 12)". */
const char *exam_who(struct exam *exam, const struct member *member);
/* "PATH:LINE". */
const char *exam_where(struct exam *exam, const struct place *place);
bool exam_exists(struct exam *exam, const char *path);

void exam_problem(struct exam *exam, const char *id, const char *format, ...) PRINTF(3);
void exam_note(struct exam *exam, const char *id, const char *format, ...) PRINTF(3);
/* These add to the fix of the latest finding. Outside text in a command must be quoted. */
void exam_advise(struct exam *exam, unsigned needs, const char *format, ...) PRINTF(3);
void exam_command(struct exam *exam, const char *format, ...) PRINTF(2);

void exam_remark(struct exam *exam, const struct place *place, const char *correction,
                 const char *format, ...) PRINTF(4);
void exam_gap(struct exam *exam, const char *format, ...) PRINTF(2);

bool exam_has_problem(const struct exam *exam);

static inline bool is_too_low(const struct exam *exam, uint64_t limit)
{
    return limit < exam->enough;
}

/* Would --need pass a ceiling of that many bytes? */
static inline bool need_exceeds(const struct exam *exam, uint64_t ceiling)
{
    return exam->need > pp_excess(ceiling, exam->status.pinned_bytes);
}

#endif

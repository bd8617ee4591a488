/* SPDX-License-Identifier: BSD-3-Clause */
/* How much may be registered: every ceiling with its origin, and the budget that follows. */
#ifndef PP_MCA_BUDGET_ESTIMATOR_H
#define PP_MCA_BUDGET_ESTIMATOR_H

#include "mca/base/mca.h"
#include "opal/sys/launcher.h"
#include "opal/sys/rdma.h"

#include <pinpool/component_mpool.h>

/* Limits have their reserve taken off. Without a ceiling, a limit is PINPOOL_UNLIMITED and its
   reserve is 0. */
struct pp_budget {
    struct pinpool_amount process_limit; /* the smallest ceiling that is this process's alone */
    struct pinpool_amount process_reserve;
    struct pinpool_amount node_limit; /* the smallest that processes share, undivided */
    struct pinpool_amount node_reserve;
    uint64_t local_size;
    struct pinpool_total_scope scope; /* of node_limit */
};

enum pp_ceiling_kind {
    PP_CEILING_MEMLOCK,
    PP_CEILING_TRANSLATION_TABLE,
    PP_CEILING_RAM,
    PP_CEILING_MAX_REGISTERED,
    PP_CEILING_CGROUP_MEMORY,
    PP_CEILING_DEVICE_BYTES,
    PP_CEILING_DEVICE_REGISTRATIONS,
    PP_CEILING_CGROUP_RDMA,
    PP_CEILING_KINDS
};

enum pp_unit { PP_UNIT_BYTES, PP_UNIT_OBJECTS };

/* Who draws on a ceiling. All but the first are split among the job's local processes. */
enum pp_scope { PP_SCOPE_PROCESS, PP_SCOPE_USER, PP_SCOPE_DEVICE, PP_SCOPE_CGROUP, PP_SCOPE_NODE };

/* One line of the arithmetic: share = (limit - reserve) / divisor. */
struct pp_ceiling {
    const char *key;  /* for programs: "memlock" */
    const char *name; /* for people: "RLIMIT_MEMLOCK" */
    enum pp_unit unit;
    enum pp_scope scope;
    struct pp_fact limit; /* PINPOOL_UNLIMITED where it does not apply; the origin says why */
    bool replaced;        /* by mpool_base_max_registered */
    uint64_t cgroup;      /* for PP_SCOPE_CGROUP, the inode of the group that sets the limit */
    uint64_t reserve;
    uint64_t divisor;
    uint64_t share; /* PINPOOL_UNLIMITED for one that is unknown, unlimited or replaced */
};

/* A plain value, with nothing to free. Its origins hold text from outside, unescaped. */
struct pp_estimate {
    struct pp_budget budget;
    struct pp_ceiling ceilings[PP_CEILING_KINDS];
    struct pp_launch launch; /* an unknown local size counts as 1 */
    uint64_t reserve_millionths;
    /* For looking again when the device refuses. */
    struct pp_process process;
    enum pinpool_memlock memlock;
    char rdma_name[PP_RDMA_NAME_MAX]; /* or empty */
};

/* The numbers of the parameters mpool_base_*. */
struct pp_estimate_settings {
    uint64_t max_registered; /* or PINPOOL_PARAM_AUTO */
    uint64_t local_size;     /* likewise */
    uint64_t reserve_millionths;
};

/* Examines any process of any machine, whose root must outlive the estimate. It logs nothing. */
void pp_estimate_process(struct pp_process process, const struct pinpool_device *device,
                         const struct pp_estimate_settings *settings, struct pp_estimate *estimate);

/* The ceiling that leaves the smallest share in that unit, or NULL if none limits it. */
const struct pp_ceiling *pp_estimate_binding(const struct pp_estimate *estimate, enum pp_unit unit);
/* The same, among the process's own ceilings or among the shared ones. */
const struct pp_ceiling *pp_estimate_smallest(const struct pp_estimate *estimate, enum pp_unit unit,
                                              bool shared);
/* Does the device's translation table cover less than three quarters of RAM? */
bool pp_estimate_table_is_small(const struct pp_estimate *estimate);
/* Warns of a small table, if this process speaks for the node and has not warned before. */
void pp_estimate_warn(const struct pp_estimate *estimate);
/* "process", "user", "device", "cgroup" or "node". */
const char *pp_scope_name(enum pp_scope scope);

/* Does what mpool_base_raise_memlock asks for. It comes before the estimate, and before a device is
   opened, whose queues may need the room. A failure draws a warning. */
void pp_raise_memlock_if_asked(const struct pp_mca *mca);
/* Examines this process on this machine. What cannot be read stays unknown, and is no error.
   It calls pp_estimate_warn(). */
int pp_estimate_make(const struct pp_mca *mca, const struct pinpool_device *device,
                     struct pp_estimate *estimate);

/* What stood in the way of a registration. */
enum pp_obstacle {
    PP_OBSTACLE_PROCESS_LIMIT,
    PP_OBSTACLE_NODE_LIMIT,
    PP_OBSTACLE_DEVICE /* the device refused although the budget had room */
};

struct pp_refusal {
    enum pp_obstacle obstacle;
    unsigned short_of; /* PINPOOL_SHORT_OF_ bits; 0 for the device, which does not say */
    int device_error;
    bool never_fits;
    uint64_t length;
    struct pinpool_amount pinned;  /* by this process, against that limit */
    struct pinpool_amount largest; /* the most that this process could have of it */
};

/* The clause that follows "cannot register 4 MiB: ", such as "RLIMIT_MEMLOCK is 64 KiB, of which
   48 KiB are pinned; run pinpool-doctor". */
void pp_estimate_explain(const struct pp_estimate *estimate, const struct pp_refusal *refusal,
                         char *text, size_t size);

#endif

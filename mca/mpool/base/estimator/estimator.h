/* SPDX-License-Identifier: BSD-3-Clause */
/* How much may be registered: every ceiling with its origin, and the budget that follows. */
#ifndef PP_MCA_MPOOL_BASE_ESTIMATOR_ESTIMATOR_H
#define PP_MCA_MPOOL_BASE_ESTIMATOR_ESTIMATOR_H

#include "mca/base/mca.h"

#include <pinpool/component_mpool.h>

/* Limits have their reserve taken off. One that nothing sets is PINPOOL_UNLIMITED, with no reserve.
 */
struct pp_budget {
    struct pinpool_amount process_limit; /* the smallest ceiling that is this process's alone */
    struct pinpool_amount process_reserve;
    struct pinpool_amount node_limit; /* the smallest that processes share, undivided */
    struct pinpool_amount node_reserve;
    uint64_t local_size;
};

struct pp_estimate {
    struct pp_budget budget;
};

/* Examines this process on this machine. What cannot be read stays unknown, and is no error. */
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

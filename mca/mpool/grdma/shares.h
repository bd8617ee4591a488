/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How much each member may hold. This is worked out on a private, checked copy of the members'
 * records, since any process of the user can write to the segment.
 *
 * Each total that a member brought is a ceiling. It covers every member whose own total, on the
 * node or in the same cgroup, is no larger. So a job with a small total is held to it, but neither
 * limits a job with a larger one nor is charged for what that one pins.
 *
 * A member's share is the smallest equal part of any ceiling that covers it. Its floor is a quarter
 * of its share, and is kept free for it even before it joins.
 */
#ifndef PP_MCA_MPOOL_GRDMA_SHARES_H
#define PP_MCA_MPOOL_GRDMA_SHARES_H

#include "mca/mpool/grdma/format.h"

struct pp_peer {
    uint64_t member_id; /* 0 for a vacant slot */
    uint64_t share[PP_LEDGER_UNITS];
    unsigned leader;   /* the slot of its job's first member, which holds the job's two counts */
    unsigned present;  /* members of the job that have joined; 0 but in a leader */
    uint64_t expected; /* those, and the ones yet to join; 0 but in a leader */
    struct pp_member_record record;
};

struct pp_shared_ceiling {
    unsigned unit;
    struct pp_bound bound;
    uint64_t absent_floors; /* kept free for the members yet to join */
};

/* Starts zeroed. Only the start of each array is ever touched, so it is best freshly mapped. */
struct pp_shares {
    unsigned extent;
    unsigned ceiling_count;
    bool has_no_floors;                      /* see pp_shares_keep_floors() */
    uint64_t most_if_alone[PP_LEDGER_UNITS]; /* for ordinary charges while extent is 1 */
    struct pp_peer peers[PP_LEDGER_SLOTS];
    struct pp_shared_ceiling ceilings[PP_LEDGER_SLOTS * PP_LEDGER_UNITS * PP_LEDGER_LEVELS];
};

/* What a member would hold if its charge were granted. */
struct pp_proposal {
    unsigned slot;
    enum pinpool_draw draw;
    uint64_t used[PP_LEDGER_UNITS];
    uint64_t drawn[PP_LEDGER_UNITS];
};

/* In each unit, how much is missing under the ceiling where most is. */
struct pp_shortfall {
    uint64_t missing[PP_LEDGER_UNITS];
    const struct pp_shared_ceiling *ceiling[PP_LEDGER_UNITS];
};

static inline uint64_t pp_floor_of(uint64_t share)
{
    return share / 4;
}

static inline bool pp_ceiling_covers(const struct pp_shared_ceiling *ceiling,
                                     const struct pp_peer *peer)
{
    unsigned level = ceiling->bound.cgroup ? PP_LEDGER_CGROUP : PP_LEDGER_NODE;
    const struct pp_bound *own = &peer->record.job.bounds[ceiling->unit][level];

    return peer->member_id && own->cgroup == ceiling->bound.cgroup &&
           own->limit <= ceiling->bound.limit;
}

/* These two return false if the segment is damaged; shares is then of no further use. */
bool pp_shares_refresh(struct pp_shares *shares, const struct pp_segment *segment);
bool pp_shares_assess(const struct pp_shares *shares, const struct pp_segment *segment,
                      const struct pp_proposal *proposal, struct pp_shortfall *shortfall);
/* With false, every share and floor counts as 0 in this copy, until it is called with true. */
void pp_shares_keep_floors(struct pp_shares *shares, bool keep);
/* Leaves a member out until the next refresh. */
void pp_shares_forget(struct pp_shares *shares, unsigned slot);

#endif

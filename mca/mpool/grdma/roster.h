/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A private, checked copy of who is in a book, and the shares and ceilings that follow from it.
 *
 * Each bound that a member brought is a ceiling over every member whose own bound, on the node or
 * in the same cgroup, is no larger. So a job with a small total is held to it, neither limiting a
 * job with a larger one nor being charged for what that one pins.
 */
#ifndef PP_MCA_MPOOL_GRDMA_ROSTER_H
#define PP_MCA_MPOOL_GRDMA_ROSTER_H

#include "mca/mpool/grdma/format.h"

struct pp_peer {
    uint64_t seal; /* 0 for a vacant slot */
    uint64_t share[PP_LEDGER_UNITS];
    /* A job's first member speaks for it. Its seats include the members yet to join. */
    unsigned leader;
    unsigned present; /* 0 but in a leader */
    uint64_t seats;   /* likewise */
    struct pp_tenant tenant;
};

struct pp_roster_ceiling {
    unsigned unit;
    struct pp_bound bound;
    uint64_t absent_floors;
};

/* Starts zeroed. Only the start of each array is ever touched, so it is best freshly mapped. */
struct pp_roster {
    unsigned extent;
    unsigned ceiling_count;
    uint64_t most_if_alone[PP_LEDGER_UNITS]; /* for ordinary charges while extent is 1 */
    struct pp_peer peers[PP_LEDGER_SLOTS];
    struct pp_roster_ceiling ceilings[PP_LEDGER_SLOTS * PP_LEDGER_UNITS * PP_LEDGER_LEVELS];
};

/* What a member would hold if its charge were granted. */
struct pp_bid {
    unsigned slot;
    enum pinpool_draw draw;
    uint64_t used[PP_LEDGER_UNITS];
    uint64_t drawn[PP_LEDGER_UNITS];
};

/* In each unit, how much is missing under the ceiling where most is. */
struct pp_shortfall {
    uint64_t missing[PP_LEDGER_UNITS];
    const struct pp_roster_ceiling *ceiling[PP_LEDGER_UNITS];
};

static inline uint64_t pp_floor_of(uint64_t share)
{
    return share / 4;
}

static inline bool pp_ceiling_covers(const struct pp_roster_ceiling *ceiling,
                                     const struct pp_peer *peer)
{
    unsigned level = ceiling->bound.cgroup ? PP_LEDGER_CGROUP : PP_LEDGER_NODE;
    const struct pp_bound *own = &peer->tenant.job.bounds[ceiling->unit][level];

    return peer->seal && own->cgroup == ceiling->bound.cgroup && own->limit <= ceiling->bound.limit;
}

/* These two return false if the book is damaged; the roster is then of no further use. */
bool pp_roster_refresh(struct pp_roster *roster, const struct pp_book *book);
bool pp_roster_assess(const struct pp_roster *roster, const struct pp_book *book,
                      const struct pp_bid *bid, struct pp_shortfall *shortfall);
/* Leaves a member out until the next refresh. */
void pp_roster_forget(struct pp_roster *roster, unsigned slot);

#endif

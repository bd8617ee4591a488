/* SPDX-License-Identifier: BSD-3-Clause */
/* One process's membership of one ledger: the share of struct pinpool_mpool_component. */
#ifndef PP_MCA_MPOOL_GRDMA_MEMBER_H
#define PP_MCA_MPOOL_GRDMA_MEMBER_H

#include "mca/mpool/grdma/ledger.h"
#include "mca/mpool/grdma/shares.h"

#include <pthread.h>

enum pp_loan_state {
    PP_LOAN_NONE,
    PP_LOAN_PENDING,
    PP_LOAN_REFUSED /* not worth asking again for now */
};

/* What we last asked of one other member. */
struct pp_loan {
    enum pp_loan_state state;
    unsigned unit;
    uint32_t ticket;
    uint64_t member_id; /* if the slot has another by now, the lender has gone */
    uint64_t level;     /* what it was asked to come down to */
    uint64_t amount;    /* its use at the time, less the level */
    uint64_t rung_at;
};

/* The state of borrow.c. Borrowing runs at the same time as charging, so it has its own copy of the
   shares. */
struct pp_borrower {
    uint64_t last_checked;
    uint64_t last_ask_ahead;
    uint64_t ask_ahead_interval;
    struct pp_loan loans[PP_LEDGER_SLOTS];
    struct pp_shares shares;
};

struct pp_member {
    /* Constant after the join. */
    struct pinpool_share_terms terms; /* without the device's name */
    struct pp_member_record record;
    uint64_t timeout;
    struct pp_ledger ledger;

    /* Written under the library's lock. Our slot repeats the first two for the others to read; we
       rely on these, which nobody else can overwrite. */
    _Atomic uint64_t used[PP_LEDGER_UNITS];
    _Atomic uint64_t drawn[PP_LEDGER_UNITS];
    _Atomic uint64_t credited[PP_LEDGER_UNITS]; /* in all, wrapping around */

    /* Any thread writes these; none orders anything else. */
    _Atomic bool fixed; /* there is no ledger to trust, and never will be again */
    _Atomic bool warning_due;
    _Atomic bool granted_wish; /* since we were last short */
    _Atomic uint64_t last_short;
    _Atomic uint64_t calm_needed; /* the time after last_short for which wishes are ignored */

    struct pp_shares shares; /* under the library's lock */
    pthread_mutex_t borrower_lock;
    struct pp_borrower *borrower; /* under that lock; NULL until the first shortage */
};

#define PP_FIXED_SHARE_WARNING "this process keeps to a fixed share, as under mpool=rdma"

static inline uint64_t pp_load_relaxed(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static inline void pp_store_relaxed(_Atomic uint64_t *target, uint64_t value)
{
    atomic_store_explicit(target, value, memory_order_relaxed);
}

/* What the member would hold with that amount more. */
struct pp_proposal pp_member_proposal(const struct pp_member *member, struct pinpool_amount amount,
                                      enum pinpool_draw draw);
/* Brings shares up to date, and returns the PINPOOL_SHORT_OF_ bits of the proposal. For a member on
   a fixed share, even one that this call put there, the shortfall names no ceiling. */
unsigned pp_member_assess(struct pp_member *member, struct pp_shares *shares,
                          const struct pp_proposal *proposal, struct pp_shortfall *shortfall);
uint64_t pp_member_fixed_share(const struct pp_member *member, unsigned unit,
                               enum pinpool_draw draw);
/* The most that it could hold if no other member used anything. */
uint64_t pp_member_largest(const struct pp_member *member, unsigned unit, enum pinpool_draw draw);

/* Goes over to a fixed share. It may run under the library's lock, so it does not log: it rings the
   member's own doorbell, and the answer calls pp_member_warn_if_due(). */
void pp_member_distrust_ledger(struct pp_member *member);
void pp_member_warn_if_due(struct pp_member *member);

void pp_member_note_shortage(struct pp_member *member, uint64_t now);
/* Whether its last shortage is long enough ago for it to grant a wish. */
bool pp_member_is_calm(const struct pp_member *member);

#endif

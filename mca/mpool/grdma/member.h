/* SPDX-License-Identifier: BSD-3-Clause */
/* One process's membership of one ledger: the share of struct pinpool_mpool_component. */
#ifndef PP_MCA_MPOOL_GRDMA_MEMBER_H
#define PP_MCA_MPOOL_GRDMA_MEMBER_H

#include "mca/mpool/grdma/ledger.h"
#include "mca/mpool/grdma/roster.h"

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
    uint64_t seal;
    uint64_t level;
    uint64_t amount; /* by which that was below its use */
    uint64_t rung_at;
};

/* The state of ask and note_pressure, all under its lock. They run beside charge, so they have a
   roster of their own. */
struct pp_borrower {
    pthread_mutex_t lock;
    uint64_t last_tidied;
    uint64_t last_nudge;
    uint64_t nudge_interval;
    struct pp_loan loans[PP_LEDGER_SLOTS];
    struct pp_roster roster;
};

struct pp_member {
    /* Constant after the join. */
    struct pinpool_share_terms terms; /* without the device's name */
    struct pp_tenant tenant;
    uint64_t timeout;
    struct pp_ledger ledger;

    /* Written under the library's lock. This is the truth, which the slot only repeats. */
    _Atomic uint64_t used[PP_LEDGER_UNITS];
    _Atomic uint64_t drawn[PP_LEDGER_UNITS];
    _Atomic uint64_t credited[PP_LEDGER_UNITS]; /* in all, wrapping around */

    /* Any thread writes these; none orders anything else. */
    _Atomic bool fixed; /* there is no ledger to trust, and never will be again */
    _Atomic bool warning_due;
    _Atomic bool granted_wish; /* since we were last short */
    _Atomic uint64_t last_short;
    _Atomic uint64_t calm_needed; /* the time after last_short for which wishes are ignored */

    struct pp_roster roster; /* under the library's lock */
    struct pp_borrower borrower;
};

/* account.c */
unsigned pp_grdma_charge(void *share, struct pinpool_amount amount, enum pinpool_draw draw);
void pp_grdma_credit(void *share, struct pinpool_amount amount);
struct pinpool_amount pp_grdma_largest(void *share, enum pinpool_draw draw);
struct pp_bid pp_member_bid(const struct pp_member *member, struct pinpool_amount amount,
                            enum pinpool_draw draw);
/* Refreshes the roster and weighs the bid: returns the PINPOOL_SHORT_OF_ bits. If the member is on
   a fixed share, by now, the shortfall names no ceiling. */
unsigned pp_member_assess(struct pp_member *member, struct pp_roster *roster,
                          const struct pp_bid *bid, struct pp_shortfall *shortfall);
uint64_t pp_member_fixed_share(const struct pp_member *member, unsigned unit,
                               enum pinpool_draw draw);
/* Goes over to a fixed share. Neither blocks nor logs: the warning is left to the next answer. */
void pp_member_distrust_ledger(struct pp_member *member);

/* ask.c */
int pp_grdma_ask(void *share, struct pinpool_amount amount, enum pinpool_draw draw,
                 uint64_t *deadline);

/* pressure.c */
void pp_grdma_note_pressure(void *share, struct pinpool_amount amount);

/* answer.c */
void pp_grdma_answer(void *share);
void pp_member_note_shortage(struct pp_member *member, uint64_t now);

/* component.c */
void pp_member_warn_if_due(struct pp_member *member);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing and ringing other members. Every function is called under the borrower's lock. */
#ifndef PP_MCA_MPOOL_GRDMA_LENDERS_H
#define PP_MCA_MPOOL_GRDMA_LENDERS_H

#include "mca/mpool/grdma/member.h"
#include "opal/util/thread.h"

#define PP_TIDY_INTERVAL (50 * PP_NS_PER_MS)

/* Another member, as it stands under the ceiling that we are short of. */
struct pp_lender {
    unsigned slot;
    unsigned unit;
    uint64_t used;
    uint64_t share;
    bool behind; /* it has yet to answer an earlier ring */
};

static inline struct pp_mailbox *pp_mailbox_of(const struct pp_member *member, unsigned slot)
{
    return &member->ledger.book->slots[slot].mailbox;
}

static inline uint64_t pp_lender_spare(const struct pp_lender *lender)
{
    return pp_excess(lender->used, pp_floor_of(lender->share));
}

static inline unsigned pp_first_unit(unsigned short_of)
{
    return short_of & PINPOOL_SHORT_OF_BYTES ? PP_LEDGER_BYTES : PP_LEDGER_OBJECTS;
}

/* False for one that cannot help, has refused, or is overdue. */
bool pp_lender_describe(const struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                        unsigned slot, struct pp_lender *lender);
/* The best of those that have not been rung; false if there is none. */
bool pp_lender_pick(const struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                    struct pp_lender *best);
/* A borrower first comes down to its share only, so that other borrowers get their turn. */
uint64_t pp_lender_level_for(const struct pp_lender *lender, uint64_t wanted);
void pp_post_level(_Atomic uint64_t *box, uint64_t level);
/* One that proves dead gives all that it had, and the change of its seal counts as its answer. */
void pp_lender_ring(struct pp_member *member, const struct pp_lender *lender, uint64_t level);
void pp_forget_loans(struct pp_borrower *borrower);
/* Checks the label and reaps the dead, which takes a system call for each member. */
void pp_tidy_unless_done_since(struct pp_member *member, uint64_t then);

#endif

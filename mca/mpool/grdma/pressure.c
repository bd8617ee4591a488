/* SPDX-License-Identifier: BSD-3-Clause */
/* Growing a cache that is too small, at the cost of other members and without waiting. */
#include "mca/mpool/grdma/lenders.h"
#include "opal/util/compiler.h"

#define SHORTEST_NUDGE_INTERVAL PP_NS_PER_MS
#define LONGEST_NUDGE_INTERVAL (64 * PP_NS_PER_MS)
#define REFUSALS_LAST PP_NS_PER_SECOND

/* Whether the last nudge had its effect. A lender that did not come down is passed over. */
static bool review_nudge(struct pp_member *member)
{
    bool worked = false;

    for (unsigned slot = 0; slot < member->borrower.roster.extent; slot++) {
        struct pp_loan *loan = &member->borrower.loans[slot];
        if (loan->state != PP_LOAN_PENDING)
            continue;
        worked = member->ledger.book->slots[slot].used[loan->unit] <= loan->level;
        loan->state = worked ? PP_LOAN_NONE : PP_LOAN_REFUSED;
    }
    return worked;
}

/* Asks one member for the room to grow by a quarter of our share. What a borrower holds of our own
   share is needed back; all else is only wished for. */
static void nudge(struct pp_member *member, struct pinpool_amount amount)
{
    struct pp_roster *roster = &member->borrower.roster;
    const struct pp_peer *self = &roster->peers[member->ledger.slot];
    const struct pp_bid present =
        pp_member_bid(member, (struct pinpool_amount){0}, PINPOOL_DRAW_ORDINARY);
    struct pp_bid grown = present;
    struct pp_shortfall shortfall;
    struct pp_lender lender;

    pp_member_assess(member, roster, &present, &shortfall); /* for an up-to-date share */
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        grown.used[unit] = pp_saturating_sum(
            present.used[unit], PP_MAX(pp_amount_in(amount, unit), self->share[unit] / 4));
    unsigned unit = pp_first_unit(pp_member_assess(member, roster, &grown, &shortfall));
    if (!shortfall.ceiling[unit])
        return;
    if (!pp_lender_pick(member, shortfall.ceiling[unit], &lender)) {
        pp_forget_loans(&member->borrower);
        return;
    }
    struct pp_mailbox *mailbox = pp_mailbox_of(member, lender.slot);
    uint64_t owed =
        PP_MIN(shortfall.missing[unit], pp_excess(self->share[unit], present.used[unit]));
    uint64_t level = pp_lender_level_for(&lender, shortfall.missing[unit]);
    pp_post_level(&mailbox->wished[unit], level);
    if (owed && lender.used > lender.share) {
        level = pp_lender_level_for(&lender, owed);
        pp_post_level(&mailbox->needed[unit], level);
    }
    pp_lender_ring(member, &lender, level);
}

/* This runs on every miss of a full cache, so it nudges less often while that achieves nothing. */
void pp_grdma_note_pressure(void *share, struct pinpool_amount amount)
{
    struct pp_member *member = share;
    struct pp_borrower *borrower = &member->borrower;

    if (member->fixed)
        return;
    uint64_t now = pp_now_ns();
    pp_member_note_shortage(member, now);
    if (pthread_mutex_trylock(&borrower->lock) != 0)
        return;
    if (now >= borrower->last_nudge + borrower->nudge_interval) {
        bool afresh = now >= borrower->last_nudge + REFUSALS_LAST;
        if (afresh)
            pp_forget_loans(borrower);
        borrower->nudge_interval =
            afresh || review_nudge(member)
                ? SHORTEST_NUDGE_INTERVAL
                : PP_MIN(2 * borrower->nudge_interval, LONGEST_NUDGE_INTERVAL);
        pp_tidy_unless_done_since(member, pp_excess(now, PP_TIDY_INTERVAL));
        nudge(member, amount);
        borrower->last_nudge = pp_now_ns();
    }
    pthread_mutex_unlock(&borrower->lock);
}

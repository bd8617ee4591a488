/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/grdma/lenders.h"

#include "opal/util/compiler.h"

bool pp_lender_describe(const struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                        unsigned slot, struct pp_lender *lender)
{
    const struct pp_peer *peer = &member->borrower.roster.peers[slot];
    const struct pp_mailbox *mailbox = pp_mailbox_of(member, slot);

    if (slot == member->ledger.slot || !pp_ceiling_covers(ceiling, peer) ||
        member->borrower.loans[slot].state == PP_LOAN_REFUSED)
        return false;
    uint64_t used = member->ledger.book->slots[slot].used[ceiling->unit];
    uint32_t answered = mailbox->answered;
    *lender = (struct pp_lender){slot, ceiling->unit, PP_MIN(used, PP_LEDGER_MAX_QUANTITY),
                                 peer->share[ceiling->unit], mailbox->rung != answered};
    return pp_lender_spare(lender) &&
           !(lender->behind && pp_ticket_is_after(mailbox->overdue, answered));
}

/* Those that answer come first, and among them whoever is furthest above its share. */
static bool goes_before(const struct pp_lender *a, const struct pp_lender *b)
{
    return a->behind != b->behind ? b->behind : a->used + b->share > b->used + a->share;
}

bool pp_lender_pick(const struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                    struct pp_lender *best)
{
    bool found = false;

    for (unsigned slot = 0; slot < member->borrower.roster.extent; slot++) {
        struct pp_lender lender;
        if (member->borrower.loans[slot].state == PP_LOAN_NONE &&
            pp_lender_describe(member, ceiling, slot, &lender) &&
            (!found || goes_before(&lender, best))) {
            *best = lender;
            found = true;
        }
    }
    return found;
}

uint64_t pp_lender_level_for(const struct pp_lender *lender, uint64_t wanted)
{
    uint64_t lowest = lender->used > lender->share ? lender->share : pp_floor_of(lender->share);

    return PP_MAX(lowest, pp_excess(lender->used, wanted));
}

void pp_post_level(_Atomic uint64_t *box, uint64_t level)
{
    uint64_t found = *box;

    while (found < ~level && !atomic_compare_exchange_weak(box, &found, ~level))
        ;
}

void pp_lender_ring(struct pp_member *member, const struct pp_lender *lender, uint64_t level)
{
    pp_ledger_reap_slot(&member->ledger, lender->slot);
    uint32_t ticket = ++pp_mailbox_of(member, lender->slot)->rung;
    bool rung = pp_folder_ring(&member->ledger.folder, lender->slot);
    uint64_t seal = member->borrower.roster.peers[lender->slot].seal;
    bool gone = member->ledger.book->slots[lender->slot].seal != seal;

    member->borrower.loans[lender->slot] = (struct pp_loan){
        .state = rung || gone ? PP_LOAN_PENDING : PP_LOAN_REFUSED,
        .unit = lender->unit,
        .ticket = ticket,
        .seal = seal,
        .level = level,
        .amount = lender->used - level,
        .rung_at = pp_now_ns(),
    };
}

void pp_forget_loans(struct pp_borrower *borrower)
{
    for (unsigned slot = 0; slot < borrower->roster.extent; slot++)
        borrower->loans[slot].state = PP_LOAN_NONE;
}

void pp_tidy_unless_done_since(struct pp_member *member, uint64_t then)
{
    if (member->borrower.last_tidied > then)
        return;
    if (pp_ledger_label_is_intact(&member->ledger))
        pp_ledger_reap(&member->ledger);
    else
        pp_member_distrust_ledger(member);
    member->borrower.last_tidied = pp_now_ns();
}

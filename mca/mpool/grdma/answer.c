/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving idle registrations up when another member rings. */
#include "mca/mpool/grdma/book.h"
#include "mca/mpool/grdma/member.h"
#include "opal/util/compiler.h"
#include "opal/util/thread.h"

#include <unistd.h>

#define SHORTEST_CALM (50 * PP_NS_PER_MS)
#define LONGEST_CALM (6400 * PP_NS_PER_MS)

/* Hits leave no trace here, so a member that only hits looks asleep and grants wishes. Each time
   that it is short after doing so, it waits twice as long before it grants another. */
void pp_member_note_shortage(struct pp_member *member, uint64_t now)
{
    if (member->granted_wish && atomic_exchange(&member->granted_wish, false)) {
        uint64_t calm = member->calm_needed;
        member->calm_needed = PP_MIN(2 * PP_MAX(calm, SHORTEST_CALM), LONGEST_CALM);
    }
    atomic_store_explicit(&member->last_short, now, memory_order_relaxed);
}

static bool is_calm(const struct pp_member *member)
{
    uint64_t calm = member->calm_needed;
    uint64_t last_short = member->last_short;

    return !last_short || pp_now_ns() >= last_short + PP_MAX(calm, SHORTEST_CALM);
}

/* Empties the mailbox in one unit, and returns how much to give up. */
static uint64_t take_requests(struct pp_member *member, unsigned unit, bool calm)
{
    struct pp_mailbox *mailbox = &member->ledger.own->mailbox;
    uint64_t needed = ~atomic_exchange(&mailbox->needed[unit], 0);
    uint64_t wished = ~atomic_exchange(&mailbox->wished[unit], 0);
    uint64_t used = member->used[unit];

    if (member->fixed)
        return pp_excess(used, pp_member_fixed_share(member, unit, PINPOOL_DRAW_ORDINARY));
    if (!calm || wished >= PP_MIN(needed, used))
        return pp_excess(used, needed);
    member->granted_wish = true;
    return used - wished;
}

/* Returns false if less than that was idle. */
static bool give_up(struct pp_member *member, struct pinpool_amount wanted)
{
    uint64_t bytes = member->credited[PP_LEDGER_BYTES];
    uint64_t objects = member->credited[PP_LEDGER_OBJECTS];

    if (wanted.bytes || wanted.objects)
        member->terms.shed(member->terms.owner, wanted);
    return member->credited[PP_LEDGER_BYTES] - bytes >= wanted.bytes &&
           member->credited[PP_LEDGER_OBJECTS] - objects >= wanted.objects;
}

/* An asker posts its level, takes a ticket and rings. We go the other way round, so a ticket that
   we answer was served, and one that we miss leaves the bell ringing. */
void pp_grdma_answer(void *share)
{
    struct pp_member *member = share;
    struct pp_mailbox *mailbox = &member->ledger.own->mailbox;
    char rings[1024];

    if (read(member->ledger.bell, rings, sizeof rings) < 0)
        return;
    pp_member_warn_if_due(member);
    uint32_t ticket = mailbox->rung;
    bool calm = is_calm(member);
    struct pinpool_amount wanted = {take_requests(member, PP_LEDGER_BYTES, calm),
                                    take_requests(member, PP_LEDGER_OBJECTS, calm)};
    mailbox->ran_dry = !give_up(member, wanted) || member->fixed;
    mailbox->answered = ticket;
    pp_book_wake_all(member->ledger.book);
}

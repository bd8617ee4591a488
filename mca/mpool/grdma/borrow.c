/* SPDX-License-Identifier: BSD-3-Clause */
/* Getting room from other members: waiting for it in ask, and without waiting in note_pressure. */
#include "mca/mpool/grdma/book.h"
#include "mca/mpool/grdma/member.h"
#include "opal/util/compiler.h"
#include "opal/util/thread.h"

#include <errno.h>

/* A credit wakes nobody, so a waiting member looks again this often. */
#define TICK (2 * PP_NS_PER_MS)
/* After this long without an answer others are asked as well, so one that is stopped costs the
   deadline only if nobody else can help. */
#define PATIENCE (10 * PP_NS_PER_MS)
#define TIDY_INTERVAL (50 * PP_NS_PER_MS)
#define SHORTEST_NUDGE_INTERVAL PP_NS_PER_MS
#define LONGEST_NUDGE_INTERVAL (64 * PP_NS_PER_MS)
#define REFUSALS_LAST PP_NS_PER_SECOND

/* Another member, as it stands under the ceiling that we are short of. */
struct lender {
    unsigned slot;
    unsigned unit;
    uint64_t used;
    uint64_t share;
    bool behind; /* it has yet to answer an earlier ring */
};

static struct pp_mailbox *mailbox_of(const struct pp_member *member, unsigned slot)
{
    return &member->ledger.book->slots[slot].mailbox;
}

static uint64_t spare_of(const struct lender *lender)
{
    return pp_excess(lender->used, pp_floor_of(lender->share));
}

/* False for one that cannot help, has refused, or let somebody's deadline pass and is still mute.
 */
static bool describe_lender(const struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                            unsigned slot, struct lender *lender)
{
    const struct pp_peer *peer = &member->borrower.roster.peers[slot];
    const struct pp_mailbox *mailbox = mailbox_of(member, slot);

    if (slot == member->ledger.slot || !pp_ceiling_covers(ceiling, peer) ||
        member->borrower.loans[slot].state == PP_LOAN_REFUSED)
        return false;
    uint64_t used = member->ledger.book->slots[slot].used[ceiling->unit];
    uint32_t answered = mailbox->answered;
    *lender = (struct lender){slot, ceiling->unit, PP_MIN(used, PP_LEDGER_MAX_QUANTITY),
                              peer->share[ceiling->unit], mailbox->rung != answered};
    return spare_of(lender) && !(lender->behind && pp_ticket_is_after(mailbox->overdue, answered));
}

/* Those that answer come first, and among them whoever is furthest above its share. */
static bool goes_before(const struct lender *a, const struct lender *b)
{
    return a->behind != b->behind ? b->behind : a->used + b->share > b->used + a->share;
}

static bool pick_lender(const struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                        struct lender *best)
{
    bool found = false;

    for (unsigned slot = 0; slot < member->borrower.roster.extent; slot++) {
        struct lender lender;
        if (member->borrower.loans[slot].state == PP_LOAN_NONE &&
            describe_lender(member, ceiling, slot, &lender) &&
            (!found || goes_before(&lender, best))) {
            *best = lender;
            found = true;
        }
    }
    return found;
}

/* A borrower first comes down to its share only, so that other borrowers get their turn. */
static uint64_t level_for(const struct lender *lender, uint64_t wanted)
{
    uint64_t lowest = lender->used > lender->share ? lender->share : pp_floor_of(lender->share);

    return PP_MAX(lowest, pp_excess(lender->used, wanted));
}

static void post_level(_Atomic uint64_t *box, uint64_t level)
{
    uint64_t found = *box;

    while (found < ~level && !atomic_compare_exchange_weak(box, &found, ~level))
        ;
}

/* One that proves dead gives all that it had, and the change of its seal counts as its answer. */
static void ring(struct pp_member *member, const struct lender *lender, uint64_t level)
{
    pp_ledger_reap_slot(&member->ledger, lender->slot);
    uint32_t ticket = ++mailbox_of(member, lender->slot)->rung;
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

static void forget_loans(struct pp_borrower *borrower)
{
    for (unsigned slot = 0; slot < borrower->roster.extent; slot++)
        borrower->loans[slot].state = PP_LOAN_NONE;
}

static void collect_answers(struct pp_member *member)
{
    for (unsigned slot = 0; slot < member->borrower.roster.extent; slot++) {
        struct pp_loan *loan = &member->borrower.loans[slot];
        const struct pp_mailbox *mailbox = mailbox_of(member, slot);
        if (member->ledger.book->slots[slot].seal != loan->seal)
            loan->state = PP_LOAN_NONE;
        else if (loan->state == PP_LOAN_PENDING &&
                 !pp_ticket_is_after(loan->ticket, mailbox->answered))
            loan->state = mailbox->ran_dry ? PP_LOAN_REFUSED : PP_LOAN_NONE;
    }
}

/* Tells the whole node, so that the deadline is paid once until that member answers again. */
static void mark_overdue(struct pp_member *member)
{
    for (unsigned slot = 0; slot < member->borrower.roster.extent; slot++) {
        const struct pp_loan *loan = &member->borrower.loans[slot];
        if (loan->state == PP_LOAN_PENDING)
            mailbox_of(member, slot)->overdue = loan->ticket;
    }
}

/* Rings until what is under way covers what is missing. Returns false, sparing everyone's cache, if
   all that they could give would not be enough. */
static bool call_in(struct pp_member *member, const struct pp_roster_ceiling *ceiling,
                    uint64_t missing)
{
    uint64_t now = pp_now_ns();
    uint64_t possible = 0;
    uint64_t expected = 0;
    struct lender lender;

    for (unsigned slot = 0; slot < member->borrower.roster.extent; slot++) {
        const struct pp_loan *loan = &member->borrower.loans[slot];
        if (!describe_lender(member, ceiling, slot, &lender))
            continue;
        possible += spare_of(&lender);
        if (loan->state == PP_LOAN_PENDING && loan->unit == lender.unit &&
            now - loan->rung_at < PATIENCE)
            expected += loan->amount;
    }
    if (possible < missing)
        return false;
    while (expected < missing && pick_lender(member, ceiling, &lender)) {
        uint64_t level = level_for(&lender, missing - expected);
        post_level(&mailbox_of(member, lender.slot)->needed[lender.unit], level);
        ring(member, &lender, level);
        if (member->borrower.loans[lender.slot].state == PP_LOAN_PENDING)
            expected += lender.used - level;
    }
    return true;
}

/* Without this, a busy borrower would refill what it gave up before we could take it. Only a bid
   within our share may hold others back, or two large bids would block each other. */
static void await_room(struct pp_member *member, const struct pp_bid *bid)
{
    const struct pp_peer *self = &member->borrower.roster.peers[member->ledger.slot];

    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        member->ledger.own->awaited[unit] =
            bid && bid->used[unit] <= self->share[unit] ? bid->used[unit] : 0;
}

/* This takes a system call for each member, so it is left out if it was done since then. */
static void tidy_unless_done_since(struct pp_member *member, uint64_t then)
{
    if (member->borrower.last_tidied > then)
        return;
    if (pp_ledger_label_is_intact(&member->ledger))
        pp_ledger_reap(&member->ledger);
    else
        pp_member_distrust_ledger(member);
    member->borrower.last_tidied = pp_now_ns();
}

static unsigned first_unit(unsigned short_of)
{
    return short_of & PINPOOL_SHORT_OF_BYTES ? PP_LEDGER_BYTES : PP_LEDGER_OBJECTS;
}

enum outlook { FITS, UNDER_WAY, HOPELESS };

static enum outlook look_and_ring(struct pp_member *member, struct pinpool_amount amount,
                                  enum pinpool_draw draw)
{
    struct pp_bid bid = pp_member_bid(member, amount, draw);
    struct pp_shortfall shortfall;

    collect_answers(member);
    unsigned short_of = pp_member_assess(member, &member->borrower.roster, &bid, &shortfall);
    unsigned unit = first_unit(short_of);
    if (!short_of)
        return FITS;
    if (!shortfall.ceiling[unit])
        return HOPELESS;
    await_room(member, &bid);
    return call_in(member, shortfall.ceiling[unit], shortfall.missing[unit]) ? UNDER_WAY : HOPELESS;
}

static int wait_for_room(struct pp_member *member, struct pinpool_amount amount,
                         enum pinpool_draw draw, uint64_t deadline)
{
    for (;;) {
        uint64_t now = pp_now_ns();
        tidy_unless_done_since(member, pp_excess(now, TIDY_INTERVAL));
        uint32_t answers = member->ledger.book->answers;
        enum outlook outlook = look_and_ring(member, amount, draw);
        /* The room may be a dead member's, or may have been credited while we were adding up. */
        if (outlook == HOPELESS || (outlook == UNDER_WAY && now >= deadline)) {
            tidy_unless_done_since(member, now);
            outlook = look_and_ring(member, amount, draw);
        }
        if (outlook != UNDER_WAY)
            return outlook == FITS ? 0 : -EAGAIN;
        if (now >= deadline) {
            mark_overdue(member);
            return -EAGAIN;
        }
        pp_book_wait(member->ledger.book, answers, PP_MIN(TICK, deadline - now));
    }
}

/* What would fit now in that unit, or PINPOOL_UNLIMITED. */
static uint64_t room_in(struct pp_member *member, unsigned unit)
{
    const uint64_t too_much = 2 * PP_LEDGER_MAX_QUANTITY;
    struct pp_bid bid = pp_member_bid(member, pp_amount_of(too_much, unit), PINPOOL_DRAW_ORDINARY);
    struct pp_shortfall shortfall;

    pp_member_assess(member, &member->borrower.roster, &bid, &shortfall);
    return shortfall.ceiling[unit] ? pp_excess(too_much, shortfall.missing[unit])
                                   : PINPOOL_UNLIMITED;
}

/* Something outside the ledger, such as a queue pair, uses the device too. The device does not say
   what it lacks, so we ask in whichever unit the others have something above their floors. */
static int make_way(struct pp_member *member, struct pinpool_amount amount, uint64_t deadline)
{
    int result = -EAGAIN;

    for (unsigned unit = 0; result && unit < PP_LEDGER_UNITS; unit++) {
        uint64_t room = room_in(member, unit);
        uint64_t wanted = pp_amount_in(amount, unit);
        if (room != PINPOOL_UNLIMITED && wanted)
            result = wait_for_room(member, pp_amount_of(pp_saturating_sum(room, wanted), unit),
                                   PINPOOL_DRAW_ORDINARY, deadline);
    }
    return result;
}

static bool lock_by(struct pp_member *member, uint64_t deadline)
{
    while (pthread_mutex_trylock(&member->borrower.lock) != 0) {
        if (pp_now_ns() >= deadline)
            return false;
        pp_book_wait(member->ledger.book, member->ledger.book->answers, TICK / 8);
    }
    return true;
}

int pp_grdma_ask(void *share, struct pinpool_amount amount, enum pinpool_draw draw,
                 uint64_t *deadline)
{
    struct pp_member *member = share;
    uint64_t now = pp_now_ns();
    bool expired = *deadline && now >= *deadline;
    int result = -EAGAIN;

    if (!member->ledger.book)
        return result;
    if (!*deadline)
        *deadline = now + member->timeout;
    pp_member_note_shortage(member, now);
    if (!expired && !member->fixed && lock_by(member, *deadline)) {
        forget_loans(&member->borrower);
        result = draw == PINPOOL_DRAW_FORCE ? make_way(member, amount, *deadline)
                                            : wait_for_room(member, amount, draw, *deadline);
        forget_loans(&member->borrower);
        pthread_mutex_unlock(&member->borrower.lock);
    }
    if (result || draw == PINPOOL_DRAW_FORCE) /* no charge follows */
        await_room(member, NULL);
    pp_member_warn_if_due(member);
    return result;
}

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
    struct lender lender;

    pp_member_assess(member, roster, &present, &shortfall); /* for an up-to-date share */
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        grown.used[unit] = pp_saturating_sum(
            present.used[unit], PP_MAX(pp_amount_in(amount, unit), self->share[unit] / 4));
    unsigned unit = first_unit(pp_member_assess(member, roster, &grown, &shortfall));
    if (!shortfall.ceiling[unit])
        return;
    if (!pick_lender(member, shortfall.ceiling[unit], &lender)) {
        forget_loans(&member->borrower);
        return;
    }
    struct pp_mailbox *mailbox = mailbox_of(member, lender.slot);
    uint64_t owed =
        PP_MIN(shortfall.missing[unit], pp_excess(self->share[unit], present.used[unit]));
    uint64_t level = level_for(&lender, shortfall.missing[unit]);
    post_level(&mailbox->wished[unit], level);
    if (owed && lender.used > lender.share) {
        level = level_for(&lender, owed);
        post_level(&mailbox->needed[unit], level);
    }
    ring(member, &lender, level);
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
            forget_loans(borrower);
        borrower->nudge_interval =
            afresh || review_nudge(member)
                ? SHORTEST_NUDGE_INTERVAL
                : PP_MIN(2 * borrower->nudge_interval, LONGEST_NUDGE_INTERVAL);
        tidy_unless_done_since(member, pp_excess(now, TIDY_INTERVAL));
        nudge(member, amount);
        borrower->last_nudge = pp_now_ns();
    }
    pthread_mutex_unlock(&borrower->lock);
}

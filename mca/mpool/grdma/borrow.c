/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Asking other members for room. There are two occasions:
 *
 * - A request does not fit and nothing is idle here. pp_grdma_ask() rings enough lenders to cover
 *   what is missing, and waits for their answers until a deadline.
 * - A request fitted only after an eviction, so the cache is too small. pp_grdma_note_pressure()
 *   asks ahead: it rings one lender and does not wait.
 *
 * A lender is asked to come down to a level, not to give up an amount, so asking twice takes no
 * more than asking once. Its answer reserves nothing for us. The room just appears in the ledger,
 * and an ordinary charge takes it.
 *
 * All of this runs under the borrower's lock.
 */
#include "mca/mpool/grdma/grdma.h"
#include "mca/mpool/grdma/member.h"
#include "mca/mpool/grdma/segment.h"
#include "opal/util/compiler.h"
#include "opal/util/pages.h"
#include "opal/util/thread.h"

#include <errno.h>

/* A credit wakes nobody, so a waiting member looks again this often. */
#define TICK (2 * PP_NS_PER_MS)
/* After this long without an answer others are asked as well, so one that is stopped costs the
   deadline only if nobody else can help. */
#define PATIENCE (10 * PP_NS_PER_MS)
/* A member that is short looks for dead members, and for damage, at most this often. */
#define CHECK_INTERVAL (50 * PP_NS_PER_MS)

#define SHORTEST_ASK_AHEAD_INTERVAL PP_NS_PER_MS
#define LONGEST_ASK_AHEAD_INTERVAL (64 * PP_NS_PER_MS)
/* After this long without asking ahead, lenders that refused are asked again. */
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
    return &member->ledger.segment->slots[slot].mailbox;
}

static uint64_t spare_of(const struct lender *lender)
{
    return pp_excess(lender->used, pp_floor_of(lender->share));
}

static unsigned first_unit(unsigned short_of)
{
    return short_of & PINPOOL_SHORT_OF_BYTES ? PP_LEDGER_BYTES : PP_LEDGER_OBJECTS;
}

/* False for one that cannot help, has refused, or has let a deadline pass. */
static bool describe_lender(const struct pp_member *member, const struct pp_shared_ceiling *ceiling,
                            unsigned slot, struct lender *lender)
{
    const struct pp_peer *peer = &member->borrower->shares.peers[slot];
    const struct pp_mailbox *mailbox = mailbox_of(member, slot);

    if (slot == member->ledger.slot || !pp_ceiling_covers(ceiling, peer) ||
        member->borrower->loans[slot].state == PP_LOAN_REFUSED)
        return false;
    uint64_t used = member->ledger.segment->slots[slot].used[ceiling->unit];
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

/* The best of those that have not been rung; false if there is none. */
static bool pick_lender(const struct pp_member *member, const struct pp_shared_ceiling *ceiling,
                        struct lender *best)
{
    bool found = false;

    for (unsigned slot = 0; slot < member->borrower->shares.extent; slot++) {
        struct lender lender;
        if (member->borrower->loans[slot].state == PP_LOAN_NONE &&
            describe_lender(member, ceiling, slot, &lender) &&
            (!found || goes_before(&lender, best))) {
            *best = lender;
            found = true;
        }
    }
    return found;
}

/* A lender that has itself borrowed is first asked to come down to its share only, so that the
   other borrowers give theirs back before anyone goes below a share. */
static uint64_t level_for(const struct lender *lender, uint64_t wanted)
{
    uint64_t lowest = lender->used > lender->share ? lender->share : pp_floor_of(lender->share);

    return PP_MAX(lowest, pp_excess(lender->used, wanted));
}

/* Of the levels that several members post, the lowest stands. */
static void post_level(_Atomic uint64_t *box, uint64_t level)
{
    uint64_t found = *box;

    while (found < ~level && !atomic_compare_exchange_weak(box, &found, ~level))
        ;
}

/* If the lender proves to be dead, its slot is cleared, which frees all that it had and counts as
   its answer. */
static void ring_lender(struct pp_member *member, const struct lender *lender, uint64_t level)
{
    pp_ledger_reap_slot(&member->ledger, lender->slot);
    uint32_t ticket = ++mailbox_of(member, lender->slot)->rung;
    bool rung = pp_folder_ring(&member->ledger.folder, lender->slot);
    uint64_t member_id = member->borrower->shares.peers[lender->slot].member_id;
    bool gone = member->ledger.segment->slots[lender->slot].member_id != member_id;

    member->borrower->loans[lender->slot] = (struct pp_loan){
        .state = rung || gone ? PP_LOAN_PENDING : PP_LOAN_REFUSED,
        .unit = lender->unit,
        .ticket = ticket,
        .member_id = member_id,
        .level = level,
        .amount = lender->used - level,
        .rung_at = pp_now_ns(),
    };
}

static void forget_loans(struct pp_borrower *borrower)
{
    for (unsigned slot = 0; slot < borrower->shares.extent; slot++)
        borrower->loans[slot].state = PP_LOAN_NONE;
}

/* Checks the header and clears the slots of dead members, which takes a system call for each
   member. */
static void check_ledger_unless_done_since(struct pp_member *member, uint64_t then)
{
    if (member->borrower->last_checked > then)
        return;
    if (pp_ledger_header_is_intact(&member->ledger))
        pp_ledger_reap(&member->ledger);
    else
        pp_member_distrust_ledger(member);
    member->borrower->last_checked = pp_now_ns();
}

static void collect_answers(struct pp_member *member)
{
    for (unsigned slot = 0; slot < member->borrower->shares.extent; slot++) {
        struct pp_loan *loan = &member->borrower->loans[slot];
        const struct pp_mailbox *mailbox = mailbox_of(member, slot);
        if (member->ledger.segment->slots[slot].member_id != loan->member_id)
            loan->state = PP_LOAN_NONE;
        else if (loan->state == PP_LOAN_PENDING &&
                 !pp_ticket_is_after(loan->ticket, mailbox->answered))
            loan->state = mailbox->ran_dry ? PP_LOAN_REFUSED : PP_LOAN_NONE;
    }
}

/* Marks the lenders that did not answer in time. No member waits for them again until they have
   answered, so a stopped process costs the node one deadline and not one for each request. */
static void mark_overdue(struct pp_member *member)
{
    for (unsigned slot = 0; slot < member->borrower->shares.extent; slot++) {
        const struct pp_loan *loan = &member->borrower->loans[slot];
        if (loan->state == PP_LOAN_PENDING)
            mailbox_of(member, slot)->overdue = loan->ticket;
    }
}

/* Rings lenders until the answers that we expect cover what is missing. If all that the lenders
   could give would not be enough, it returns false and rings nobody, which spares their caches. */
static bool ring_lenders(struct pp_member *member, const struct pp_shared_ceiling *ceiling,
                         uint64_t missing)
{
    uint64_t now = pp_now_ns();
    uint64_t possible = 0;
    uint64_t expected = 0;
    struct lender lender;

    for (unsigned slot = 0; slot < member->borrower->shares.extent; slot++) {
        const struct pp_loan *loan = &member->borrower->loans[slot];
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
        ring_lender(member, &lender, level);
        if (member->borrower->loans[lender.slot].state == PP_LOAN_PENDING)
            expected += lender.used - level;
    }
    return true;
}

/* Tells members that are above their share to leave this room free; NULL ends that. Otherwise a
   busy one would refill what it gave up before we could take it. Only a proposal within our share
   is announced, or two large ones would block each other. */
static void reserve_room(struct pp_member *member, const struct pp_proposal *proposal)
{
    if (!pp_ledger_holds_slot(&member->ledger))
        return;
    const struct pp_peer *self =
        proposal ? &member->borrower->shares.peers[member->ledger.slot] : NULL;
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        member->ledger.own->awaited[unit] =
            proposal && proposal->used[unit] <= self->share[unit] ? proposal->used[unit] : 0;
}

enum outlook { FITS, UNDER_WAY, HOPELESS };

static enum outlook look_and_ring(struct pp_member *member, struct pinpool_amount amount,
                                  enum pinpool_draw draw)
{
    struct pp_proposal proposal = pp_member_proposal(member, amount, draw);
    struct pp_shortfall shortfall;

    collect_answers(member);
    unsigned short_of = pp_member_assess(member, &member->borrower->shares, &proposal, &shortfall);
    unsigned unit = first_unit(short_of);
    if (!short_of)
        return FITS;
    if (!shortfall.ceiling[unit])
        return HOPELESS;
    reserve_room(member, &proposal);
    return ring_lenders(member, shortfall.ceiling[unit], shortfall.missing[unit]) ? UNDER_WAY
                                                                                  : HOPELESS;
}

static bool fits(struct pp_member *member, struct pinpool_amount amount, enum pinpool_draw draw)
{
    struct pp_proposal proposal = pp_member_proposal(member, amount, draw);
    struct pp_shortfall shortfall;

    return !pp_member_assess(member, &member->borrower->shares, &proposal, &shortfall);
}

static int wait_for_room(struct pp_member *member, struct pinpool_amount amount,
                         enum pinpool_draw draw, uint64_t deadline)
{
    for (;;) {
        uint64_t now = pp_now_ns();
        check_ledger_unless_done_since(member, pp_excess(now, CHECK_INTERVAL));
        uint32_t answers = member->ledger.segment->answers;
        enum outlook outlook = look_and_ring(member, amount, draw);
        /* The room may be a dead member's, or may have been credited while we were adding up. */
        if (outlook == HOPELESS) {
            check_ledger_unless_done_since(member, now);
            outlook = look_and_ring(member, amount, draw);
        }
        if (outlook != UNDER_WAY)
            return outlook == FITS ? 0 : -EAGAIN;
        if (now >= deadline) {
            mark_overdue(member);
            check_ledger_unless_done_since(member, now);
            return fits(member, amount, draw) ? 0 : -EAGAIN;
        }
        pp_segment_wait(member->ledger.segment, answers, PP_MIN(TICK, deadline - now));
    }
}

/* What would fit now in that unit, or PINPOOL_UNLIMITED. It is found by proposing too much, and
   seeing what is missing. */
static uint64_t room_in(struct pp_member *member, unsigned unit)
{
    const uint64_t too_much = 2 * PP_LEDGER_MAX_QUANTITY;
    struct pp_proposal proposal =
        pp_member_proposal(member, pp_amount_of(too_much, unit), PINPOOL_DRAW_ORDINARY);
    struct pp_shortfall shortfall;

    pp_member_assess(member, &member->borrower->shares, &proposal, &shortfall);
    return shortfall.ceiling[unit] ? pp_excess(too_much, shortfall.missing[unit])
                                   : PINPOOL_UNLIMITED;
}

/* The ceiling that a cgroup's rdma.max sets for this member, or NULL. Queues count against it too,
   so it can be full while the ledger, which counts only registrations, shows room. */
static const struct pp_shared_ceiling *cgroup_ceiling(const struct pp_member *member)
{
    const struct pp_shares *shares = &member->borrower->shares;

    for (unsigned i = 0; i < shares->ceiling_count; i++) {
        const struct pp_shared_ceiling *ceiling = &shares->ceilings[i];
        if (ceiling->unit == PP_LEDGER_OBJECTS && ceiling->bound.cgroup &&
            pp_ceiling_covers(ceiling, &shares->peers[member->ledger.slot]))
            return ceiling;
    }
    return NULL;
}

static int ask_beyond_the_room(struct pp_member *member, struct pinpool_amount amount,
                               unsigned unit, uint64_t deadline)
{
    uint64_t room = room_in(member, unit);
    uint64_t wanted = pp_amount_in(amount, unit);

    if (room == PINPOOL_UNLIMITED || !wanted)
        return -EAGAIN;
    return wait_for_room(member, pp_amount_of(pp_saturating_sum(room, wanted), unit),
                         PINPOOL_DRAW_ORDINARY, deadline);
}

/* The ledger had room but the device refused, so something outside the ledger, such as a queue
   pair, uses the device too. We therefore ask for the amount on top of the room that there seems to
   be. The device does not say which unit it lacks, so each is tried. Last, under rdma.max, lenders
   go below their floors: an idle registration must not cost a neighbour its queue. */
static int ask_after_device_refusal(struct pp_member *member, struct pinpool_amount amount,
                                    uint64_t deadline)
{
    int result = -EAGAIN;

    for (unsigned unit = 0; result && unit < PP_LEDGER_UNITS; unit++)
        result = ask_beyond_the_room(member, amount, unit, deadline);
    if (result && !member->fixed && cgroup_ceiling(member)) {
        pp_shares_keep_floors(&member->borrower->shares, false);
        result = ask_beyond_the_room(member, amount, PP_LEDGER_OBJECTS, deadline);
        pp_shares_keep_floors(&member->borrower->shares, true);
    }
    return result;
}

/* Under the lock. Most processes never borrow, and mlockall() would count these 400 KiB too. */
static struct pp_borrower *map_borrower(struct pp_member *member)
{
    if (!member->borrower)
        member->borrower = pp_pages_map(sizeof *member->borrower);
    return member->borrower;
}

static bool lock_by(struct pp_member *member, uint64_t deadline)
{
    while (pthread_mutex_trylock(&member->borrower_lock) != 0) {
        if (pp_now_ns() >= deadline)
            return false;
        pp_segment_wait(member->ledger.segment, member->ledger.segment->answers, TICK / 8);
    }
    return true;
}

static int borrow(struct pp_member *member, struct pinpool_amount amount, enum pinpool_draw draw,
                  uint64_t deadline)
{
    forget_loans(member->borrower);
    int result = draw == PINPOOL_DRAW_FORCE ? ask_after_device_refusal(member, amount, deadline)
                                            : wait_for_room(member, amount, draw, deadline);
    forget_loans(member->borrower);
    return result;
}

int pp_grdma_ask(void *share, struct pinpool_amount amount, enum pinpool_draw draw,
                 uint64_t *deadline)
{
    struct pp_member *member = share;
    uint64_t now = pp_now_ns();
    bool expired = *deadline && now >= *deadline;
    int result = -EAGAIN;

    if (!member->ledger.segment)
        return result;
    if (!*deadline)
        *deadline = now + member->timeout;
    pp_member_note_shortage(member, now);
    if (!expired && !member->fixed && lock_by(member, *deadline)) {
        if (map_borrower(member))
            result = borrow(member, amount, draw, *deadline);
        pthread_mutex_unlock(&member->borrower_lock);
    }
    if (result || draw == PINPOOL_DRAW_FORCE) /* no charge follows */
        reserve_room(member, NULL);
    pp_member_warn_if_due(member);
    return result;
}

/* A lender that did not come down to its level is passed over from now on. */
static bool last_ask_ahead_worked(struct pp_member *member)
{
    bool worked = false;

    for (unsigned slot = 0; slot < member->borrower->shares.extent; slot++) {
        struct pp_loan *loan = &member->borrower->loans[slot];
        if (loan->state != PP_LOAN_PENDING)
            continue;
        worked = member->ledger.segment->slots[slot].used[loan->unit] <= loan->level;
        loan->state = worked ? PP_LOAN_NONE : PP_LOAN_REFUSED;
    }
    return worked;
}

/* Asks one member for the room to grow by a quarter of our share. The part of our own share that it
   has borrowed is posted as needed, and the rest only as wished for. */
static void ask_ahead(struct pp_member *member, struct pinpool_amount amount)
{
    struct pp_shares *shares = &member->borrower->shares;
    const struct pp_peer *self = &shares->peers[member->ledger.slot];
    const struct pp_proposal present =
        pp_member_proposal(member, (struct pinpool_amount){0}, PINPOOL_DRAW_ORDINARY);
    struct pp_proposal grown = present;
    struct pp_shortfall shortfall;
    struct lender lender;

    pp_member_assess(member, shares, &present, &shortfall); /* for an up-to-date share */
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        grown.used[unit] = pp_saturating_sum(
            present.used[unit], PP_MAX(pp_amount_in(amount, unit), self->share[unit] / 4));
    unsigned unit = first_unit(pp_member_assess(member, shares, &grown, &shortfall));
    /* If the ledger has the room, it is the kernel's count that made us evict. */
    if (!shortfall.missing[unit]) {
        shortfall.ceiling[unit] = cgroup_ceiling(member);
        shortfall.missing[unit] = grown.used[unit] - present.used[unit];
    }
    if (!shortfall.ceiling[unit])
        return;
    if (!pick_lender(member, shortfall.ceiling[unit], &lender)) {
        forget_loans(member->borrower);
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
    ring_lender(member, &lender, level);
}

/* This runs on every miss of a full cache, so it asks less often while that achieves nothing. */
void pp_grdma_note_pressure(void *share, struct pinpool_amount amount)
{
    struct pp_member *member = share;

    if (member->fixed)
        return;
    uint64_t now = pp_now_ns();
    pp_member_note_shortage(member, now);
    if (pthread_mutex_trylock(&member->borrower_lock) != 0)
        return;
    struct pp_borrower *borrower = map_borrower(member);
    if (borrower && now >= borrower->last_ask_ahead + borrower->ask_ahead_interval) {
        bool afresh = now >= borrower->last_ask_ahead + REFUSALS_LAST;
        if (afresh)
            forget_loans(borrower);
        borrower->ask_ahead_interval =
            afresh || last_ask_ahead_worked(member)
                ? SHORTEST_ASK_AHEAD_INTERVAL
                : PP_MIN(2 * borrower->ask_ahead_interval, LONGEST_ASK_AHEAD_INTERVAL);
        check_ledger_unless_done_since(member, pp_excess(now, CHECK_INTERVAL));
        ask_ahead(member, amount);
        borrower->last_ask_ahead = pp_now_ns();
    }
    pthread_mutex_unlock(&member->borrower_lock);
}

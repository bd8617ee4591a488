/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/grdma/roster.h"

#include "opal/util/compiler.h"

#include <string.h>

static unsigned find_leader(const struct pp_roster *roster, unsigned slot)
{
    const struct pp_job_terms *job = &roster->peers[slot].tenant.job;

    for (unsigned i = 0; i < slot; i++) {
        if (roster->peers[i].present && memcmp(&roster->peers[i].tenant.job, job, sizeof *job) == 0)
            return i;
    }
    return slot;
}

/* More members than the local size are several jobs, so seats come in multiples of it. */
static void count_seats(struct pp_roster *roster)
{
    for (unsigned slot = 0; slot < roster->extent; slot++) {
        struct pp_peer *peer = &roster->peers[slot];
        peer->present = 0;
        peer->seats = 0;
        if (!peer->seal)
            continue;
        peer->leader = find_leader(roster, slot);
        struct pp_peer *leader = &roster->peers[peer->leader];
        if (++leader->present > leader->seats)
            leader->seats += leader->tenant.job.local_size;
        for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
            peer->share[unit] = peer->tenant.process_limit[unit];
    }
}

static void add_ceiling(struct pp_roster *roster, unsigned unit, const struct pp_bound *bound)
{
    if (bound->limit == PINPOOL_UNLIMITED)
        return;
    for (unsigned i = 0; i < roster->ceiling_count; i++) {
        const struct pp_roster_ceiling *known = &roster->ceilings[i];
        if (known->unit == unit && memcmp(&known->bound, bound, sizeof *bound) == 0)
            return;
    }
    roster->ceilings[roster->ceiling_count++] =
        (struct pp_roster_ceiling){.unit = unit, .bound = *bound};
}

static void list_ceilings(struct pp_roster *roster)
{
    roster->ceiling_count = 0;
    for (unsigned slot = 0; slot < roster->extent; slot++) {
        const struct pp_peer *peer = &roster->peers[slot];
        for (unsigned unit = 0; peer->present && unit < PP_LEDGER_UNITS; unit++) {
            for (unsigned level = 0; level < PP_LEDGER_LEVELS; level++)
                add_ceiling(roster, unit, &peer->tenant.job.bounds[unit][level]);
        }
    }
}

/* A share is at most an equal part of each ceiling over it, so floors fill at most a quarter. */
static void divide(struct pp_roster *roster, const struct pp_roster_ceiling *ceiling)
{
    uint64_t seats = 0;

    for (unsigned slot = 0; slot < roster->extent; slot++) {
        if (pp_ceiling_covers(ceiling, &roster->peers[slot]))
            seats += roster->peers[slot].seats;
    }
    uint64_t part = ceiling->bound.limit / PP_MAX(seats, 1);
    for (unsigned slot = 0; slot < roster->extent; slot++) {
        uint64_t *share = &roster->peers[slot].share[ceiling->unit];
        if (pp_ceiling_covers(ceiling, &roster->peers[slot]))
            *share = PP_MIN(*share, part);
    }
}

static void add_absent_floors(const struct pp_roster *roster, struct pp_roster_ceiling *ceiling)
{
    for (unsigned slot = 0; slot < roster->extent; slot++) {
        const struct pp_peer *peer = &roster->peers[slot];
        if (pp_ceiling_covers(ceiling, peer))
            ceiling->absent_floors +=
                (peer->seats - peer->present) * pp_floor_of(peer->share[ceiling->unit]);
    }
}

static void derive(struct pp_roster *roster)
{
    count_seats(roster);
    list_ceilings(roster);
    for (unsigned i = 0; i < roster->ceiling_count; i++)
        divide(roster, &roster->ceilings[i]);
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        roster->most_if_alone[unit] = PP_LEDGER_MAX_QUANTITY;
    for (unsigned i = 0; i < roster->ceiling_count; i++) {
        struct pp_roster_ceiling *ceiling = &roster->ceilings[i];
        uint64_t *most = &roster->most_if_alone[ceiling->unit];
        add_absent_floors(roster, ceiling);
        *most = PP_MIN(*most, ceiling->bound.limit - ceiling->absent_floors);
    }
}

/* A slot whose seal changes under us counts as vacant. That is safe: its next tenant has yet to
   charge, and will then see whatever we published before this refresh. */
static bool copy_tenant(struct pp_peer *peer, const struct pp_slot *slot)
{
    uint64_t seal = slot->seal;
    uint64_t words[PP_TENANT_WORDS];

    for (size_t i = 0; i < PP_TENANT_WORDS; i++)
        words[i] = slot->tenant[i];
    memcpy(&peer->tenant, words, sizeof words);
    peer->seal = slot->seal == seal ? seal : 0;
    return !peer->seal ||
           (seal == pp_ledger_checksum(words, sizeof words) && pp_tenant_is_valid(&peer->tenant));
}

static PP_NOINLINE bool catch_up(struct pp_roster *roster, const struct pp_book *book)
{
    uint64_t extent = book->extent;

    if (extent < roster->extent || extent > PP_LEDGER_SLOTS)
        return false;
    roster->extent = (unsigned)extent;
    for (unsigned slot = 0; slot < extent; slot++) {
        struct pp_peer *peer = &roster->peers[slot];
        if (book->slots[slot].seal != peer->seal && !copy_tenant(peer, &book->slots[slot]))
            return false;
    }
    derive(roster);
    return true;
}

bool pp_roster_refresh(struct pp_roster *roster, const struct pp_book *book)
{
    bool changed = book->extent != roster->extent;

    for (unsigned slot = 0; slot < roster->extent; slot++)
        changed |= book->slots[slot].seal != roster->peers[slot].seal;
    return !changed || catch_up(roster, book);
}

void pp_roster_forget(struct pp_roster *roster, unsigned slot)
{
    roster->peers[slot].seal = 0;
    derive(roster);
}

/* Sums over everyone under one ceiling. */
struct tally {
    uint64_t used;
    uint64_t claimed; /* as used, but nobody counts for less than is kept free for it */
    uint64_t drawn;
};

static bool add_others(const struct pp_roster *roster, const struct pp_book *book,
                       const struct pp_roster_ceiling *ceiling, const struct pp_bid *bid,
                       struct tally *tally)
{
    unsigned unit = ceiling->unit;
    bool borrowing = bid->used[unit] > roster->peers[bid->slot].share[unit];

    for (unsigned slot = 0; slot < roster->extent; slot++) {
        const struct pp_peer *peer = &roster->peers[slot];
        if (slot == bid->slot || !pp_ceiling_covers(ceiling, peer))
            continue;
        uint64_t used = book->slots[slot].used[unit];
        uint64_t drawn = book->slots[slot].drawn[unit];
        uint64_t awaited = borrowing ? book->slots[slot].awaited[unit] : 0;
        uint64_t kept = PP_MAX(pp_floor_of(peer->share[unit]), PP_MIN(awaited, peer->share[unit]));
        if (used > PP_LEDGER_MAX_QUANTITY)
            return false;
        tally->used += used;
        tally->claimed += PP_MAX(used, kept);
        tally->drawn += PP_MIN(drawn, used);
    }
    return true;
}

static uint64_t missing_under(const struct pp_bound *bound, const struct tally *tally,
                              enum pinpool_draw draw, bool within_floor)
{
    if (draw == PINPOOL_DRAW_ORDINARY) {
        /* What others drew from the reserve does not take a floor away. */
        return within_floor
                   ? pp_excess(tally->used, bound->limit + PP_MIN(tally->drawn, bound->reserve))
                   : pp_excess(tally->claimed, bound->limit);
    }
    /* The floors of a job that came late may be overdrawn. The reserve is there all the same. */
    uint64_t all = bound->limit + bound->reserve;
    uint64_t for_floors =
        PP_MIN(pp_excess(tally->claimed, all), pp_excess(tally->drawn, bound->reserve));
    return PP_MAX(pp_excess(tally->used, all), within_floor ? 0 : for_floors);
}

bool pp_roster_assess(const struct pp_roster *roster, const struct pp_book *book,
                      const struct pp_bid *bid, struct pp_shortfall *shortfall)
{
    const struct pp_peer *self = &roster->peers[bid->slot];

    *shortfall = (struct pp_shortfall){0};
    for (unsigned i = 0; i < roster->ceiling_count; i++) {
        const struct pp_roster_ceiling *ceiling = &roster->ceilings[i];
        unsigned unit = ceiling->unit;
        if (!pp_ceiling_covers(ceiling, self))
            continue;
        /* Capped where it is too large for any ceiling, and too small to overflow a sum. */
        uint64_t used = PP_MIN(bid->used[unit], 4 * PP_LEDGER_MAX_QUANTITY);
        struct tally tally = {used, used + ceiling->absent_floors, PP_MIN(bid->drawn[unit], used)};
        if (!add_others(roster, book, ceiling, bid, &tally))
            return false;
        uint64_t missing = missing_under(&ceiling->bound, &tally, bid->draw,
                                         used <= pp_floor_of(self->share[unit]));
        if (missing > shortfall->missing[unit]) {
            shortfall->missing[unit] = missing;
            shortfall->ceiling[unit] = ceiling;
        }
    }
    return true;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/grdma/shares.h"

#include "opal/util/compiler.h"

#include <string.h>

static unsigned find_leader(const struct pp_shares *shares, unsigned slot)
{
    const struct pp_job_terms *job = &shares->peers[slot].record.job;

    for (unsigned i = 0; i < slot; i++) {
        if (shares->peers[i].present && memcmp(&shares->peers[i].record.job, job, sizeof *job) == 0)
            return i;
    }
    return slot;
}

/* Members that agree in their terms but outnumber the local size are several jobs. So the number
   expected is the next multiple of the local size. */
static void count_members(struct pp_shares *shares)
{
    for (unsigned slot = 0; slot < shares->extent; slot++) {
        struct pp_peer *peer = &shares->peers[slot];
        peer->present = 0;
        peer->expected = 0;
        if (!peer->member_id)
            continue;
        peer->leader = find_leader(shares, slot);
        struct pp_peer *leader = &shares->peers[peer->leader];
        if (++leader->present > leader->expected)
            leader->expected += leader->record.job.local_size;
        for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
            peer->share[unit] = peer->record.process_limit[unit];
    }
}

static void add_ceiling(struct pp_shares *shares, unsigned unit, const struct pp_bound *bound)
{
    if (bound->limit == PINPOOL_UNLIMITED)
        return;
    for (unsigned i = 0; i < shares->ceiling_count; i++) {
        const struct pp_shared_ceiling *known = &shares->ceilings[i];
        if (known->unit == unit && memcmp(&known->bound, bound, sizeof *bound) == 0)
            return;
    }
    shares->ceilings[shares->ceiling_count++] =
        (struct pp_shared_ceiling){.unit = unit, .bound = *bound};
}

static void list_ceilings(struct pp_shares *shares)
{
    shares->ceiling_count = 0;
    for (unsigned slot = 0; slot < shares->extent; slot++) {
        const struct pp_peer *peer = &shares->peers[slot];
        for (unsigned unit = 0; peer->present && unit < PP_LEDGER_UNITS; unit++) {
            for (unsigned level = 0; level < PP_LEDGER_LEVELS; level++)
                add_ceiling(shares, unit, &peer->record.job.bounds[unit][level]);
        }
    }
}

/* A share is at most an equal part of each ceiling over it, so floors fill at most a quarter. */
static void divide(struct pp_shares *shares, const struct pp_shared_ceiling *ceiling)
{
    uint64_t expected = 0;

    for (unsigned slot = 0; slot < shares->extent; slot++) {
        if (pp_ceiling_covers(ceiling, &shares->peers[slot]))
            expected += shares->peers[slot].expected;
    }
    uint64_t part = shares->has_no_floors ? 0 : ceiling->bound.limit / PP_MAX(expected, 1);
    for (unsigned slot = 0; slot < shares->extent; slot++) {
        uint64_t *share = &shares->peers[slot].share[ceiling->unit];
        if (pp_ceiling_covers(ceiling, &shares->peers[slot]))
            *share = PP_MIN(*share, part);
    }
}

static void add_absent_floors(const struct pp_shares *shares, struct pp_shared_ceiling *ceiling)
{
    for (unsigned slot = 0; slot < shares->extent; slot++) {
        const struct pp_peer *peer = &shares->peers[slot];
        if (pp_ceiling_covers(ceiling, peer))
            ceiling->absent_floors +=
                (peer->expected - peer->present) * pp_floor_of(peer->share[ceiling->unit]);
    }
}

static void derive(struct pp_shares *shares)
{
    count_members(shares);
    list_ceilings(shares);
    for (unsigned i = 0; i < shares->ceiling_count; i++)
        divide(shares, &shares->ceilings[i]);
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++)
        shares->most_if_alone[unit] = PP_LEDGER_MAX_QUANTITY;
    for (unsigned i = 0; i < shares->ceiling_count; i++) {
        struct pp_shared_ceiling *ceiling = &shares->ceilings[i];
        uint64_t *most = &shares->most_if_alone[ceiling->unit];
        add_absent_floors(shares, ceiling);
        *most = PP_MIN(*most, ceiling->bound.limit - ceiling->absent_floors);
    }
}

/* A slot whose member changes during the copy counts as vacant. That is safe: the new member has
   yet to charge, and will then see whatever we published before this refresh. Returns false for a
   damaged record. */
static bool copy_record(struct pp_peer *peer, const struct pp_slot *slot)
{
    uint64_t member_id = slot->member_id;
    uint64_t words[PP_RECORD_WORDS];

    for (size_t i = 0; i < PP_RECORD_WORDS; i++)
        words[i] = slot->record[i];
    memcpy(&peer->record, words, sizeof words);
    peer->member_id = slot->member_id == member_id ? member_id : 0;
    return !peer->member_id ||
           (member_id == pp_hash(words, sizeof words) && pp_record_is_valid(&peer->record));
}

static PP_NOINLINE bool catch_up(struct pp_shares *shares, const struct pp_segment *segment)
{
    uint64_t extent = segment->extent;

    if (extent < shares->extent || extent > PP_LEDGER_SLOTS)
        return false;
    shares->extent = (unsigned)extent;
    for (unsigned slot = 0; slot < extent; slot++) {
        struct pp_peer *peer = &shares->peers[slot];
        if (segment->slots[slot].member_id != peer->member_id &&
            !copy_record(peer, &segment->slots[slot]))
            return false;
    }
    derive(shares);
    return true;
}

bool pp_shares_refresh(struct pp_shares *shares, const struct pp_segment *segment)
{
    bool changed = segment->extent != shares->extent;

    for (unsigned slot = 0; slot < shares->extent; slot++)
        changed |= segment->slots[slot].member_id != shares->peers[slot].member_id;
    return !changed || catch_up(shares, segment);
}

void pp_shares_keep_floors(struct pp_shares *shares, bool keep)
{
    shares->has_no_floors = !keep;
    derive(shares);
}

void pp_shares_forget(struct pp_shares *shares, unsigned slot)
{
    shares->peers[slot].member_id = 0;
    derive(shares);
}

/* Sums over everyone under one ceiling. */
struct tally {
    uint64_t used;
    uint64_t claimed; /* as used, but nobody counts for less than is kept free for it */
    uint64_t drawn;
};

static bool add_others(const struct pp_shares *shares, const struct pp_segment *segment,
                       const struct pp_shared_ceiling *ceiling, const struct pp_proposal *proposal,
                       struct tally *tally)
{
    unsigned unit = ceiling->unit;
    bool borrowing = proposal->used[unit] > shares->peers[proposal->slot].share[unit];

    for (unsigned slot = 0; slot < shares->extent; slot++) {
        const struct pp_peer *peer = &shares->peers[slot];
        if (slot == proposal->slot || !pp_ceiling_covers(ceiling, peer))
            continue;
        uint64_t used = segment->slots[slot].used[unit];
        uint64_t drawn = segment->slots[slot].drawn[unit];
        uint64_t awaited = borrowing ? segment->slots[slot].awaited[unit] : 0;
        uint64_t kept = PP_MAX(pp_floor_of(peer->share[unit]), PP_MIN(awaited, peer->share[unit]));
        if (used > PP_LEDGER_MAX_QUANTITY)
            return false;
        tally->used += used;
        tally->claimed += PP_MAX(used, kept);
        tally->drawn += PP_MIN(drawn, used);
    }
    return true;
}

/* A member may have its floor even if the other floors cannot all be kept, and whatever others drew
   from the reserve. Beyond its floor, it must leave theirs free. */
static uint64_t missing_for_ordinary(const struct pp_bound *bound, const struct tally *tally,
                                     bool within_floor)
{
    if (within_floor)
        return pp_excess(tally->used, bound->limit + PP_MIN(tally->drawn, bound->reserve));
    return pp_excess(tally->claimed, bound->limit);
}

/* Others may already hold the floors of a job that came late. That must not put the reserve out of
   reach, so the floors count only against what is drawn beyond the reserve's size. */
static uint64_t missing_with_reserve(const struct pp_bound *bound, const struct tally *tally,
                                     bool within_floor)
{
    uint64_t all = bound->limit + bound->reserve;
    uint64_t for_floors =
        PP_MIN(pp_excess(tally->claimed, all), pp_excess(tally->drawn, bound->reserve));

    return PP_MAX(pp_excess(tally->used, all), within_floor ? 0 : for_floors);
}

bool pp_shares_assess(const struct pp_shares *shares, const struct pp_segment *segment,
                      const struct pp_proposal *proposal, struct pp_shortfall *shortfall)
{
    const struct pp_peer *self = &shares->peers[proposal->slot];

    *shortfall = (struct pp_shortfall){0};
    for (unsigned i = 0; i < shares->ceiling_count; i++) {
        const struct pp_shared_ceiling *ceiling = &shares->ceilings[i];
        unsigned unit = ceiling->unit;
        if (!pp_ceiling_covers(ceiling, self))
            continue;
        /* The cap is above every ceiling, and low enough that no sum overflows. */
        uint64_t used = PP_MIN(proposal->used[unit], 4 * PP_LEDGER_MAX_QUANTITY);
        struct tally tally = {used, used + ceiling->absent_floors,
                              PP_MIN(proposal->drawn[unit], used)};
        if (!add_others(shares, segment, ceiling, proposal, &tally))
            return false;
        bool within_floor = used <= pp_floor_of(self->share[unit]);
        uint64_t missing = proposal->draw == PINPOOL_DRAW_ORDINARY
                               ? missing_for_ordinary(&ceiling->bound, &tally, within_floor)
                               : missing_with_reserve(&ceiling->bound, &tally, within_floor);
        if (missing > shortfall->missing[unit]) {
            shortfall->missing[unit] = missing;
            shortfall->ceiling[unit] = ceiling;
        }
    }
    return true;
}

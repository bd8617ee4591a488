/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/rcache/lease_index.h"

#include "opal/util/pages.h"

#define MOST_SLOTS_PER_LEASE 3
#define SMALLEST_TABLE_BITS 9
#define TAG_MASK (~UINT64_C(0) << (64 - PP_INDEX_TAG_BITS))

_Static_assert(_Alignof(pinpool_reg_t) == 1 << PP_INDEX_ALIGNMENT_BITS, "slots drop those bits");

uint64_t pp_index_no_slots[2];

static unsigned level_of(size_t length)
{
    return 63U - (unsigned)__builtin_clzll(length);
}

pinpool_reg_t *pp_index_find(struct pp_lease_index *index, uintptr_t address, size_t length,
                             unsigned flags)
{
    for (uint64_t levels = index->levels & ~UINT64_C(0) << level_of(length); levels;
         levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctzll(levels);
        pinpool_reg_t *lease = pp_index_probe(index, level, address, length, flags);
        if (lease) {
            index->last_level = level;
            return lease;
        }
    }
    return NULL;
}

/* A slot's tag is the top of its hash, so it gives the home slot in a table of any allowed size. */
static size_t home_of(const struct pp_lease_index *index, uint64_t slot)
{
    return slot >> index->shift;
}

static void place(struct pp_lease_index *index, uint64_t slot)
{
    size_t at = home_of(index, slot);

    while (index->slots[at])
        at = (at + 1) & index->mask;
    index->slots[at] = slot;
}

/* Moves later slots back into the gap, so that no probe ends early and no tombstone is needed. */
static void vacate(struct pp_lease_index *index, uint64_t slot)
{
    size_t gap = home_of(index, slot);

    while (index->slots[gap] != slot)
        gap = (gap + 1) & index->mask;
    for (size_t at = (gap + 1) & index->mask; index->slots[at]; at = (at + 1) & index->mask) {
        if (((at - home_of(index, index->slots[at])) & index->mask) >= ((at - gap) & index->mask)) {
            index->slots[gap] = index->slots[at];
            gap = at;
        }
    }
    index->slots[gap] = 0;
}

static void unmap_slots(uint64_t *slots, size_t count)
{
    if (slots != pp_index_no_slots)
        pp_pages_unmap(slots, count * sizeof *slots);
}

static void resize(struct pp_lease_index *index, unsigned bits)
{
    uint64_t *old_slots = index->slots;
    size_t old_count = index->mask + 1;
    uint64_t *slots = pp_pages_map(sizeof *slots << bits);

    if (!slots)
        return;
    index->slots = slots;
    index->shift = 64 - bits;
    index->mask = ((size_t)1 << bits) - 1;
    for (size_t at = 0; at < old_count; at++) {
        if (old_slots[at])
            place(index, old_slots[at]);
    }
    unmap_slots(old_slots, old_count);
}

bool pp_index_has_room(const struct pp_lease_index *index)
{
    return index->used_slots + MOST_SLOTS_PER_LEASE <= index->mask / 4 * 3;
}

bool pp_index_make_room(struct pp_lease_index *index)
{
    size_t needed = index->used_slots + MOST_SLOTS_PER_LEASE;
    unsigned bits = 64 - index->shift;

    if (needed > index->mask / 2 && bits < PP_INDEX_TAG_BITS)
        resize(index, PP_MAX(bits + 1, SMALLEST_TABLE_BITS));
    else if (needed < index->mask / 32 && bits >= SMALLEST_TABLE_BITS + 3)
        resize(index, bits - 3);
    return pp_index_has_room(index);
}

static size_t for_each_slot(struct pp_lease_index *index, const pinpool_reg_t *lease,
                            void (*apply)(struct pp_lease_index *index, uint64_t slot))
{
    unsigned level = level_of(lease->length);
    uintptr_t first = lease->start >> level;
    uintptr_t last = (lease->start + lease->length - 1) >> level;

    for (uintptr_t granule = first; granule <= last; granule++)
        apply(index, (pp_index_hash(granule << level, level) & TAG_MASK) |
                         (uintptr_t)lease >> PP_INDEX_ALIGNMENT_BITS);
    return last - first + 1;
}

void pp_index_insert(struct pp_lease_index *index, pinpool_reg_t *lease)
{
    unsigned level = level_of(lease->length);

    index->used_slots += for_each_slot(index, lease, place);
    index->leases++;
    index->leases_on_level[level]++;
    index->levels |= UINT64_C(1) << level;
    index->last_level = level;
    lease->indexed = true;
}

static void forget(struct pp_lease_index *index, pinpool_reg_t *lease)
{
    unsigned level = level_of(lease->length);

    index->leases--;
    if (--index->leases_on_level[level] == 0)
        index->levels &= ~(UINT64_C(1) << level);
    lease->indexed = false;
}

void pp_index_remove(struct pp_lease_index *index, pinpool_reg_t *lease)
{
    index->used_slots -= for_each_slot(index, lease, vacate);
    forget(index, lease);
}

void pp_index_drain(struct pp_lease_index *index, void (*visit)(pinpool_reg_t *lease))
{
    for (size_t at = 0; index->used_slots; at++) {
        if (!index->slots[at])
            continue;
        pinpool_reg_t *lease = pp_index_slot_lease(index->slots[at]);
        index->slots[at] = 0;
        index->used_slots--;
        if (lease->indexed) {
            forget(index, lease);
            visit(lease);
        }
    }
}

void pp_index_destroy(struct pp_lease_index *index)
{
    unmap_slots(index->slots, index->mask + 1);
    *index = (struct pp_lease_index)PP_EMPTY_LEASE_INDEX;
}

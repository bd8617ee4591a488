/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing the index. The table is probed linearly. It grows when it is half full; if it cannot, it
   is used until it is three quarters full. */
#include "mca/rcache/lease_index.h"

#include <string.h>

#define MOST_SLOTS_PER_LEASE 2
#define SMALLEST_TABLE_BITS 9
/* Beyond PP_INDEX_TAG_BITS, each tag's home is the first of several slots. */
#define LARGEST_TABLE_BITS 25
#define LARGEST_TABLE_WITH_SHORTCUTS 8192
#define SHORTCUTS_PER_SLOT 4

_Static_assert(_Alignof(pinpool_reg_t) == 1 << PP_INDEX_ALIGNMENT_BITS, "slots drop those bits");
_Static_assert(sizeof(pinpool_reg_t) == PP_CACHE_LINE, "a hit reads one line of its lease");

uint64_t pp_index_no_slots[2];
pinpool_reg_t *pp_index_no_shortcuts[1];

static unsigned level_of(const pinpool_reg_t *lease)
{
    return 63U - (unsigned)__builtin_clzll(pp_lease_length(lease));
}

static size_t home_of(const struct pp_lease_index *index, uint64_t slot)
{
    return (slot & PP_INDEX_TAG_MASK) >> index->shift;
}

static bool place(struct pp_lease_index *index, uint64_t slot)
{
    size_t at = home_of(index, slot);

    while (index->slots[at])
        at = (at + 1) & index->mask;
    index->slots[at] = slot;
    return true;
}

/* Moves later slots back into the gap, so that no probe ends early and no tombstone is needed. */
static bool vacate(struct pp_lease_index *index, uint64_t slot)
{
    size_t gap = home_of(index, slot);

    for (; index->slots[gap] != slot; gap = (gap + 1) & index->mask) {
        if (!index->slots[gap])
            return false;
    }
    for (size_t at = (gap + 1) & index->mask; index->slots[at]; at = (at + 1) & index->mask) {
        if (((at - home_of(index, index->slots[at])) & index->mask) >= ((at - gap) & index->mask)) {
            index->slots[gap] = index->slots[at];
            gap = at;
        }
    }
    index->slots[gap] = 0;
    return true;
}

static size_t shortcuts_for(size_t slots)
{
    return slots <= LARGEST_TABLE_WITH_SHORTCUTS ? slots * SHORTCUTS_PER_SLOT : 0;
}

/* The shortcuts follow the slots, in one mapping. */
static size_t bytes_for(size_t slots)
{
    return slots * sizeof(uint64_t) + shortcuts_for(slots) * sizeof(pinpool_reg_t *);
}

static void unmap_slots(uint64_t *slots, size_t count)
{
    if (slots != pp_index_no_slots)
        pp_pages_unmap(slots, bytes_for(count));
}

static PP_NOINLINE void resize(struct pp_lease_index *index, unsigned bits)
{
    uint64_t *old_slots = index->slots;
    size_t old_count = index->mask + 1;
    size_t count = (size_t)1 << bits;
    uint64_t *slots = pp_pages_map(bytes_for(count));

    if (!slots)
        return;
    index->slots = slots;
    index->shift = 64 - bits;
    index->mask = count - 1;
    index->shortcut_count = shortcuts_for(count);
    index->shortcuts = index->shortcut_count ? (void *)(slots + count) : pp_index_no_shortcuts;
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

    if (needed > index->mask / 2 && bits < LARGEST_TABLE_BITS)
        resize(index, PP_MAX(bits + 1, SMALLEST_TABLE_BITS));
    else if (needed < index->mask / 32 && bits >= SMALLEST_TABLE_BITS + 3)
        resize(index, bits - 3);
    return pp_index_has_room(index);
}

bool pp_index_reserve(struct pp_lease_index *index, size_t leases)
{
    unsigned bits = SMALLEST_TABLE_BITS;

    while ((size_t)1 << bits < 2 * leases * MOST_SLOTS_PER_LEASE)
        bits++;
    resize(index, bits);
    if (index->slots == pp_index_no_slots)
        return false;
    memset(index->slots, 0, (index->mask + 1) * sizeof *index->slots);
    return true;
}

/* Returns for how many of the lease's slots apply said true. */
static size_t for_each_slot(struct pp_lease_index *index, const pinpool_reg_t *lease,
                            bool (*apply)(struct pp_lease_index *index, uint64_t slot))
{
    unsigned level = level_of(lease);
    uintptr_t first = (lease->start + ((uintptr_t)1 << level) - 1) >> level;
    uintptr_t last = (lease->start + pp_lease_length(lease) - 1) >> level;
    size_t count = 0;

    for (uintptr_t point = first; point <= last; point++)
        count +=
            apply(index, pp_index_tag(point, level) | (uintptr_t)lease >> PP_INDEX_ALIGNMENT_BITS);
    return count;
}

void pp_index_insert(struct pp_lease_index *index, const pinpool_reg_t *lease)
{
    unsigned level = level_of(lease);

    index->used_slots += for_each_slot(index, lease, place);
    index->leases++;
    index->leases_on_level[level]++;
    index->levels |= UINT64_C(1) << level;
}

void pp_index_remove(struct pp_lease_index *index, const pinpool_reg_t *lease)
{
    unsigned level = level_of(lease);
    size_t slots = for_each_slot(index, lease, vacate);

    if (!slots)
        return;
    index->used_slots -= slots;
    index->leases--;
    if (--index->leases_on_level[level] == 0)
        index->levels &= ~(UINT64_C(1) << level);
}

pinpool_reg_t *pp_index_take(struct pp_lease_index *index, size_t *cursor)
{
    uint64_t slot = index->slots[*cursor & index->mask];

    if (!slot) {
        ++*cursor;
        return NULL;
    }
    pp_index_remove(index, pp_index_slot_lease(slot));
    return pp_index_slot_lease(slot);
}

void pp_index_destroy(struct pp_lease_index *index)
{
    unmap_slots(index->slots, index->mask + 1);
    *index = (struct pp_lease_index)PP_EMPTY_LEASE_INDEX;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One thread's way from an address to its leases: a hash table that no other thread touches.
 *
 * A lease of at least 2^n bytes, but less than twice that, is on level n. It contains one or two
 * addresses that are multiples of 2^n, its "points", and has a slot for each. For any address in
 * the lease, the nearest point below it or the nearest above it is in the lease too. So two probes
 * search a level.
 *
 * One probe is usually enough. A program mostly asks for a whole buffer again, and the length of
 * the request then gives the level, while the point below its last byte lies within the buffer.
 *
 * In front of the table is a quicker one, of shortcuts. Like a TLB, it goes from a request's first
 * page to the lease that served that page last. A shortcut is only a hint: it is checked like any
 * lease, and so never has to be removed. An index with many leases has no shortcuts, since they
 * would take much memory and mostly miss the processor's cache.
 */
#ifndef PP_MCA_RCACHE_LEASE_INDEX_H
#define PP_MCA_RCACHE_LEASE_INDEX_H

#include "mca/rcache/lease.h"
#include "opal/util/pages.h"

/* A slot is the top of the hash above the lease's address, which is aligned and below 2^48. */
#define PP_INDEX_TAG_BITS 22
#define PP_INDEX_TAG_MASK (~UINT64_C(0) << (64 - PP_INDEX_TAG_BITS))
#define PP_INDEX_ALIGNMENT_BITS 6
#define PP_INDEX_LEVELS 64

struct pp_lease_index {
    pinpool_reg_t **shortcuts;
    uint64_t shortcut_count; /* with 0, every address leads to one shortcut that stays NULL */
    uint64_t *slots;
    size_t mask;
    uint64_t levels; /* a bit for each that has leases */
    unsigned shift;  /* from a tag to its home slot */
    size_t used_slots;
    size_t leases;
    uint32_t leases_on_level[PP_INDEX_LEVELS];
};

extern uint64_t pp_index_no_slots[2] __attribute__((visibility("hidden")));
extern pinpool_reg_t *pp_index_no_shortcuts[1] __attribute__((visibility("hidden")));
#define PP_EMPTY_LEASE_INDEX \
    { \
        .shortcuts = pp_index_no_shortcuts, .slots = pp_index_no_slots, .shift = 63, .mask = 1 \
    }

/* The point is given divided by 2^level. Multiplying by the golden ratio spreads evenly spaced
   buffers, the usual case, almost without collisions. */
static inline uint64_t pp_index_tag(uintptr_t point, unsigned level)
{
    return ((point + ((uint64_t)level << 40)) * UINT64_C(0x9e3779b97f4a7c15)) & PP_INDEX_TAG_MASK;
}

static inline pinpool_reg_t *pp_index_slot_lease(uint64_t slot)
{
    return (pinpool_reg_t *)(uintptr_t)((slot & ~PP_INDEX_TAG_MASK) << PP_INDEX_ALIGNMENT_BITS);
}

static inline pinpool_reg_t **pp_index_shortcut(const struct pp_lease_index *index,
                                                uintptr_t address)
{
    uint32_t hash = (uint32_t)(address >> PP_LEASE_UNIT_BITS) * 0x9e3779b9U;

    return &index->shortcuts[hash * index->shortcut_count >> 32];
}

static inline void pp_index_add_shortcut(const struct pp_lease_index *index, uintptr_t address,
                                         pinpool_reg_t *lease)
{
    if (index->shortcut_count)
        *pp_index_shortcut(index, address) = lease;
}

/* What a search asks for. It may be invalid, and then no lease meets it. */
struct pp_index_query {
    uintptr_t address;
    size_t length;
    unsigned flags;
    const void *handle; /* for pp_lease_has_handle() */
};

/* A further condition on a lease that covers the query, or NULL for none. */
typedef bool (*pp_index_filter)(const pinpool_reg_t *lease, struct pp_index_query query);

/* The searches are always inlined, so that each caller's filter is too. */

static PP_ALWAYS_INLINE bool pp_index_meets(const pinpool_reg_t *lease, struct pp_index_query query,
                                            pp_index_filter filter)
{
    return pp_lease_covers(lease, query.address, query.length, query.flags) &&
           !pp_lease_is_revoked(lease) && (!filter || filter(lease, query));
}

static PP_ALWAYS_INLINE pinpool_reg_t *pp_index_probe(const struct pp_lease_index *index,
                                                      uint64_t tag, struct pp_index_query query,
                                                      pp_index_filter filter)
{
    for (size_t at = tag >> index->shift; PP_LIKELY(index->slots[at]);
         at = (at + 1) & index->mask) {
        uint64_t slot = index->slots[at];
        if (PP_LIKELY((slot & PP_INDEX_TAG_MASK) == tag &&
                      pp_index_meets(pp_index_slot_lease(slot), query, filter)))
            return pp_index_slot_lease(slot);
    }
    return NULL;
}

/* The levels in use whose leases may be long enough. */
static inline uint64_t pp_index_levels_for(const struct pp_lease_index *index, uintptr_t address,
                                           uintptr_t last)
{
    size_t in_whole_pages = ((last | (pp_page_size - 1)) - pp_page_floor(address)) + 1;

    return index->levels & ~UINT64_C(0) << (63 ^ __builtin_clzll(in_whole_pages | 1));
}

/* A lease that meets the query and is not revoked, or NULL. */
static PP_ALWAYS_INLINE pinpool_reg_t *pp_index_find(const struct pp_lease_index *index,
                                                     struct pp_index_query query,
                                                     pp_index_filter filter)
{
    uintptr_t last = query.address + query.length - 1;

    for (uint64_t levels = pp_index_levels_for(index, query.address, last); levels;
         levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctzll(levels);
        uintptr_t point = last >> level;
        uint64_t tag = pp_index_tag(point, level);
        pinpool_reg_t *lease;

        /* A point inside the request is inside every lease that covers the request. */
        if (point << level >= query.address) {
            lease = pp_index_probe(index, tag, query, filter);
        } else {
            uint64_t above = pp_index_tag(point + 1, level);
            __builtin_prefetch(pp_index_slot_lease(index->slots[above >> index->shift]));
            lease = pp_index_probe(index, tag, query, filter);
            if (!lease)
                lease = pp_index_probe(index, above, query, filter);
        }
        if (lease)
            return lease;
    }
    return NULL;
}

/* Whether one more lease fits. The second first resizes the table, so no lock may be held. */
bool pp_index_has_room(const struct pp_lease_index *index);
bool pp_index_make_room(struct pp_lease_index *index);
/* Gives an empty index a table for that many leases, with its pages faulted in. */
bool pp_index_reserve(struct pp_lease_index *index, size_t leases);
void pp_index_insert(struct pp_lease_index *index, const pinpool_reg_t *lease);
/* Does nothing if the lease is not there. */
void pp_index_remove(struct pp_lease_index *index, const pinpool_reg_t *lease);
/* One step of emptying the index. It removes and returns the lease in slot *cursor, or else moves
   the cursor on and returns NULL. */
pinpool_reg_t *pp_index_take(struct pp_lease_index *index, size_t *cursor);
void pp_index_destroy(struct pp_lease_index *index);

#endif

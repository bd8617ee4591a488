/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One thread's way from an address to its leases: a hash table that no other thread touches.
 *
 * A lease of 2^n bytes or more, but less than twice that, is on level n, and has a slot for each of
 * the at most three aligned 2^n-byte granules that it touches. So any address inside it is found
 * with one probe of the right level, and the level that served last is tried first.
 */
#ifndef PP_MCA_RCACHE_LEASE_INDEX_H
#define PP_MCA_RCACHE_LEASE_INDEX_H

#include "mca/rcache/lease.h"

/* A slot is the top of the hash above the lease's address, which is aligned and below 2^48. */
#define PP_INDEX_TAG_BITS 22
#define PP_INDEX_ALIGNMENT_BITS 6
#define PP_INDEX_LEVELS 64

struct pp_lease_index {
    uint64_t *slots;
    unsigned shift; /* from a hash to its home slot */
    unsigned last_level;
    size_t mask;
    uint64_t levels; /* a bit for each that has leases */
    size_t used_slots;
    size_t leases;
    uint32_t leases_on_level[PP_INDEX_LEVELS];
};

extern uint64_t pp_index_no_slots[2] __attribute__((visibility("hidden")));
#define PP_EMPTY_LEASE_INDEX \
    { \
        .slots = pp_index_no_slots, .shift = 63, .mask = 1 \
    }

/* Fibonacci hashing spreads evenly spaced buffers, the usual case, almost without collisions. */
static inline uint64_t pp_index_hash(uintptr_t address, unsigned level)
{
    return ((uint64_t)(address >> level) + ((uint64_t)level << 40)) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline pinpool_reg_t *pp_index_slot_lease(uint64_t slot)
{
    return (pinpool_reg_t *)(uintptr_t)(slot << PP_INDEX_TAG_BITS >>
                                        (PP_INDEX_TAG_BITS - PP_INDEX_ALIGNMENT_BITS));
}

/* The first lease on that level that covers the request and is not revoked, or NULL. */
static inline pinpool_reg_t *pp_index_probe(const struct pp_lease_index *index, unsigned level,
                                            uintptr_t address, size_t length, unsigned flags)
{
    uint64_t hash = pp_index_hash(address, level);

    for (size_t at = hash >> index->shift; PP_LIKELY(index->slots[at]);
         at = (at + 1) & index->mask) {
        uint64_t slot = index->slots[at];
        pinpool_reg_t *lease = pp_index_slot_lease(slot);
        if (PP_LIKELY(
                (slot ^ hash) >> (64 - PP_INDEX_TAG_BITS) == 0 &&
                pp_lease_covers(lease, address, length, flags) &&
                !(atomic_load_explicit(&lease->state, memory_order_relaxed) & PP_LEASE_REVOKED)))
            return lease;
    }
    return NULL;
}

/* The same, on every level that is large enough. */
pinpool_reg_t *pp_index_find(struct pp_lease_index *index, uintptr_t address, size_t length,
                             unsigned flags);

/* Whether one more lease fits. The second first resizes the table, so no lock may be held. */
bool pp_index_has_room(const struct pp_lease_index *index);
bool pp_index_make_room(struct pp_lease_index *index);
void pp_index_insert(struct pp_lease_index *index, pinpool_reg_t *lease);
void pp_index_remove(struct pp_lease_index *index, pinpool_reg_t *lease);
/* Empties the index, calling visit once for each lease. */
void pp_index_drain(struct pp_lease_index *index, void (*visit)(pinpool_reg_t *lease));
void pp_index_destroy(struct pp_lease_index *index);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lease is one thread's standing reference to an entry, and is what a pinpool_reg_t points to.
 *
 * If threads counted their references in the entry, every hit would write a cache line that they
 * share. So each has a lease of its own, which stays attached to the entry between uses. To take an
 * entry away, the cache first revokes its leases, so that no count can rise, and then looks whether
 * any is still held.
 */
#ifndef PP_MCA_RCACHE_LEASE_H
#define PP_MCA_RCACHE_LEASE_H

#include "mca/rcache/clock.h"

#include <pinpool.h>
#include <stdatomic.h>
#include <stdbool.h>

/*
 * The references held are the count in the state word, less the count in `returned`; both wrap.
 * Taking one is a compare-and-swap, so it cannot cross with a revocation. Giving one back on the
 * same thread is a plain store to `returned`, which is far cheaper on some processors. Once REVOKED
 * is set, the state word changes only under the mutex.
 */
#define PP_LEASE_REVOKED 1U
#define PP_LEASE_ONE 2U

/* A request is served by an entry that has at least its rights, and exactly its attributes. */
#define PP_RIGHTS (PINPOOL_ALL_RIGHTS | PINPOOL_DEVICE_RIGHTS)
#define PP_REMOTE_RIGHTS (PINPOOL_REMOTE_READ | PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC)
#define PP_ATTRIBUTES (PINPOOL_ALL_ATTRIBUTES | PINPOOL_EXACT | PP_CHECKED)
/* The attribute of an entry that needs a check on each hit. No request has it; see check.h. */
#define PP_CHECKED 0x20U
/* These say how to make a registration, and so do not keep a request from being a hit. */
#define PP_IRRELEVANT_TO_A_HIT (PINPOOL_RESERVED | PINPOOL_TRUST_MAPPING)

/* Lengths are kept in units of 4 KiB, so that a lease fits one cache line. */
#define PP_LEASE_UNIT_BITS 12

struct pp_view;

struct pinpool_reg {
    /* Under the mutex. The lease is in its entry's list, and once detached in its view's list. */
    _Alignas(PP_CACHE_LINE) struct pinpool_reg *next; /* first, since the arena reuses this word */
    struct pinpool_reg **link; /* what points to it in the entry's list; NULL once detached */

    _Atomic uint32_t state;
    _Atomic uint32_t returned; /* only the view's thread writes it */
    _Atomic uint64_t last_use; /* whoever releases writes it; eviction reads it */

    /* The view's thread writes the rest before it hands the lease out. */
    uintptr_t start;
    uint32_t units;  /* of an entry beyond 16 TiB, the lease covers only the first part */
    uint32_t serves; /* the entry's rights and attributes, and PP_IRRELEVANT_TO_A_HIT */
    void *handle;
    struct pp_view *view;
};

static inline size_t pp_lease_length(const pinpool_reg_t *lease)
{
    return (size_t)lease->units << PP_LEASE_UNIT_BITS;
}

static inline bool pp_flags_serve(unsigned have, unsigned wanted)
{
    return !((have ^ wanted) & (wanted | PP_ATTRIBUTES));
}

static inline bool pp_lease_covers(const pinpool_reg_t *lease, uintptr_t address, size_t length,
                                   unsigned flags)
{
    size_t offset = address - lease->start;

    /* Written so that an empty request, and one that wraps around, are not covered. */
    return offset < pp_lease_length(lease) && length - 1 < pp_lease_length(lease) - offset &&
           pp_flags_serve(lease->serves, flags);
}

static inline bool pp_lease_is_revoked(const pinpool_reg_t *lease)
{
    return atomic_load_explicit(&lease->state, memory_order_relaxed) & PP_LEASE_REVOKED;
}

/* Relaxed: the caller is the thread that wrote every field that it goes on to read, and it saw the
   device's handle under the mutex. */
static inline bool pp_lease_try_raise(pinpool_reg_t *lease)
{
    uint32_t state = atomic_load_explicit(&lease->state, memory_order_relaxed);

    while (PP_LIKELY(!(state & PP_LEASE_REVOKED))) {
        if (PP_LIKELY(
                atomic_compare_exchange_weak_explicit(&lease->state, &state, state + PP_LEASE_ONE,
                                                      memory_order_relaxed, memory_order_relaxed)))
            return true;
    }
    return false;
}

enum pp_lowered {
    PP_LOWERED,
    PP_LOWERED_NOTHING,  /* no reference was held */
    PP_LOWERED_REVOKED,  /* pp_lease_finish() must see whether it was the last */
    PP_LOWER_UNDER_MUTEX /* it is revoked, so pp_lease_finish() must lower it */
};

/* Acquire, here and for the state word, so that every holder's use comes before the unpin. The
   counterparts are the two ways to lower. `returned` is read first, so that a race errs towards
   "held". */
static inline bool pp_lease_is_held(const pinpool_reg_t *lease)
{
    uint32_t returned = atomic_load_explicit(&lease->returned, memory_order_acquire);

    return (atomic_load_explicit(&lease->state, memory_order_acquire) & ~PP_LEASE_REVOKED) !=
           returned;
}

/* By the view's thread. While the store to `returned` is still in the processor's store buffer, a
   revoker can see the lease as held although this thread sees it as not revoked. Neither then
   detaches it, so the revoker looks again later: see pp_entries_look_again(). */
static inline enum pp_lowered pp_lease_lower_own(pinpool_reg_t *lease)
{
    uint32_t returned = atomic_load_explicit(&lease->returned, memory_order_relaxed);

    if (PP_UNLIKELY(atomic_load_explicit(&lease->state, memory_order_relaxed) - returned <
                    PP_LEASE_ONE))
        return PP_LOWERED_NOTHING;
    atomic_store_explicit(&lease->last_use, pp_clock_tick(), memory_order_relaxed);
    atomic_store_explicit(&lease->returned, returned + PP_LEASE_ONE, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(&lease->state, memory_order_relaxed) & PP_LEASE_REVOKED
               ? PP_LOWERED_REVOKED
               : PP_LOWERED;
}

/* By any thread. Once the count is lowered the lease may be reused, and must not be touched. */
static inline enum pp_lowered pp_lease_lower_shared(pinpool_reg_t *lease)
{
    uint32_t returned = atomic_load_explicit(&lease->returned, memory_order_acquire);
    uint32_t state = atomic_load_explicit(&lease->state, memory_order_relaxed);

    do {
        if (state - returned < PP_LEASE_ONE)
            return PP_LOWERED_NOTHING;
        if (state & PP_LEASE_REVOKED)
            return PP_LOWER_UNDER_MUTEX;
        atomic_store_explicit(&lease->last_use, pp_clock_tick(), memory_order_relaxed);
    } while (!atomic_compare_exchange_weak_explicit(&lease->state, &state, state - PP_LEASE_ONE,
                                                    memory_order_release, memory_order_relaxed));
    return PP_LOWERED;
}

static inline void pp_lease_revoke(pinpool_reg_t *lease)
{
    atomic_fetch_or_explicit(&lease->state, PP_LEASE_REVOKED, memory_order_relaxed);
}

/* release.c: the rest of a release that met a revoked lease. No lock may be held. */
void pp_lease_finish(pinpool_reg_t *lease, enum pp_lowered lowered);
/* A whole release of a held lease, as if the cache had defers_unpins set. */
void pp_lease_release_lightly(pinpool_reg_t *lease);

#endif

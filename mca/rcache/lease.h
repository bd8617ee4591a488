/* SPDX-License-Identifier: BSD-3-Clause */
/* A lease is one thread's standing reference to an entry, and is what callers hold. */
#ifndef PP_MCA_RCACHE_LEASE_H
#define PP_MCA_RCACHE_LEASE_H

#include "opal/util/compiler.h"

#include <pinpool.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The state word. The count rises only while REVOKED is clear, so "revoked and zero" is reached
   exactly once, and whoever reaches it detaches the lease. */
#define PP_LEASE_REVOKED 1U
#define PP_LEASE_ONE 2U

struct pp_view;

struct pinpool_reg {
    /* In the entry's list, then the view's list of detached leases; under the mutex. It comes first
       because the arena reuses that word. */
    _Alignas(PP_CACHE_LINE) struct pinpool_reg *next;
    _Atomic uint64_t state;
    _Atomic uint64_t last_use; /* whoever releases writes it; eviction reads it */

    /* The view's thread writes the rest before it hands the lease out. */
    uintptr_t start;
    size_t length;
    void *handle;
    struct pp_view *view;
    unsigned serves; /* the flags that a request may have and still be a hit */
    bool indexed;    /* the view's thread only */
    bool ends_entry; /* the PINPOOL_PERSIST lease, whose release retires the entry */
};

static inline bool pp_lease_covers(const pinpool_reg_t *lease, uintptr_t address, size_t length,
                                   unsigned flags)
{
    size_t offset = address - lease->start;

    /* Written so that an empty request, and one that wraps around, are not covered. */
    return offset < lease->length && length - 1 < lease->length - offset &&
           !(flags & ~lease->serves);
}

/* Relaxed: the caller is the thread that wrote every field that it goes on to read, and it saw the
   device's handle under the mutex. */
static inline bool pp_lease_try_raise(pinpool_reg_t *lease)
{
    uint64_t state = atomic_load_explicit(&lease->state, memory_order_relaxed);

    while (PP_LIKELY(!(state & PP_LEASE_REVOKED))) {
        if (PP_LIKELY(
                atomic_compare_exchange_weak_explicit(&lease->state, &state, state + PP_LEASE_ONE,
                                                      memory_order_relaxed, memory_order_relaxed)))
            return true;
    }
    return false;
}

/* A logical clock, since a real one costs as much as a whole hit. A thread counts its own releases,
   starting from the shared value, which moves only under the mutex. So the order of use is exact
   within a thread, and between threads it is exact across any miss. */
extern _Atomic uint64_t pp_shared_clock __attribute__((visibility("hidden")));
extern PP_THREAD_LOCAL uint64_t pp_thread_clock __attribute__((visibility("hidden")));

static inline uint64_t pp_clock_tick(void)
{
    uint64_t shared = atomic_load_explicit(&pp_shared_clock, memory_order_relaxed);

    return pp_thread_clock = PP_MAX(pp_thread_clock, shared) + 1;
}

enum pp_lowered { PP_LOWERED, PP_LOWERED_TO_DETACH, PP_LOWERED_NOTHING };

/* Release, so that the holder's use comes before the unpin; acquire, for the holder that goes on to
   detach. The counterpart of both is the same operation in other holders, and pp_lease_revoke(). */
static inline enum pp_lowered pp_lease_lower(pinpool_reg_t *lease)
{
    uint64_t state = atomic_load_explicit(&lease->state, memory_order_relaxed);

    do {
        if (PP_UNLIKELY(state < PP_LEASE_ONE))
            return PP_LOWERED_NOTHING;
        atomic_store_explicit(&lease->last_use, pp_clock_tick(), memory_order_relaxed);
    } while (PP_UNLIKELY(!atomic_compare_exchange_weak_explicit(
        &lease->state, &state, state - PP_LEASE_ONE, memory_order_acq_rel, memory_order_relaxed)));
    return state == (PP_LEASE_ONE | PP_LEASE_REVOKED) ? PP_LOWERED_TO_DETACH : PP_LOWERED;
}

/* True if this made it "revoked and zero". */
static inline bool pp_lease_revoke(pinpool_reg_t *lease)
{
    return atomic_fetch_or_explicit(&lease->state, PP_LEASE_REVOKED, memory_order_acq_rel) == 0;
}

static inline bool pp_lease_is_held(const pinpool_reg_t *lease)
{
    return atomic_load_explicit(&lease->state, memory_order_relaxed) >= PP_LEASE_ONE;
}

/* What follows PP_LOWERED_TO_DETACH. It may unpin, so no lock may be held. */
void pp_lease_finish(pinpool_reg_t *lease);

#endif

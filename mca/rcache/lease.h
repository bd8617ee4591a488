/* SPDX-License-Identifier: BSD-3-Clause */
/* A lease is one thread's standing reference to an entry, and is what callers hold. */
#ifndef PP_MCA_RCACHE_LEASE_H
#define PP_MCA_RCACHE_LEASE_H

#include "opal/util/compiler.h"

#include <pinpool.h>
#include <stdatomic.h>
#include <stdbool.h>

/*
 * The references held are the count in the state word, less the count in `returned`; both wrap.
 * Taking one is a locked instruction, which is what makes revoking safe. Giving one back on the
 * same thread is a plain store, far cheaper on some CPUs. Once REVOKED is set, the state word
 * changes only under the mutex, and whoever finds there that nothing is held detaches the lease.
 */
#define PP_LEASE_REVOKED 1U
#define PP_LEASE_ONE 2U

struct pp_view;

struct pinpool_reg {
    /* In the entry's list, then the view's list of detached leases; under the mutex. It comes first
       because the arena reuses that word. */
    _Alignas(PP_CACHE_LINE) struct pinpool_reg *next;
    _Atomic uint32_t state;
    _Atomic uint32_t returned; /* only the view's thread writes it */
    _Atomic uint64_t last_use; /* whoever releases writes it; eviction reads it */

    /* The view's thread writes the rest before it hands the lease out. */
    uintptr_t start;
    size_t length;
    void *handle;
    struct pp_view *view;
    unsigned serves; /* the flags that a request may have and still be a hit */
    bool indexed;    /* the view's thread only */
    bool attached;   /* under the mutex */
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
    uint32_t state = atomic_load_explicit(&lease->state, memory_order_relaxed);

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
   within a thread, and approximate between threads. */
extern _Atomic uint64_t pp_shared_clock __attribute__((visibility("hidden")));
extern PP_THREAD_LOCAL uint64_t pp_thread_clock __attribute__((visibility("hidden")));

static inline uint64_t pp_clock_tick(void)
{
    uint64_t shared = atomic_load_explicit(&pp_shared_clock, memory_order_relaxed);

    return pp_thread_clock = PP_MAX(pp_thread_clock, shared) + 1;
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

/* By the view's thread. A revoker and this may each miss the other's write, while this one's is
   still in the processor's store buffer. That only delays the unpin: see pp_cache_look_again(). */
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

/* By any thread. Once it has lowered the count, it must not touch the lease, which may be reused.
 */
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

/* The rest of a release that met a revoked lease. It may unpin, so no lock may be held. */
void pp_lease_finish(pinpool_reg_t *lease, enum pp_lowered lowered);

#endif

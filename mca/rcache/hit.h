/* SPDX-License-Identifier: BSD-3-Clause */
/* All that a hit and its release use: the clock, the lease, the thread's index, and the view that
   holds them. It is inlined into the public calls, and takes no lock. */
#ifndef PP_MCA_RCACHE_HIT_H
#define PP_MCA_RCACHE_HIT_H

#include "mca/monitor/base/monitor.h"
#include "opal/util/arena.h"
#include "opal/util/compiler.h"
#include "opal/util/hash.h"
#include "opal/util/list.h"
#include "opal/util/pages.h"

#include <pinpool.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The logical clock that orders the LRU, since reading a real one costs as much as a whole hit.
 *
 * A thread counts its own releases, starting from a shared value that moves only under the mutex.
 * So the order of use is exact within a thread, and approximate between threads.
 */

extern _Atomic uint64_t pp_shared_clock __attribute__((visibility("hidden")));
extern PP_THREAD_LOCAL uint64_t pp_thread_clock __attribute__((visibility("hidden")));

static inline uint64_t pp_clock_tick(void)
{
    uint64_t shared = atomic_load_explicit(&pp_shared_clock, memory_order_relaxed);

    return pp_thread_clock = PP_MAX(pp_thread_clock, shared) + 1;
}

/* Under the mutex. */

/* The time for a new entry. It leaps past what other threads have counted since the last miss. */
uint64_t pp_clock_leap(void);
void pp_clock_advance_to(uint64_t time);

/*
 * A lease is one thread's standing reference to an entry, and is what a pinpool_reg_t points to.
 *
 * If threads counted their references in the entry, every hit would write a cache line that they
 * share. So each has a lease of its own, which stays attached to the entry between uses. To take an
 * entry away, the cache first revokes its leases, so that no count can rise, and then looks whether
 * any is still held.
 */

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
/* The attribute of an entry that needs a check on each hit. No request has it; see internal.h. */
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
    return ((point + ((uint64_t)level << 40)) * PP_GOLDEN_RATIO) & PP_INDEX_TAG_MASK;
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

bool pp_index_make_room(struct pp_lease_index *index);
void pp_index_insert(struct pp_lease_index *index, const pinpool_reg_t *lease);
/* Does nothing if the lease is not there. */
void pp_index_remove(struct pp_lease_index *index, const pinpool_reg_t *lease);
/* One step of emptying the index. It removes and returns the lease in slot *cursor, or else moves
   the cursor on and returns NULL. */
pinpool_reg_t *pp_index_take(struct pp_lease_index *index, size_t *cursor);
void pp_index_destroy(struct pp_lease_index *index);

/* A view is what one thread has of one cache: its leases, and their index. A hit uses nothing
   else, so it takes no lock and writes no memory that another thread is likely to read. */

struct pp_cache;

/* The start of struct pp_cache. Open caches have distinct, small numbers. */
struct pp_cache_head {
    size_t number;
};

/* A thread's views, by the number of their cache. An unused place holds an empty view. */
struct pp_thread_views {
    struct pp_view **by_number;
    size_t count;
};

extern PP_THREAD_LOCAL struct pp_thread_views pp_own_views __attribute__((visibility("hidden")));

struct pp_view {
    /* NULL once that is closed. It is written under the mutex, and the thread reads it unlocked. */
    _Alignas(PP_CACHE_LINE) _Atomic(struct pp_cache *) cache;
    _Atomic(const struct pp_thread_views *) thread; /* NULL once that has ended */
    _Atomic uint64_t *hits; /* own_hits, or a counter elsewhere; only the thread writes it */

    /* The thread's own, and the closer's once no call on the pool can be running. */
    struct pp_lease_index index;
    struct pp_arena leases;
    _Atomic uint64_t own_hits;
    size_t next_to_replace; /* in a fixed view's index */

    /* Under the mutex. The view is freed by the later of its thread and its cache to let go. */
    struct pp_link in_cache;
    pinpool_reg_t *detached; /* for the thread to take out of its index and reuse */
    size_t attached;
};

static inline void pp_view_count_hit(struct pp_view *view)
{
    atomic_store_explicit(view->hits, atomic_load_explicit(view->hits, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* Gives this thread's view, if all that a hit needs is a lease from it. cache may be NULL. */
static inline bool pp_view_for_hit(const void *cache, struct pp_view **view)
{
    if (PP_UNLIKELY(!cache))
        return false;
    size_t number = ((const struct pp_cache_head *)cache)->number;
    if (PP_UNLIKELY(number >= pp_own_views.count))
        return false;
    *view = pp_own_views.by_number[number];
    return PP_LIKELY(atomic_load_explicit(&(*view)->cache, memory_order_relaxed) == cache &&
                     !atomic_load_explicit(&pp_monitor_gate, memory_order_acquire));
}

/* Takes a reference on a lease that the view's index gave, unless it is NULL or was revoked. */
static inline bool pp_view_try_hit(struct pp_view *view, pinpool_reg_t *lease,
                                   pinpool_reg_t **result)
{
    if (PP_UNLIKELY(!lease || !pp_lease_try_raise(lease)))
        return false;
    pp_view_count_hit(view);
    *result = lease;
    return true;
}

static inline enum pp_lowered pp_lease_lower(pinpool_reg_t *lease)
{
    bool own = atomic_load_explicit(&lease->view->thread, memory_order_relaxed) == &pp_own_views;

    return PP_LIKELY(own) ? pp_lease_lower_own(lease) : pp_lease_lower_shared(lease);
}

/* With no lock held. */

/* This thread's view; NULL if it has none, or if there is no memory for a new one. */
struct pp_view *pp_view_find(struct pp_cache *cache);
struct pp_view *pp_view_find_or_create(struct pp_cache *cache);
/* Makes room for one more lease, in the arena and in the index. False if there is no memory. */
bool pp_view_prepare(struct pp_view *view);
/* For a view that is in no list any more. */
void pp_view_free(struct pp_view *view);
void pp_views_close(struct pp_cache *cache);

/*
 * A fixed view serves callers that must never wait. It belongs to no thread: its users take turns
 * under a lock of their own, and "the view's thread" is whoever has that lock. Its tables are
 * mapped beforehand, because mmap() waits for any thread that is faulting in a large buffer to pin
 * it.
 */

/* NULL if there is no memory. It is closed before its cache; held leases stay good. */
struct pp_view *pp_view_open_fixed(struct pp_cache *cache);
void pp_view_close_fixed(struct pp_view *view);

static inline bool pp_view_lacks_leases(const struct pp_view *view)
{
    return pp_arena_is_empty(&view->leases);
}

/* A slab for the arena of such a view. NULL if there is no memory. */
struct pp_slab *pp_view_map_more_leases(void);

/* Under the mutex. */

/* The hits of the cache's views. */
uint64_t pp_views_sum_hits(struct pp_cache *cache);
/* By the view's thread: recycles a slice of its detached leases. */
void pp_view_collect(struct pp_view *view);
/* By the view's thread: makes room for one more lease in a few steps. False if that is not enough.
 */
bool pp_view_make_room_in_fixed(struct pp_view *view);
/* Takes the view out of its cache if its thread has ended and its last lease is detached. The
   caller then frees it. */
bool pp_view_unlink_if_spent(struct pp_view *view);

#endif

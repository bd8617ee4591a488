/* SPDX-License-Identifier: BSD-3-Clause */
/* A view is what one thread has of one cache: its leases, and their index. A hit uses nothing
   else, so it takes no lock and writes no memory that another thread is likely to read. */
#ifndef PP_MCA_RCACHE_VIEW_H
#define PP_MCA_RCACHE_VIEW_H

#include "mca/monitor/base/monitor.h"
#include "mca/rcache/lease_index.h"
#include "opal/util/arena.h"
#include "opal/util/list.h"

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
    /* The cache, if a hit needs to check nothing but the gate; otherwise NULL. */
    _Alignas(PP_CACHE_LINE) _Atomic(const void *) hit_key;
    _Atomic(const struct pp_thread_views *) thread; /* NULL once that has ended */
    _Atomic uint64_t *hits; /* own_hits, or a counter elsewhere; only the thread writes it */

    /* The thread's own, and the closer's once no call on the pool can be running. */
    struct pp_lease_index index;
    struct pp_arena leases;
    _Atomic uint64_t own_hits;
    size_t next_to_replace; /* in a fixed view's index */

    /* Under the mutex. The view is freed by the later of its thread and its cache to let go. */
    _Atomic(struct pp_cache *) cache; /* NULL once that is closed; the thread reads it unlocked */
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
    return PP_LIKELY(atomic_load_explicit(&(*view)->hit_key, memory_order_relaxed) == cache &&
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

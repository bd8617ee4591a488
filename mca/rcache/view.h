/* SPDX-License-Identifier: BSD-3-Clause */
/* A view is what one thread has of one cache: its leases, and their index. */
#ifndef PP_MCA_RCACHE_VIEW_H
#define PP_MCA_RCACHE_VIEW_H

#include "mca/monitor/base/monitor.h"
#include "mca/rcache/lease_index.h"
#include "opal/util/arena.h"
#include "opal/util/list.h"

struct pp_cache;

struct pp_view {
    /* The cache, if a hit needs nothing but the gate; otherwise the view's own address. */
    _Alignas(PP_CACHE_LINE) _Atomic(const void *) hit_key;
    _Atomic uint64_t hits; /* only the thread writes it */

    /* The thread's own, and the closer's once no call on the pool can be running. */
    struct pp_lease_index index;
    struct pp_arena leases;
    struct pp_view *next_of_thread;

    /* Under the mutex. The view is freed by the later of its thread and its cache to let go. */
    _Atomic(struct pp_cache *) cache; /* NULL once that is closed; the thread reads it unlocked */
    struct pp_link in_cache;
    pinpool_reg_t *detached; /* for the thread to take out of its index and reuse */
    size_t attached;
    bool thread_ended;
};

/* The view that this thread used last; never NULL. */
extern PP_THREAD_LOCAL struct pp_view *pp_current_view __attribute__((visibility("hidden")));

static inline void pp_view_count_hit(struct pp_view *view)
{
    atomic_store_explicit(&view->hits, atomic_load_explicit(&view->hits, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* The hit path: no lock, no system call, and no write that another thread is likely to read. It
   takes a caller's arguments unchecked, since no lease covers a request that is not valid. */
static inline bool pp_lease_try_hit(const void *cache, uintptr_t address, size_t length,
                                    unsigned flags, pinpool_reg_t **result)
{
    struct pp_view *view = pp_current_view;

    if (PP_UNLIKELY(atomic_load_explicit(&view->hit_key, memory_order_relaxed) != cache ||
                    atomic_load_explicit(&pp_monitor_gate, memory_order_acquire)))
        return false;
    pinpool_reg_t *lease =
        pp_index_probe(&view->index, view->index.last_level, address, length, flags);
    if (PP_UNLIKELY(!lease || !pp_lease_try_raise(lease)))
        return false;
    pp_view_count_hit(view);
    *result = lease;
    return true;
}

static inline enum pp_lowered pp_lease_lower(pinpool_reg_t *lease)
{
    return PP_LIKELY(lease->view == pp_current_view) ? pp_lease_lower_own(lease)
                                                     : pp_lease_lower_shared(lease);
}

/* With no lock held. */

/* This thread's view, made current; NULL if it has none, or there is no memory for a new one. */
struct pp_view *pp_view_find(struct pp_cache *cache);
struct pp_view *pp_view_find_or_create(struct pp_cache *cache);
/* Makes room for one more lease, in the arena and in the index. False if there is no memory. */
bool pp_view_prepare(struct pp_view *view);
/* For a view that is in no list any more. */
void pp_view_free(struct pp_view *view);
void pp_views_close(struct pp_cache *cache);

/* Under the mutex. */

/* By the view's thread: recycles its detached leases. */
void pp_view_collect(struct pp_view *view);
/* Takes the view out of its cache if its thread has ended and its last lease is detached. The
   caller then frees it. */
bool pp_view_unlink_if_spent(struct pp_view *view);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the rcache share. Every function here is called under the mutex. */
#ifndef PP_MCA_RCACHE_ENGINE_H
#define PP_MCA_RCACHE_ENGINE_H

#include "mca/rcache/rcache.h"
#include "mca/rcache/view.h"
#include "opal/util/interval_tree.h"
#include "opal/util/lock.h"
#include "opal/util/pairing_heap.h"

#define PP_RIGHTS (PINPOOL_ALL_RIGHTS | PINPOOL_DEVICE_RIGHTS)

/*
 * One pinned range. It is in exactly one place: the tree of listed entries, which serve requests;
 * the tree of retired ones, which somebody still holds; the dead or the stuck list; or the hands of
 * the thread that is unpinning it. The device's handle follows the struct.
 */
struct pp_entry {
    _Alignas(16) struct pp_interval range;
    struct pp_heap_node age; /* age.next also links the dead and stuck lists */
    pinpool_reg_t *leases;
    unsigned rights;
    bool listed;
    bool in_lru;
    bool parked;   /* in the LRU's side queue */
    bool pending;  /* its creator has not pinned it yet, and keeps it alive */
    bool anchored; /* the owner's own memory: never evicted or flushed */
};

/* A stretch in which a thread works on a cache with the mutex released. */
struct pp_visit {
    struct pp_link in_cache;
    uint64_t ticket;
    pthread_t thread;
};

struct pp_cache {
    /* Set before the cache is shared. */
    struct pp_cache_config config;
    unsigned fork_generation;

    /* Under the mutex. */
    struct pp_cache *next;
    struct pp_interval_tree listed;
    struct pp_interval_tree retired;
    struct pp_pairing_heap lru;    /* a key is never later than its entry's last use */
    struct pp_pairing_heap parked; /* found held at the front of that */
    size_t parked_count;
    struct pp_heap_node *dead;  /* to be unpinned */
    struct pp_heap_node *stuck; /* the device refused to deregister these */
    int stuck_error;
    struct pinpool_amount unsettled; /* deregistered, but not yet given back by the device */
    struct pp_arena entries;
    struct pp_link views;
    struct pp_link visits; /* oldest first; the cache stays in the engine's list while it has any */
    unsigned looks_due;    /* how often the service thread is still to look again */
    uint64_t longest_charged; /* what has fitted once needs no asking whether it can */
    size_t anchors;
    bool retrying; /* a visit has the stuck list */
    bool refunds_late;
    bool settle_failed; /* the last time */
    bool stopping;
    struct pinpool_stats stats; /* hits: only those of views that have gone */
};

struct pp_engine {
    pthread_mutex_t mutex;
    pthread_cond_t progress; /* a visit ended, or a pending entry was decided */
    unsigned waiters;
    struct pp_cache *caches;
    uint64_t tickets;
    uint64_t unpins;     /* rises whenever a device got something back */
    uint64_t next_retry; /* when stuck and unsettled pins are next tried, or 0 */
    bool chores_requested;
    bool chores_due; /* the service thread will call again without a wake */
};

extern struct pp_engine pp_engine __attribute__((visibility("hidden")));

static inline void pp_engine_lock(void)
{
    pp_leaf_lock(&pp_engine.mutex);
}

static inline void pp_engine_unlock(void)
{
    pp_leaf_unlock(&pp_engine.mutex);
}

static inline void pp_engine_announce_progress(void)
{
    if (pp_engine.waiters)
        pthread_cond_broadcast(&pp_engine.progress);
}

static inline struct pp_entry *pp_entry_of_range(struct pp_interval *range)
{
    return (struct pp_entry *)range;
}

static inline struct pp_entry *pp_entry_of_age(struct pp_heap_node *age)
{
    return age ? PP_CONTAINER_OF(age, struct pp_entry, age) : NULL;
}

static inline struct pp_entry *pp_entry_of_handle(void *handle)
{
    return (struct pp_entry *)handle - 1;
}

static inline void *pp_entry_handle(struct pp_entry *entry)
{
    return entry + 1;
}

static inline struct pinpool_amount pp_entry_amount(const struct pp_entry *entry)
{
    return (struct pinpool_amount){entry->range.end - entry->range.start, 1};
}

/* engine.c. "Unlocks" means that the mutex is released and taken again. */
void pp_engine_wait_for_progress(void);                              /* unlocks */
void pp_visit_begin(struct pp_cache *cache, struct pp_visit *visit); /* leaves the mutex released */
void pp_visit_end(struct pp_visit *visit);                           /* takes it again */
bool pp_cache_has_visit_up_to(const struct pp_cache *cache, uint64_t ticket);
/* Unlocks, until the visits that are under way have ended. The cache must not be able to close. */
void pp_cache_await_visits(struct pp_cache *cache);
void pp_cache_request_chores(struct pp_cache *cache);

/* cache.c. Returns how many it retired. */
size_t pp_cache_retire_range(struct pp_cache *cache, uintptr_t start, uintptr_t end,
                             bool anchors_too);

/* entry.c */
/* Makes a held lease of a blank from the view's arena. */
void pp_lease_attach(pinpool_reg_t *lease, struct pp_view *view, struct pp_entry *entry);
/* For a revoked lease. */
void pp_lease_detach_if_idle(pinpool_reg_t *lease);
/* Gives back a reference on a revoked lease, and unpins if that was the last. It does not take the
   mutex again. */
void pp_lease_finish_and_unlock(pinpool_reg_t *lease, enum pp_lowered lowered);
bool pp_entry_is_held(const struct pp_entry *entry);
/* The entry serves no more requests, and dies as soon as nothing refers to it: true if it has. */
bool pp_entry_retire(struct pp_cache *cache, struct pp_entry *entry);
/* Buries retired entries whose last release crossed with their revocation, unseen by either side.
 */
void pp_cache_look_again(struct pp_cache *cache);
/* The same within a range, whether or not one is suspected. Returns how many are still held. */
size_t pp_cache_sweep_retired(struct pp_cache *cache, uintptr_t start, uintptr_t end);
/* For a cache that is closing. */
void pp_cache_bury_held(struct pp_cache *cache);

/* lru.c */
void pp_lru_add(struct pp_cache *cache, struct pp_entry *entry, uint64_t last_use);
void pp_lru_remove(struct pp_cache *cache, struct pp_entry *entry);
uint64_t pp_lru_now(void);
/* Returns parked entries that have become idle to the LRU: it looks at a few, or with thoroughly
   true, until it finds one. */
void pp_lru_unpark(struct pp_cache *cache, bool thoroughly);
/* Takes the idle entry that was used longest ago out of the LRU; its key says when that was. */
struct pp_entry *pp_lru_take_oldest_idle(struct pp_cache *cache);

/* unpin.c. Each unlocks, and says whether it got anything back from the device. */
bool pp_cache_unpin_dead(struct pp_cache *cache);
bool pp_cache_retry_stuck(struct pp_cache *cache);
bool pp_cache_settle(struct pp_cache *cache);
bool pp_cache_settle_if_owed(struct pp_cache *cache);

#endif

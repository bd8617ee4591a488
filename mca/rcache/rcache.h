/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The registration cache, as the layers above see it. Each pool has one cache. One mutex guards all
 * the caches of the process, and no call here is made with it held. docs/architecture.md follows a
 * hit, a miss and an invalidation through the files of this folder.
 */
#ifndef PP_MCA_RCACHE_RCACHE_H
#define PP_MCA_RCACHE_RCACHE_H

#include "mca/budget/account.h"
#include "mca/kind/base/kinds.h"
#include "mca/monitor/base/monitor.h"
#include "mca/pin/base/pin.h"
#include "mca/rcache/counters.h"
#include "opal/util/interval_tree.h"
#include "opal/util/pages.h"

struct pp_cache;
struct pp_view;
/* What the caches of one device have in common: its account, and its queue of work. */
struct pp_device;

/* The cache's way to the allocator above it, whose chunks it keeps registered. */
struct pp_chunk_calls {
    bool (*has_empty)(void *owner); /* runs under the mutex */
    /* These run with no lock held, and say whether they gave a chunk back. */
    bool (*release_empty)(void *owner);
    bool (*release_all_unused)(void *owner); /* slower, and may find more */
};

/* For an owner that shows the cache's counters to others. All three run under the mutex. */
struct pp_cache_observer {
    /* A zeroed counter for one thread's hits, or NULL to have the thread keep its own. */
    _Atomic uint64_t *(*take_hit_counter)(void *owner);
    void (*give_back_hit_counter)(_Atomic uint64_t *hits);
    void (*note_miss)(void *owner); /* before it is counted */
};

/* All that it points to outlives the cache. */
struct pp_cache_config {
    const struct pinpool_device *driver; /* the callbacks that pin and unpin */
    struct pp_device *device;
    struct pp_monitor_stack *monitors;
    const struct pp_kinds *kinds;
    struct pp_counters *counters;             /* zeroed */
    const struct pp_cache_observer *observer; /* or NULL */
    struct pp_limit limits[PP_TIERS];
    /* What the kernel counts against each tier's ceilings, and the part of those to keep free. */
    struct pp_gauge_source gauges[PP_TIERS];
    uint64_t reserve_millionths;
    bool caching;
    bool merging;
    bool on_demand;
    bool shares_lru;
    bool may_overdraw;  /* the budget bounds idle registrations only */
    bool owner_only;    /* the driver may be called only from calls on this cache */
    bool defers_unpins; /* a release leaves the mutex and the driver to others */
    const struct pp_chunk_calls *chunks;
    void *owner;
};

/* A request may be made in two tries, so that only the second has to wait for other processes. */
enum pp_try {
    PP_ONLY_TRY,
    PP_FIRST_TRY, /* gives -EAGAIN rather than wait for them, which is not counted as a refusal */
    PP_SECOND_TRY /* its miss has been counted */
};

/* The flags are known to be valid. The range is in whole pages; head and tail
   are the bytes at its two ends that the caller did not name. */
struct pp_request {
    uintptr_t start;
    uintptr_t end;
    unsigned flags;
    uint16_t head;
    uint16_t tail;
    bool index_was_searched;      /* the calling thread's index has no lease for it */
    bool is_ahead;                /* of its use, so the range is sure to be asked for again */
    bool is_bounce_buffer;        /* the library's own mapping, which needs no monitor to be kept */
    bool is_charged;              /* the entry takes over room from pp_cache_charge() */
    uint8_t which_try;            /* an enum pp_try */
    const struct pp_claim *claim; /* at first, only for a buffer that is named by a descriptor */
};

/* Whether a channel will collect it later, and must then be able to tell if its pages changed. */
static inline bool pp_request_is_awaited(const struct pp_request *request)
{
    return request->which_try != PP_ONLY_TRY && !request->is_ahead;
}

static inline void pp_request_set_range(struct pp_request *request, uintptr_t start, uintptr_t end)
{
    request->start = pp_page_floor(start);
    request->end = pp_page_ceiling(end);
    request->head = start - request->start;
    request->tail = request->end - end;
}

static inline size_t pp_request_length(const struct pp_request *request)
{
    return request->end - request->start - request->head - request->tail;
}

enum pp_failure_cause {
    PP_FAILED_LIMIT,
    PP_FAILED_TOO_LONG, /* for the device */
    PP_FAILED_ADDRESS,
    PP_FAILED_DEVICE_FULL,
    PP_FAILED_DEVICE,
    PP_FAILED_KIND,      /* a kind refused the memory, and has said why */
    PP_FAILED_KIND_FULL, /* the device takes no more of a kind that is not the host's */
    PP_FAILED_NO_MEMORY, /* for the cache's own tables */
    PP_FAILED_THREAD,    /* the cache is bound to another */
};

struct pp_failure {
    enum pp_failure_cause cause;
    int device_error;
    enum pp_tier tier;
    unsigned short_of;
    struct pinpool_amount used;
    struct pinpool_amount largest;
};

/* worker.c. The account outlives the device, and the device its caches. */

/* NULL if there is no memory. The caller frees it. */
struct pp_device *pp_device_create(struct pp_account *account);
int pp_device_start(struct pp_device *device);
/* Starts its thread if there is none, and if a cache needs one or the account's share has a
   doorbell to answer. Calls for one device must not overlap. */
int pp_device_start_worker(struct pp_device *device, bool is_needed);
void pp_device_stop(struct pp_device *device);
/* For a hook; see struct pp_receiver. */
uint64_t pp_rcache_hurry(void);
bool pp_rcache_tokens_linger(void);

/* cache.c */

/* A pinpool_t is the address of its cache, so that a hit follows no pointer to find it. The pool's
   own struct lies behind the cache in the same block: pp_cache_owner_space() gives it, zeroed. */
#define PP_CACHE_SIZE 1280
struct pp_cache *pp_cache_allocate(size_t owner_size);
void pp_cache_free(struct pp_cache *cache);

static inline void *pp_cache_owner_space(const struct pp_cache *cache)
{
    return (char *)cache + PP_CACHE_SIZE;
}

void pp_cache_start(struct pp_cache *cache, const struct pp_cache_config *config);
/* How many registrations callers hold. */
size_t pp_cache_count_held(struct pp_cache *cache);
/* After this, no other thread is in one of the chunk calls or will enter one. */
void pp_cache_begin_stop(struct pp_cache *cache);
/* Deregisters everything. Returns what the device refused to let go, and its last error. */
struct pinpool_amount pp_cache_stop(struct pp_cache *cache, int *device_error);
/* True in a forked child for a cache of its parent, on which no other call may be made. */
bool pp_cache_is_inherited(const struct pp_cache *cache);
/* Fills in all but struct_size. */
void pp_cache_read_stats(struct pp_cache *cache, struct pinpool_stats *stats);
/* Does the cache's queued work on the calling thread. One load if there is none. */
void pp_cache_progress(struct pp_cache *cache);
/* For a caller that keeps room in the budget between one registration and the next. The amount is
   charged whether it fits or not. */
void pp_cache_charge(struct pp_cache *cache, struct pinpool_amount amount);
void pp_cache_credit(struct pp_cache *cache, struct pinpool_amount amount);

/* miss.c */

/* What follows a failed pp_view_try_hit(). With may_pin false, a miss is -ENOENT. */
int pp_cache_acquire(struct pp_cache *cache, const struct pp_request *request, bool may_pin,
                     pinpool_reg_t **lease, struct pp_failure *failure);
/* A look-up that never waits or maps, in a view from pp_view_open_fixed(). -ENOENT: the request
   needs a pin, or another thread's. -EBUSY: only pp_cache_acquire() can tell. */
int pp_cache_try_acquire(struct pp_view *view, const struct pp_request *request,
                         pinpool_reg_t **lease);
/* A chunk of the allocator serves requests, and is neither evicted nor flushed. If its pages are
   discarded its registration goes, and the memory is like any other. With last_try false, other
   processes are not asked for room. */
int pp_cache_add_chunk(struct pp_cache *cache, const struct pp_request *request, bool last_try,
                       struct pp_failure *failure);
void pp_cache_drop_chunk(struct pp_cache *cache, const struct pp_request *request);

/* release.c. False if no reference to it is held. */
bool pp_cache_release_handle(struct pp_cache *cache, void *handle);

/* invalidate.c */

/* Retires what overlaps the range, in every cache. The monitors call these. */
void pp_rcache_invalidate(uintptr_t start, uintptr_t end);
/* The same if the mutex is free; otherwise it does nothing. */
enum pp_delivery pp_rcache_try_invalidate(uintptr_t start, uintptr_t end);
/* Retires everything in the caches that rely on one of these monitors. */
void pp_rcache_distrust(uint32_t monitors);
/* 0, -EBUSY if some of the range is held, or -EIO with the device's error. */
int pp_cache_flush(struct pp_cache *cache, uintptr_t start, uintptr_t end, int *device_error);
int pp_cache_flush_kind(struct pp_cache *cache, const struct pp_kind *kind, int *device_error);

/* cache.c: the bodies of the public calls of these names. */
int pp_cache_reclaim(struct pp_cache *cache, struct pinpool_amount amount,
                     struct pp_failure *failure);
int pp_cache_make_room(struct pp_cache *cache, int device_error, uint64_t bytes, unsigned attempt,
                       struct pp_failure *failure);
bool pp_cache_evict(struct pp_cache *cache);
/* Frees that much of the device's account for other processes, as far as it is idle. */
void pp_device_shed(struct pp_device *device, struct pinpool_amount wanted);

/*
 * A tripwire tells whether a range has kept its pages since the wire was set.
 *
 * A registration that one thread makes for another to collect later may be stale by then. Its entry
 * cannot always tell, since invalidations find only listed entries: not one that was never cached,
 * nor one that was flushed or replaced. So the maker sets a wire before it asks for the
 * registration, and the collector tests the wire.
 */

/* It starts zeroed. */
struct pp_tripwire {
    struct pp_interval range; /* under the mutex */
    atomic_bool is_set;       /* it is in the engine's tree; written under the mutex */
    uint64_t forks;           /* from pp_fork_before_pin() */
};

/* These two take the mutex. A wire that is set already is moved. */
void pp_tripwire_set(struct pp_tripwire *wire, struct pp_cache *cache,
                     const struct pp_request *request);
void pp_tripwire_remove(struct pp_tripwire *wire);

/* Given the registration that was made after the wire was set. It takes no lock, but makes a system
   call for shared memory. The answer covers the releases of which the cache knows, so ask
   pp_monitor_has_caught_up() first. */
bool pp_tripwire_is_intact(const struct pp_tripwire *wire, const pinpool_reg_t *lease);

#endif

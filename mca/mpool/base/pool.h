/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool: the cache, and what it was opened with. */
#ifndef PP_MCA_MPOOL_BASE_POOL_H
#define PP_MCA_MPOOL_BASE_POOL_H

#include "mca/budget/estimator.h"
#include "mca/mpool/base/mirrors.h"
#include "mca/mpool/base/resource.h"
#include "mca/mpool/base/stream.h"
#include "mca/rcache/hit.h"
#include "opal/util/log.h"

#include <errno.h>
#include <pthread.h>

#define PP_WHY_LOCKS_ARE_NOT_KEPT \
    "pages that stay locked by mlock make the program's madvise and mremap fail; if it uses " \
    "neither on registered memory, set PINPOOL_MCA_mpi_leave_pinned=true"

#define PP_FLAGS_THAT_NEED_A_PIN (PINPOOL_CACHE_BYPASS | PINPOOL_PERSIST | PINPOOL_FOREIGN_MEMORY)
#define PP_KNOWN_FLAGS \
    (PP_RIGHTS | PINPOOL_ALL_ATTRIBUTES | PINPOOL_EXACT | PP_IRRELEVANT_TO_A_HIT | \
     PP_FLAGS_THAT_NEED_A_PIN)

/* Set while the pool is opened and constant afterwards, but for the atomics. */
struct pp_pool {
    struct pp_cache *cache;
    struct pinpool_device device; /* its strings are the pool's own copies */
    const char *pin_name;
    struct pp_estimate estimate;
    struct pp_resource *resource;
    struct pp_monitor_stack *monitors;
    struct pp_kinds kinds;
    /* With mpi_leave_pinned off, the monitors start at the first pinpool_alloc(). */
    struct pp_mca *mca_for_monitors; /* kept for that; otherwise NULL */
    atomic_bool monitors_started;
    struct pp_allocator *allocator;
    struct pp_mirroring mirroring; /* under the lock of mirrors.c */
    uint64_t share_bytes;          /* what this process may pin through the pool */
    bool owner_only;               /* as in struct pp_cache_config */
    struct pp_account account;
    struct pinpool_amount caps;    /* from the mpool component's parameters */
    const char *caps_owner;        /* the component in those parameters' names */
    const char *why_never_caching; /* NULL if it caches whenever its monitors work */
    bool guards_keys;              /* a registration with a remote right is not kept or shared */
    bool print_stats;
    atomic_bool refusal_logged;
    _Atomic unsigned chunk_rights;  /* what the device last accepted for a chunk; see blocks.c */
    unsigned chunk_looks;           /* under the cache's mutex; see blocks.c */
    atomic_bool trim_is_due;        /* see blocks.c */
    struct pp_counters counters;    /* under the cache's mutex; unused if the pool is published */
    struct pp_live_pool *published; /* or NULL */
    const char *published_why_not;  /* under the cache's mutex */
    atomic_bool is_publishing_refusal;
    struct pp_pool *next_unprinted; /* see report.c */

    uint64_t channel_requests; /* the parameters */
    uint64_t channel_threads;
    pthread_mutex_t channels_lock; /* only for the list; no other lock is taken under it */
    pinpool_channel_t *channels;

    struct pp_streams streams;
};

/* A pinpool_t is the address of the cache, which lets a hit do without this struct. */
static inline struct pp_pool *pp_pool_of(const pinpool_t *handle)
{
    return pp_cache_owner_space((const struct pp_cache *)handle);
}

/* 0, or an explained error for a handle that is NULL or belongs to the parent of this process. */
static inline int pp_pool_check(const pinpool_t *handle)
{
    if (!handle)
        return pp_fail(-EINVAL, "the pool is NULL");
    if (pp_cache_is_inherited((const struct pp_cache *)handle))
        return pp_fail(-ESTALE, "the pool belongs to the parent of this process; open one here");
    return 0;
}

#define PP_BOUND_ELSEWHERE "the pool's device takes calls from one thread, and this is another"

static inline bool pp_pool_is_bound_elsewhere(const struct pp_pool *pool)
{
    return pool->device.is_own_thread && !pool->device.is_own_thread(pool->device.context);
}

/* pp_pool_check(), for a call whose whole job is to unpin. */
static inline int pp_pool_check_thread(const pinpool_t *handle)
{
    int error = pp_pool_check(handle);

    if (!error && pp_pool_is_bound_elsewhere(pp_pool_of(handle)))
        return pp_fail(-EEXIST, PP_BOUND_ELSEWHERE "; make this call on the device's thread");
    return error;
}

/* For the public structs, which start with their size: 0, or an explained error if the caller's is
   NULL or not of that size. */
#define PP_CHECK_STRUCT(theirs, type) pp_check_struct(theirs, sizeof(struct type), #type)
int pp_check_struct(const void *theirs, size_t size, const char *type);

/* open.c: opens a pool that takes the device over. If that fails, the device is closed. */
int pp_pool_open_taking(const struct pinpool_device *device, const char *const *params,
                        pinpool_t **pool);
/* Why released registrations do not stay pinned now, or NULL. It takes no lock. */
const char *pp_pool_why_not_caching(const struct pp_pool *pool);

/* register.c */
/* Checks a caller's arguments, and writes the range and the flags to request. */
int pp_pool_make_request(const void *addr, size_t length, unsigned flags,
                         struct pp_request *request);
/* Changes the flags to those that this pool registers with. */
void pp_pool_adjust_request(const struct pp_pool *pool, struct pp_request *request);

/* channel.c. A stopped channel gives -ESHUTDOWN until the program closes it. */
bool pp_pool_has_channels(struct pp_pool *pool);
void pp_pool_stop_channels(struct pp_pool *pool);

/* open.c: the value of mpool_<component>_<suffix>, or 0 if it is auto or the component has none
 * such. */
uint64_t pp_mpool_number(const struct pp_mca *mca, const struct pinpool_component *component,
                         const char *suffix);

/* blocks.c */
/* Checks the handle, and starts the monitors if mpi_leave_pinned has kept them off so far. */
int pp_pool_need_monitors(pinpool_t *pool);
extern const struct pp_chunk_calls pp_pool_chunk_calls;
int pp_pool_create_allocator(struct pp_pool *pool, const struct pp_mca *mca,
                             const struct pp_cache_config *config);
/* Drops the pool's chunks everywhere, and its sources' chunks here. */
void pp_pool_destroy_allocator(struct pp_pool *pool);

/* counters.c */
/* Points a config that has its limits at published counters. Where there is no room for them, or
   the system forbids them, it leaves the config as it is: the pool works all the same. */
void pp_pool_publish(struct pp_pool *pool, struct pp_cache_config *config);

/* These do nothing for a pool that is not published. */
void pp_pool_publish_refusal(struct pp_pool *pool, const char *sentence);
/* Once its cache has stopped. */
void pp_pool_unpublish(struct pp_pool *pool);

/* explain.c. Records the sentence and returns error. failures_before is pp_failure_count() from
   before the request. */
int pp_pool_explain(struct pp_pool *pool, const struct pp_request *request, int error,
                    const struct pp_failure *failure, unsigned failures_before);
/* For a request that fails before it reaches the cache. */
void pp_pool_forget_device_error(void);
void pp_pool_describe_failure(const struct pp_pool *pool, uint64_t length, int error,
                              const struct pp_failure *failure, char *text, size_t size);

/* report.c. After pp_pool_print_stats_later(), the line is printed once: by
   pp_pool_print_stats(), or else at the exit. */
void pp_pool_print_stats_later(struct pp_pool *pool);
void pp_pool_print_stats(struct pp_pool *pool);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding a registration in the tree, or making a new one. As in engine.h, everything is called
 * under the mutex. */
#ifndef PP_MCA_RCACHE_MISS_H
#define PP_MCA_RCACHE_MISS_H

#include "mca/rcache/engine.h"

struct pp_miss {
    struct pp_cache *cache;
    struct pp_request request;
    struct pp_failure *failure;
    bool cacheable; /* to be watched, and kept after its release */
    bool last_try;  /* the caller has no smaller request to fall back on */
    bool merged;    /* the request was widened to take in other entries */
    /* From the look-up, if there was one. Its parent is NULL unless the mutex was held since. */
    struct pp_interval_place place;

    /* Filled in on the way. */
    struct pp_entry *entry;
    bool watched; /* so the range is mapped, and was writable when it was examined */
};

static inline int pp_miss_fail(struct pp_miss *miss, enum pp_failure_cause cause, int error)
{
    *miss->failure = (struct pp_failure){.cause = cause};
    return error;
}

static inline void pp_failure_of_limit(const struct pp_cache *cache,
                                       const struct pp_shortage *shortage, enum pp_depth depth,
                                       struct pp_failure *failure)
{
    *failure = (struct pp_failure){
        .cause = PP_FAILED_LIMIT,
        .tier = shortage->tier,
        .short_of = shortage->units,
        .used = pp_cache_account(cache, shortage->tier)->used,
        .largest = pp_limits_largest(cache->config.limits, shortage->tier, depth)};
}

/* lookup.c */

struct pp_lookup {
    struct pp_entry *match; /* a pending one only if there is no other */
    unsigned rights_to_add; /* those of entries with the very same range */
    enum pp_miss_reason reason;
    struct pp_interval_place place;
};

struct pp_lookup pp_look_up(struct pp_cache *cache, const struct pp_request *request);
/* Gives a reference to a match that is not pending. The view must have room for a lease. For a
   checked entry it unlocks; if that is stale it is retired, and the view has its room again. */
bool pp_share_entry(struct pp_view *view, struct pp_entry *entry, const struct pp_request *request,
                    pinpool_reg_t **result);

/* pin.c. The functions named pp_miss_ unlock. */

bool pp_error_means_full(int error);
/* Whether the cache's driver may also use this error to mean "full". */
bool pp_error_may_mean_full(const struct pp_cache *cache, int error);
/* Whether an entry may be evicted to find out what such an error means. See pin.c. */
bool pp_cache_may_evict_on_doubt(struct pp_cache *cache);
void pp_cache_count_refusal(struct pp_cache *cache, uint64_t bytes,
                            const struct pp_failure *failure);
/* Makes sure that the cache's arena has an entry. False if it cannot grow. */
bool pp_miss_prepare(struct pp_cache *cache);
bool pp_miss_prepare_arena(struct pp_arena *arena);
/* Asks the kernel whether the range could be pinned with the request's rights. */
bool pp_miss_address_is_usable(struct pp_miss *miss);
/* Has the device pin the entry, which is charged, and makes room if the device refuses. */
int pp_miss_pin(struct pp_miss *miss);

/* charge.c */

/* Chunks and PINPOOL_PERSIST registrations serve other requests even with caching off. */
bool pp_miss_is_listed_while_in_use(const struct pp_miss *miss);
/* Has the entry serve this request alone. reason is the counter that says why. */
void pp_miss_serve_uncached(struct pp_miss *miss, uint64_t *reason);
int pp_miss_charge(struct pp_miss *miss); /* unlocks */

/* steps.c: the steps, in their order. Each unlocks. */

/* The mutex must have been held since the arena was prepared. */
int pp_miss_list_entry(struct pp_miss *miss);
enum pp_watch pp_miss_watch(struct pp_miss *miss, bool vouched);
/* Frees the pending entry, as pp_miss_charge_and_pin() does if it fails. */
void pp_miss_abandon_entry(struct pp_miss *miss);
int pp_miss_charge_and_pin(struct pp_miss *miss);
void pp_miss_publish(struct pp_miss *miss);

/* claimed.c. Each ends as pp_miss_charge_and_pin() does, and unlocks. */

/* For a listed entry whose range was not watched, could not be, or was vouched for. */
int pp_miss_pin_unwatched(struct pp_miss *miss, enum pp_watch watch);
/* For a request with a claim. It lists the entry itself. */
int pp_miss_pin_descriptor(struct pp_miss *miss);

/* merge.c. Widens the request if that pays, and says whether it did. */
bool pp_merge_widen(struct pp_cache *cache, struct pp_request *request);

/* attempts.c. The mutex must have been held since pp_miss_prepare(); unlocks. On success the entry
   is pinned. The caller then attaches its lease, and calls pp_miss_publish() without unlocking. */
int pp_miss_make_entry(struct pp_miss *miss, unsigned rights_to_add);

#endif

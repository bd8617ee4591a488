/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a new registration. */
#ifndef PP_MCA_RCACHE_MISS_H
#define PP_MCA_RCACHE_MISS_H

#include "mca/rcache/engine.h"

struct pp_miss {
    struct pp_cache *cache;
    struct pp_request request;
    struct pp_failure *failure;
    bool cacheable; /* to be watched, and kept after its release */
    bool anchor;
    bool last_try; /* the caller has no smaller request to fall back on */
    /* From the look-up, if there was one. Its parent is NULL unless the mutex was held since. */
    struct pp_interval_place place;

    /* Filled in on the way. */
    struct pp_entry *entry;
    bool address_checked;
};

/* Under the mutex. Unlocks if the cache's arena is empty; false if it cannot grow. */
bool pp_miss_prepare(struct pp_cache *cache);
/* Under the mutex, held since pp_miss_prepare(); unlocks. On success the entry is pinned, and the
   caller gives it a lease or an anchor and calls pp_miss_publish() without unlocking. */
int pp_miss_pin(struct pp_miss *miss);
void pp_miss_publish(struct pp_miss *miss);

#endif

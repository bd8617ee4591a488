/* SPDX-License-Identifier: BSD-3-Clause */
/* What a cache counts. Every field is written under the mutex. Other processes read this struct as
   it is (docs/formats.md), so its layout is fixed. */
#ifndef PP_MCA_RCACHE_COUNTERS_H
#define PP_MCA_RCACHE_COUNTERS_H

#include <stdint.h>

enum pp_miss_reason {
    PP_MISS_ABSENT,  /* nothing cached overlapped the range */
    PP_MISS_PARTIAL, /* something overlapped it, but did not cover it */
    PP_MISS_RIGHTS,  /* something covered it, with other rights or attributes */
    PP_MISS_BYPASS,  /* the request asked for a new registration, or caching is off */
    PP_MISS_REASONS
};

/* Fields that struct pinpool_stats has too mean the same there. */
struct pp_counters {
    uint64_t hits_of_ended_threads; /* a living thread counts its own, in its view */
    uint64_t misses[PP_MISS_REASONS];
    uint64_t merges;
    uint64_t evictions;
    uint64_t invalidations;
    uint64_t uncached_shared;
    uint64_t uncached_unwatched;
    uint64_t uncached_over_budget;
    uint64_t refusals;
    uint64_t device_refusals;
    uint64_t failed_deregistrations;
    uint64_t registered_bytes;
    uint64_t peak_pinned_bytes;
    uint64_t pinned_bytes;
    uint64_t registrations;

    /* Nanoseconds in the device's callbacks. Calls under a microsecond are only sampled. */
    uint64_t pin_ns;
    uint64_t unpin_ns;

    /* The last request that ended in -EAGAIN or -E2BIG. */
    uint64_t refused_bytes;
    int64_t refused_errno; /* the device's, positive; 0 if it was the budget that refused */

    /* How much the cache would have had to hold to keep what it evicted and then needed again.
       0 until that has happened. See cycles.c. */
    uint64_t needed_bytes;
    uint64_t needed_registrations;
};

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The live counters, as a process publishes them. docs/formats.md describes this for other readers.
 *
 * The file is a header and then cells of 64 bytes, in the machine's byte order. A record starts
 * with its kind, and a reader passes over any cell that starts with another number. Within a
 * version, fields are only added, in what was padding; so they are 0 where an older library wrote.
 */
#ifndef PP_MCA_MPOOL_BASE_LIVE_FORMAT_H
#define PP_MCA_MPOOL_BASE_LIVE_FORMAT_H

#include "mca/rcache/counters.h"

#include <stddef.h>
#include <time.h>

#define PP_LIVE_NAME "pinpool-counters"
/* What /proc/PID/fd shows for it. */
#define PP_LIVE_LINK "/memfd:" PP_LIVE_NAME " (deleted)"
#define PP_LIVE_MAGIC "pinpool"
#define PP_LIVE_VERSION 1
#define PP_LIVE_CELL 64
#define PP_LIVE_POOL_SIZE 1280
#define PP_LIVE_POOL UINT64_C(0xff6c6f6f70ff0001)
#define PP_LIVE_THREAD UINT64_C(0xff73746968ff0002)
/* why_not_caching of a pool whose device's name starts with "counted.", as the preload's does where
   it keeps nothing. */
#define PP_LIVE_ONLY_COUNTS "it only counts what the program or its library registers"
#define PP_LIVE_SECOND UINT64_C(1000000000)

struct pp_live_header {
    char magic[8];
    uint64_t version;
    uint64_t pid;      /* the writer's, in its own namespace */
    uint64_t used;     /* the bytes, from the start of the file, that may hold records */
    uint64_t left_out; /* how many records found no room */
    uint64_t padding[3];
};

struct pp_live_record {
    uint64_t kind;
    uint64_t pool; /* counts the process's pools from 1; 0 while the record is not in use */
};

/* One thread's hits in one pool. It fills a cache line, so that no other thread writes to that. */
struct pp_live_thread {
    struct pp_live_record head;
    _Atomic uint64_t hits;
    uint64_t padding[5];
};

/* The counters at one moment, from which a reader gets rates out of a single look. */
struct pp_live_mark {
    uint64_t time;
    uint64_t hits;
    uint64_t misses;
    uint64_t evictions;
};

/* The setting that leaves the pool least, in bytes or in registrations. */
struct pp_live_ceiling {
    char name[64];  /* empty if there is none */
    uint64_t value; /* as it is set */
    uint64_t
        share; /* what this process gets of it, without the reserve and other processes' parts */
};

struct pp_live_pool {
    struct pp_live_record head;
    char device[64];
    char mpool[16];
    char pin[16]; /* empty for a device of the program's own */
    uint64_t caching;
    uint64_t limit_bytes;
    uint64_t limit_registrations;
    struct pp_live_ceiling bytes_ceiling;
    struct pp_live_ceiling registrations_ceiling;
    /* A miss that comes over a second after the newer mark makes that the older, and sets a new
       one. Both start at the pool's opening. */
    struct pp_live_mark older;
    struct pp_live_mark newer;
    uint64_t refusal_time; /* 0 if there was none */
    char refusal[400];
    struct pp_counters counters;
    char why_not_caching[320];
};

_Static_assert(sizeof(struct pp_live_header) == PP_LIVE_CELL, "the format is fixed");
_Static_assert(sizeof(struct pp_live_thread) == PP_LIVE_CELL, "the format is fixed");
_Static_assert(offsetof(struct pp_live_pool, counters) == 768, "the format is fixed");
_Static_assert(offsetof(struct pp_live_pool, counters.needed_bytes) == 944, "the format is fixed");
_Static_assert(offsetof(struct pp_live_pool, why_not_caching) == 960, "the format is fixed");
_Static_assert(sizeof(struct pp_live_pool) <= PP_LIVE_POOL_SIZE, "the format is fixed");

static inline uint64_t pp_live_misses(const struct pp_counters *counters)
{
    uint64_t sum = 0;

    for (int reason = 0; reason < PP_MISS_REASONS; reason++)
        sum += counters->misses[reason];
    return sum;
}

/* Nanoseconds since 1970: the one clock that all of a node's containers agree on. */
static inline uint64_t pp_live_now(void)
{
    struct timespec now;

    (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (uint64_t)now.tv_sec * PP_LIVE_SECOND + (uint64_t)now.tv_nsec;
}

#endif

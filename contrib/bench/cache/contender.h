/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A registration cache under test. Each is linked with the workloads into a program of its own,
 * since they all hook libc. Their device callbacks only count.
 *
 * A contender's file defines get() and put() and then includes loops.h, so that the timed loops
 * call its library directly.
 */
#ifndef PP_CONTRIB_BENCH_CACHE_CONTENDER_H
#define PP_CONTRIB_BENCH_CACHE_CONTENDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGION_SIZE ((size_t)16 << 10)

struct cache_options {
    size_t most_regions; /* 0: no limit, which also spares UCX its LRU */
    size_t most_bytes;
    bool threads;
    bool strict;
    bool beyond_ram; /* the regions, which are never touched, add up to more than RAM may hold */
};

struct regions {
    char *base;
    size_t stride;
    size_t count;
};

extern _Atomic uint64_t registered_bytes;

/* False if a limit is reached, for a cache that has none of its own. */
bool device_register(size_t length);
void device_deregister(size_t length);

_Noreturn void die(const char *what);

const char *contender_name(void);
void contender_open(const struct cache_options *options);
/* Only where leaving without it would leave something behind. */
void contender_close(void);
/* Leaves the region in the cache, by the quickest way. */
void contender_preload(void *address, size_t length);

/* From loops.h. */
void *contender_get(void *address, size_t length);
void contender_put(void *registration);
void loop_same(const struct regions *regions, size_t rounds);
void loop_random(const struct regions *regions, size_t rounds);
void loop_interior(const struct regions *regions, size_t rounds);
void loop_in_turn(const struct regions *regions, size_t rounds);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A registration cache under test. Each is linked with the workloads into a program of its own,
 * since they all hook libc. Its callbacks go to device.h.
 *
 * A contender's file defines get() and put() and then includes loops.h, so that the timed loops
 * call its library directly.
 */
#ifndef PP_CONTRIB_BENCH_CACHE_CONTENDER_H
#define PP_CONTRIB_BENCH_CACHE_CONTENDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define REGION_SIZE (16 * KIB)
#define MOST_POOLS 2

struct cache_options {
    size_t most_regions; /* 0: no limit, which also spares UCX its LRU */
    size_t most_bytes;
    bool two_pools; /* on a device each, as with two adapters */
    bool threads;
    bool real_pins; /* on io_uring; otherwise the device only counts */
};

/* The rights that a request asks for. Each contender has its own flags for them. */
enum rights { TO_RECEIVE, TO_SEND, TO_DO_BOTH };

/* Of REGION_SIZE each, and evenly spaced, so that picking one reads no table. */
struct regions {
    char *base;
    size_t stride;
    size_t count;
};

struct request {
    char *address;
    size_t length;
    enum rights rights;
};

struct requests {
    struct request *list;
    size_t count;
};

_Noreturn void die(const char *what);

const char *contender_name(void);
void contender_open(const struct cache_options *options);
/* Only where leaving without it would leave something behind. */
void contender_close(void);
/* Leaves the region in the first pool's cache, by the quickest way. */
void contender_preload(void *address, size_t length);

/* From loops.h. Unless they say otherwise, these use the first pool and ask for TO_RECEIVE. */
void *contender_get(void *address, size_t length);
void contender_put(void *registration);
/* Makes each request once, with its own rights. */
void contender_play(size_t pool, const struct request *list, size_t count);

typedef void loop_fn(const void *subject, size_t rounds);
/* The subject of these is a struct regions... */
loop_fn loop_same, loop_random, loop_interior;
/* ...and of these, which pick at random, a struct requests. */
loop_fn loop_mixed, loop_two_pools;

static inline uint64_t next_random(uint64_t *state)
{
    return *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

/* From 0 to count - 1, for a count of at most 2^32. */
static inline size_t below(size_t count, uint64_t random)
{
    return (random >> 32) * count >> 32;
}

#endif

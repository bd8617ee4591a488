/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_BENCH_LOOP_BENCH_H
#define PP_BENCH_LOOP_BENCH_H

#include <pinpool.h>
#include <stdbool.h>

#define MIB ((size_t)1 << 20)
#define NS_PER_MS UINT64_C(1000000)

/* timings.c: how long each call on the loop's thread took. */

enum call {
    REGISTER,
    SUBMIT_HIT,
    SUBMIT_MISS,
    COLLECT,
    CANCEL,
    RELEASE,
    RELEASE_LARGE,
    CALL_KINDS
};

uint64_t now_ns(void);
void timings_reset(void);
void timings_add(enum call call, uint64_t started);
/* Prints a row for each kind of call, and returns the worst 99.9th percentile among them, in ns. */
uint64_t timings_print(const char *scene, const char *way);

/* server.c: the loop. */

struct load {
    unsigned seconds;
    size_t large_bytes;  /* of a region that is registered without caching, and released; or 0 */
    unsigned large_uses; /* at most; each begins when the last is over */
};

struct outcome {
    uint64_t refused;          /* requests that ended in an error */
    uint64_t longest_large_ns; /* from asking for the large region to the answer */
};

/* Allocates the server's buffers, and has the pool cache them. */
void server_start(pinpool_t *pool);
struct outcome server_run(pinpool_t *pool, const struct load *load, bool through_a_channel);
void server_stop(void);

/* Ends the process unless the result is 0. */
void check(int result);

#endif

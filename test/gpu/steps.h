/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of check-gpu. Each runs in a process of its own, with the first GPU's context current,
   and fails by exiting. */
#ifndef PP_TEST_GPU_STEPS_H
#define PP_TEST_GPU_STEPS_H

#include "test/gpu/program.h"

#include <time.h>

#define MIB ((size_t)1 << 20)

struct step {
    const char *name;
    const char *title;
    void (*run)(void);
};

/* Both end in a step without a name. A question prints what the driver does, whatever that is. A
   trial runs the library, and must pass. */
extern const struct step questions[];
extern const struct step trials[];

static inline double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* It stops after 50 ms, so that a slow call costs no more than a fast one. */
static inline double mean_ns(void (*call)(pp_cu_address address), pp_cu_address address)
{
    const int batch = 64;
    double calls = 0;
    double elapsed;

    call(address);
    double start = now_ns();
    do {
        for (int i = 0; i < batch; i++)
            call(address);
        calls += batch;
        elapsed = now_ns() - start;
    } while (elapsed < 50e6);
    return elapsed / calls;
}

static inline size_t free_mib(void)
{
    size_t available, total;

    MUST(cu.cuMemGetInfo(&available, &total));
    return available / MIB;
}

#endif

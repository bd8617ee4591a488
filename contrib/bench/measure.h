/* SPDX-License-Identifier: BSD-3-Clause */
/* Clocks, order statistics and the modelled device, for the benchmarks. */
#ifndef PP_CONTRIB_BENCH_MEASURE_H
#define PP_CONTRIB_BENCH_MEASURE_H

#include <stdlib.h>
#include <time.h>

/* The cost of a registration. The README and docs/performance.md state it. */
#define NS_PER_CALL 16000.0
#define NS_PER_BYTE 0.06

static inline double clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline double now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline int compare_values(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* It sorts the values. */
static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return values[count / 2];
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_BENCH_CACHE_WORKLOADS_H
#define PP_CONTRIB_BENCH_CACHE_WORKLOADS_H

#include "contrib/bench/cache/contender.h"

/* Set-up runs once, then any number of samples. count is the workload's own: regions or threads. */
struct workload {
    const char *name;
    void (*set_up)(size_t count);
    double (*sample)(void);
};

/* Each ends in one without a name. */
extern const struct workload lookup_workloads[];
extern const struct workload mapping_workloads[];
extern const struct workload thread_workloads[];

#define SAMPLE_NS 1e7

double now_ns(void);
void open_cache(struct cache_options options);
/* Address space that is never touched, with a gap after each region so that no cache joins them. */
struct regions reserve_regions(size_t count, size_t stride);
void preload(const struct regions *regions);
/* Nanoseconds a round, from a run of about SAMPLE_NS. */
double time_loop(void (*loop)(const struct regions *, size_t), const struct regions *regions);

#endif

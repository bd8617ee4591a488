/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_BENCH_CACHE_WORKLOADS_H
#define PP_CONTRIB_BENCH_CACHE_WORKLOADS_H

#include "contrib/bench/cache/contender.h"
#include "contrib/bench/cache/device.h"
#include "contrib/bench/measure.h"

/* Set-up runs once, then any number of samples. count is the workload's own: regions or threads. */
struct workload {
    const char *name;
    void (*set_up)(size_t count);
    double (*sample)(void);
};

/* Each ends in one without a name. */
extern const struct workload lookup_workloads[];
extern const struct workload mapping_workloads[];
extern const struct workload policy_workloads[];
extern const struct workload replay_workloads[];
extern const struct workload thread_workloads[];

/* The count as it was typed. A replay's is the name of a file. */
extern const char *workload_argument;

#define SAMPLE_NS 1e7

void open_cache(struct cache_options options);
/* Nanoseconds a round, from a run of about SAMPLE_NS. */
double time_loop(loop_fn *loop, const void *subject);

/* From buffers.c. Nothing touches this memory. */

/* Aligned to a page and to nothing larger. */
char *reserve(size_t length);
/* With a page between them, so that no cache joins them. */
struct regions reserve_regions(size_t count);
void preload(const struct regions *regions);
/* From malloc, 4 KiB to 1 MiB, equally many in each doubling. Call it before open_cache(), so that
   every contender gets the same sizes in the same layout. */
struct requests allocate_buffers(size_t count);
/* Asks for all of them until none is a miss. Neighbours share pages, so a cache may join them. */
void warm_up(size_t pool, const struct requests *buffers);
/* Ends the program if anything was registered since registered_regions had this value. */
void expect_only_hits(size_t regions_before);

#endif

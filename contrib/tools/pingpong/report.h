/* SPDX-License-Identifier: BSD-3-Clause */
/* The results of a run, and the two ways to print them. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_REPORT_H
#define PP_CONTRIB_TOOLS_PINGPONG_REPORT_H

#include "contrib/tools/pingpong/sides.h"

/* Sizes double, from one byte at the least. */
#define MAX_ROWS 64

/* One size in one mode, over all pairs. */
struct result {
    uint64_t rounds;
    double latency_us;       /* half a round trip, as the mean of the pairs */
    double bytes_per_second; /* the sum of the pairs */
    struct tally tally;
};

struct row {
    uint64_t size;
    struct result modes[MODE_COUNT];
};

struct results {
    const struct options *options;
    bool has_setup;
    struct setup setup;
    struct row rows[MAX_ROWS];
    size_t row_count;
    uint64_t late_peers; /* those that were contacted */
    uint64_t late_peers_with_full_cache;
    struct tally total;
};

/* Each but the last may be NULL. */
struct report {
    void (*setup)(const struct results *results);
    void (*row)(const struct results *results, const struct row *row);
    /* failed is NULL if the run went to its end with every byte right. */
    void (*end)(const struct results *results, const char *failed);
};

extern const struct report table_report;
extern const struct report json_report;

static inline bool compares_modes(const struct options *options)
{
    return options->first_mode != options->last_mode;
}

/* Of the pool's cache over leave_pinned off. */
static inline double gain(const struct row *row)
{
    return row->modes[MODE_CACHED].bytes_per_second / row->modes[MODE_UNCACHED].bytes_per_second;
}

static inline double hit_rate(const struct tally *tally)
{
    return tally->hits ? (double)tally->hits / (double)(tally->hits + tally->misses) : 0;
}

#endif

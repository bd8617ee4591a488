/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef BENCH_SCALE_H
#define BENCH_SCALE_H

#include "contrib/bench/measure.h"

#include <pinpool.h>
#include <stdbool.h>
#include <time.h>

#define PAGE ((size_t)4096)
#define MOST_ROWS 24

/* rows.c: measuring. A run fills in one table, a row for each kind of call. */

struct row {
    const char *name;
    double ns; /* CPU time for one call */
    double longest_hold_ns;
};

struct table {
    size_t count;
    struct row rows[MOST_ROWS];
};

__attribute__((noreturn)) void give_up(const char *why);
/* Gives up, with pinpool's message, unless the result is 0. */
void must(int result);

void rows_write_to(struct table *table);
/* The CPU time of the whole process between these two is divided among the calls. */
void row_begin(const char *name);
void row_end(size_t calls);
/* The same, for a caller that has timed the calls itself. */
void row_end_with_time(double ns);
/* A whole row, of as many calls as take a tenth of a second. */
void row_repeat(const char *name, void (*call)(size_t turn));

/* mutex.c: how long the cache's mutex is held. */

/* Finds that mutex with the help of an empty pool, and starts to time it. */
void mutex_watch(pinpool_t *pool);
/* The longest hold since the last call, in ns. */
double mutex_take_longest_hold(void);

/* calls.c: the calls that are measured in every scene. */

/* The regions that measure_calls() registers to fill the device. */
#define SPARE_REGIONS ((size_t)10000)

/* Regions are single pages with a page between them, which are never touched. */
struct regions {
    char *base;
    size_t count;
};

struct regions regions_map(size_t count);
/* Registers and releases the region whose turn it is. Turns visit all regions in scattered order.
 */
void regions_use(pinpool_t *pool, struct regions regions, size_t turn);

/* The device of pools opened from now on has room for this many registrations, for all together. */
void device_set_capacity(size_t registrations);
pinpool_t *open_pool(void);
/* The device must have room for exactly SPARE_REGIONS more. All that was cached gets evicted. */
void measure_calls(pinpool_t *pool);

/* scenes.c and blocks.c: each makes that many of something, and measures calls among them. */

void among_regions(size_t count);
void among_threads(size_t count);
void among_pools(size_t count);
void among_blocks(size_t count);

#endif

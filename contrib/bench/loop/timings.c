/* SPDX-License-Identifier: BSD-3-Clause */
/* Every sample is kept, so the percentiles are exact. */
#include "contrib/bench/loop/bench.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static struct series {
    const char *name;
    uint64_t *ns;
    size_t count;
    size_t capacity;
} all[CALL_KINDS] = {[REGISTER] = {.name = "register"},
                     [SUBMIT_HIT] = {.name = "submit, a hit"},
                     [SUBMIT_MISS] = {.name = "submit, no hit"},
                     [COLLECT] = {.name = "collect"},
                     [CANCEL] = {.name = "cancel"},
                     [RELEASE] = {.name = "release"},
                     [RELEASE_LARGE] = {.name = "release, large"}};

void check(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s", pinpool_last_error());
}

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

void timings_reset(void)
{
    for (int call = 0; call < CALL_KINDS; call++)
        all[call].count = 0;
}

void timings_add(enum call call, uint64_t started)
{
    uint64_t taken = now_ns() - started;
    struct series *series = &all[call];

    if (series->count == series->capacity) {
        series->capacity = 2 * series->capacity + 1024;
        series->ns = realloc(series->ns, series->capacity * sizeof *series->ns);
        if (!series->ns)
            err(EXIT_FAILURE, "cannot keep the samples");
    }
    series->ns[series->count++] = taken;
}

static int compare(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

/* By nearest rank, so the 99.9th percentile of fewer than 1000 samples is their maximum. */
static uint64_t at_permille(const struct series *series, size_t permille)
{
    return series->ns[(series->count * permille + 999) / 1000 - 1];
}

uint64_t timings_print(const char *scene, const char *way)
{
    uint64_t worst = 0;

    for (struct series *series = all; series < all + CALL_KINDS; series++) {
        if (!series->count)
            continue;
        qsort(series->ns, series->count, sizeof *series->ns, compare);
        printf("| %-12s | %-8s | %-14s | %7zu | %8.2f | %10.1f | %10.1f |\n", scene, way,
               series->name, series->count, (double)at_permille(series, 500) / 1e3,
               (double)at_permille(series, 999) / 1e3, (double)at_permille(series, 1000) / 1e3);
        if (at_permille(series, 999) > worst)
            worst = at_permille(series, 999);
    }
    return worst;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Workloads of one thread on memory that stays mapped. */
#include "contrib/bench/cache/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define WINDOW MIB
#define WINDOW_STEP ((size_t)64 << 10)
#define WINDOW_BUFFER (256 * MIB)
#define WINDOW_LIMIT (64 * MIB)

static struct regions regions;
static double result;

static void fill(size_t count, size_t stride, bool strict)
{
    open_cache((struct cache_options){.strict = strict, .beyond_ram = count > 100000});
    regions = reserve_regions(count, stride);
    preload(&regions);
}

static void fill_aligned(size_t count)
{
    fill(count, 2 * REGION_SIZE, false);
}

static void fill_unaligned(size_t count)
{
    fill(count, REGION_SIZE + (size_t)sysconf(_SC_PAGESIZE), false);
}

static void fill_strict(size_t count)
{
    fill(count, 2 * REGION_SIZE, true);
}

static double time_hits(void (*loop)(const struct regions *, size_t))
{
    uint64_t before = registered_bytes;
    double ns = time_loop(loop, &regions);

    if (registered_bytes != before)
        die("a request that should have been a hit was a miss");
    return ns;
}

static double sample_same(void)
{
    return time_hits(loop_same);
}

static double sample_random(void)
{
    return time_hits(loop_random);
}

static double sample_interior(void)
{
    return time_hits(loop_interior);
}

static void set_up_eviction(size_t count)
{
    open_cache((struct cache_options){.most_regions = count});
    regions = reserve_regions(4 * count, 2 * REGION_SIZE);
    loop_in_turn(&regions, regions.count);
}

static double sample_eviction(void)
{
    return time_loop(loop_in_turn, &regions);
}

/* So many regions that 99 picks in 100 miss. */
static void set_up_random_eviction(size_t count)
{
    open_cache((struct cache_options){.most_regions = count});
    regions = reserve_regions(100 * count, 2 * REGION_SIZE);
    loop_random(&regions, 4 * count);
}

static double sample_random_eviction(void)
{
    return time_loop(loop_random, &regions);
}

static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char line[256];
    char *resident;

    if (!file || !fgets(line, sizeof line, file))
        die("reading /proc/self/statm");
    (void)fclose(file);
    (void)strtod(line, &resident);
    return strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE);
}

static void measure_memory(size_t count)
{
    open_cache((struct cache_options){.beyond_ram = true});
    regions = reserve_regions(count, 2 * REGION_SIZE);
    double before = resident_bytes();
    preload(&regions);
    result = (resident_bytes() - before) / (double)count;
}

static double sample_result(void)
{
    return result;
}

static void set_up_window(size_t unused)
{
    (void)unused;
    open_cache((struct cache_options){.most_bytes = WINDOW_LIMIT});
    regions = reserve_regions(1, WINDOW_BUFFER);
}

static double sample_window(void)
{
    size_t steps = (WINDOW_BUFFER - WINDOW) / WINDOW_STEP + 1;
    double start = now_ns();

    for (size_t step = 0; step < steps; step++)
        contender_put(contender_get(regions.base + step * WINDOW_STEP, WINDOW));
    return (now_ns() - start) / (double)steps;
}

/* The first pass only: a cache that has joined all windows into one has nothing but hits later. */
static void measure_window_time(size_t unused)
{
    set_up_window(unused);
    result = sample_window();
}

static void measure_window_volume(size_t unused)
{
    measure_window_time(unused);
    result = (double)registered_bytes / (double)(1024 * MIB);
}

static void set_up_nothing(size_t unused)
{
    (void)unused;
}

/* In a new process each time, since the first cache also installs the hooks. */
static double sample_open(void)
{
    int channel[2];
    double ns;

    if (pipe(channel) != 0)
        die("pipe");
    pid_t child = fork();
    if (child == 0) {
        double start = now_ns();
        open_cache((struct cache_options){0});
        ns = now_ns() - start;
        contender_close();
        _Exit(write(channel[1], &ns, sizeof ns) != sizeof ns);
    }
    close(channel[1]);
    if (child < 0 || read(channel[0], &ns, sizeof ns) != sizeof ns)
        die("opening a cache");
    close(channel[0]);
    waitpid(child, NULL, 0);
    return ns;
}

const struct workload lookup_workloads[] = {
    {"same", fill_aligned, sample_same},
    {"random", fill_aligned, sample_random},
    {"interior", fill_aligned, sample_interior},
    {"unaligned", fill_unaligned, sample_interior},
    {"strict", fill_strict, sample_same},
    {"evict", set_up_eviction, sample_eviction},
    {"evict-random", set_up_random_eviction, sample_random_eviction},
    {"memory", measure_memory, sample_result},
    {"window-time", measure_window_time, sample_result},
    {"window-volume", measure_window_volume, sample_result},
    {"open", set_up_nothing, sample_open},
    {0},
};

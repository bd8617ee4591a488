/* SPDX-License-Identifier: BSD-3-Clause */
/* Workloads of one thread on memory that stays mapped. */
#include "contrib/bench/cache/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct regions regions;
static struct requests buffers;
static double bytes_per_region;

static void fill(size_t count)
{
    open_cache((struct cache_options){0});
    regions = reserve_regions(count);
    preload(&regions);
}

static void fill_mixed(size_t count)
{
    buffers = allocate_buffers(count);
    open_cache((struct cache_options){0});
    warm_up(0, &buffers);
}

static void fill_two_pools(size_t count)
{
    buffers = allocate_buffers(count);
    open_cache((struct cache_options){.two_pools = true});
    warm_up(0, &buffers);
    warm_up(1, &buffers);
}

static double time_hits(loop_fn *loop, const void *subject)
{
    size_t before = registered_regions;
    double ns = time_loop(loop, subject);

    expect_only_hits(before);
    return ns;
}

static double sample_same(void)
{
    return time_hits(loop_same, &regions);
}

static double sample_random(void)
{
    return time_hits(loop_random, &regions);
}

static double sample_interior(void)
{
    return time_hits(loop_interior, &regions);
}

static double sample_mixed(void)
{
    return time_hits(loop_mixed, &buffers);
}

static double sample_two_pools(void)
{
    return time_hits(loop_two_pools, &buffers);
}

/* So many regions that 99 picks in 100 miss. */
static void set_up_eviction(size_t count)
{
    open_cache((struct cache_options){.most_regions = count});
    regions = reserve_regions(100 * count);
    loop_random(&regions, 4 * count);
}

static double sample_eviction(void)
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
    open_cache((struct cache_options){0});
    regions = reserve_regions(count);
    double before = resident_bytes();
    preload(&regions);
    bytes_per_region = (resident_bytes() - before) / (double)count;
    if (registered_regions && device_live_regions() != count)
        die("the cache did not keep every region (is ulimit -l in the way?)");
}

static double sample_memory(void)
{
    return bytes_per_region;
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
    return ns / 1e6;
}

const struct workload lookup_workloads[] = {
    {"same", fill, sample_same},
    {"random", fill, sample_random},
    {"interior", fill, sample_interior},
    {"mixed", fill_mixed, sample_mixed},
    {"two-pools", fill_two_pools, sample_two_pools},
    {"evict", set_up_eviction, sample_eviction},
    {"memory", measure_memory, sample_memory},
    {"open", set_up_nothing, sample_open},
    {0},
};

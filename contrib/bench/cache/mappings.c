/* SPDX-License-Identifier: BSD-3-Clause */
/* Workloads that map and unmap. Where single calls are timed, a sample is their median. */
#include "contrib/bench/cache/workloads.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CALLS 501
#define LIFETIMES 1000
#define MAPPING_SIZE (64 * KIB)

/* A hole with an inaccessible neighbour on either side. Anywhere else, the kernel's work would
   depend on what each contender happens to have mapped nearby. */
static char *spot;

static double median_of(double (*call)(void))
{
    double ns[CALLS];

    for (size_t i = 0; i < CALLS; i++)
        ns[i] = call();
    return median(ns, CALLS);
}

static void make_spot(void)
{
    char *base = mmap(NULL, 3 * MAPPING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        die("mmap");
    spot = base + MAPPING_SIZE;
    munmap(spot, MAPPING_SIZE);
}

static char *map_spot(void)
{
    char *mapping =
        mmap(spot, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (mapping == MAP_FAILED)
        die("mmap");
    return mapping;
}

static void set_up_full_cache(size_t count)
{
    open_cache((struct cache_options){0});
    struct regions regions = reserve_regions(count);
    preload(&regions);
    make_spot();
}

static void (*unmap_unseen)(void *address, size_t length);

static void set_up_with_a_baseline(size_t count)
{
    void *library = dlopen("$ORIGIN/.libs/libunseen.so", RTLD_NOW);

    if (!library || !(*(void **)&unmap_unseen = dlsym(library, "unmap_unseen")))
        die(dlerror());
    setenv("PINPOOL_MCA_monitor", "hooks", 1);
    set_up_full_cache(count);
}

/* The clock's steps are coarse beside what is measured, so several calls are timed together. */
static double added_to_munmap(void)
{
    enum { TOGETHER = 8 };
    double start = now_ns();

    for (int i = 0; i < TOGETHER; i++)
        unmap_unseen(map_spot(), MAPPING_SIZE);
    double middle = now_ns();
    for (int i = 0; i < TOGETHER; i++)
        munmap(map_spot(), MAPPING_SIZE);
    return ((now_ns() - middle) - (middle - start)) / TOGETHER;
}

static double sample_unrelated(void)
{
    return median_of(added_to_munmap);
}

static double unmap_cached(void)
{
    char *mapping = map_spot();

    memset(mapping, 1, MAPPING_SIZE);
    contender_put(contender_get(mapping, MAPPING_SIZE));
    double start = now_ns();
    munmap(mapping, MAPPING_SIZE);
    return now_ns() - start;
}

static double sample_cached(void)
{
    return median_of(unmap_cached);
}

/* The spot lies above the others, where a reader of /proc/self/maps gets to it last. */
static void set_up_other_mappings(size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *base =
        mmap(NULL, count * page + 3 * MAPPING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        die("mmap");
    for (size_t i = 0; i < count; i += 2)
        mprotect(base + i * page, page, PROT_READ);
    open_cache((struct cache_options){0});
    spot = base + count * page + MAPPING_SIZE;
    munmap(spot, MAPPING_SIZE);
}

static double first_miss(void)
{
    char *mapping = map_spot();
    double start = now_ns();

    contender_put(contender_get(mapping, REGION_SIZE));
    double ns = now_ns() - start;
    munmap(mapping, MAPPING_SIZE);
    return ns;
}

static double sample_first_miss(void)
{
    return median_of(first_miss);
}

static bool has_real_pins;

static void set_up_counting(size_t unused)
{
    (void)unused;
    open_cache((struct cache_options){0});
    make_spot();
}

static void set_up_real_pins(size_t unused)
{
    (void)unused;
    has_real_pins = true;
    open_cache((struct cache_options){.real_pins = true});
    make_spot();
}

/* A mean over many buffers, and on one processor, so that it includes what a cache puts off or
   leaves to another thread. */
static double sample_lifetime(void)
{
    size_t before = registered_regions;
    double start = now_ns();

    for (int i = 0; i < LIFETIMES; i++) {
        char *mapping = map_spot();
        if (has_real_pins)
            memset(mapping, 1, MAPPING_SIZE);
        contender_put(contender_get(mapping, MAPPING_SIZE));
        munmap(mapping, MAPPING_SIZE);
    }
    double elapsed = now_ns() - start;
    if (registered_regions && registered_regions - before != LIFETIMES)
        die("new memory was served by an old registration");
    return elapsed / LIFETIMES;
}

const struct workload mapping_workloads[] = {
    {"lifetime", set_up_real_pins, sample_lifetime},
    {"lifetime-counted", set_up_counting, sample_lifetime},
    {"unmap-unrelated", set_up_with_a_baseline, sample_unrelated},
    {"unmap-cached", set_up_full_cache, sample_cached},
    {"first-miss", set_up_other_mappings, sample_first_miss},
    {0},
};

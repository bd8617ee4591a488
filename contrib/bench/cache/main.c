/* SPDX-License-Identifier: BSD-3-Clause */
/* PROGRAM WORKLOAD COUNT: prints the contender's name once set up, then a sample for each line of
   input. That lets the driver take samples of several contenders back to back. */
#include "contrib/bench/cache/workloads.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

_Atomic uint64_t registered_bytes;

static struct cache_options limits;
static _Atomic size_t live_regions;
static _Atomic size_t live_bytes;

/* Without a locked instruction, which would be timed too. No workload with limits has threads. */
static size_t add(_Atomic size_t *counter, size_t amount)
{
    size_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;

    atomic_store_explicit(counter, sum, memory_order_relaxed);
    return sum;
}

bool device_register(size_t length)
{
    size_t regions = add(&live_regions, 1);
    size_t bytes = add(&live_bytes, length);
    bool fits = (!limits.most_regions || regions <= limits.most_regions) &&
                (!limits.most_bytes || bytes <= limits.most_bytes);

    add(&registered_bytes, length);
    return fits;
}

void device_deregister(size_t length)
{
    add(&live_regions, SIZE_MAX);
    add(&live_bytes, -length);
}

void die(const char *what)
{
    (void)fprintf(stderr, "%s failed: %s\n", contender_name(), what);
    _Exit(1);
}

double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void open_cache(struct cache_options options)
{
    limits = options;
    contender_open(&options);
}

struct regions reserve_regions(size_t count, size_t stride)
{
    char *base = mmap(NULL, (count + 1) * stride, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (base == MAP_FAILED)
        die("mmap");
    return (struct regions){base + -(uintptr_t)base % REGION_SIZE, stride, count};
}

void preload(const struct regions *regions)
{
    for (size_t i = 0; i < regions->count; i++)
        contender_preload(regions->base + i * regions->stride, REGION_SIZE);
}

double time_loop(void (*loop)(const struct regions *, size_t), const struct regions *regions)
{
    static size_t rounds = 1;

    /* The other contenders have run in between, so the processor's caches are theirs. */
    loop(regions, rounds);
    for (;; rounds *= 2) {
        double start = now_ns();
        loop(regions, rounds);
        double elapsed = now_ns() - start;
        if (elapsed >= SAMPLE_NS / 2)
            return elapsed / (double)rounds;
    }
}

static const struct workload *find_workload(const char *name)
{
    const struct workload *const tables[] = {lookup_workloads, mapping_workloads, thread_workloads};

    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        for (const struct workload *workload = tables[i]; workload->name; workload++) {
            if (strcmp(workload->name, name) == 0)
                return workload;
        }
    }
    die("there is no such workload");
}

int main(int argc, char **argv)
{
    char line[16];

    if (argc != 3)
        die("usage: PROGRAM WORKLOAD COUNT");
    const struct workload *workload = find_workload(argv[1]);
    workload->set_up(strtoul(argv[2], NULL, 10));
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    puts(contender_name());
    while (fgets(line, sizeof line, stdin))
        printf("%f\n", workload->sample());
    contender_close();
    return 0;
}

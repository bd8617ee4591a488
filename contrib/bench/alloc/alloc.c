/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A warm pinpool_alloc() + pinpool_free(), through the shared library with default settings, beside
 * malloc() + free(). CPUs have fast and slow phases, so both run back to back on one CPU, and the
 * ratio is the median over such pairs.
 */
#include "contrib/bench/measure.h"

#include <pinpool.h>

#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PAIRS 101
#define BLOCKS_IN_RUN 100000
#define MOST_LIVE 1000

struct work {
    size_t size;
    size_t live; /* blocks that are allocated before any is freed */
};

static pinpool_t *pool;
static void *blocks[MOST_LIVE];

__attribute__((noreturn)) static void give_up(const char *why)
{
    (void)fprintf(stderr, "alloc: %s\n", why);
    exit(EXIT_FAILURE);
}

/* Or the compiler would drop a malloc whose block is never used. */
static void use_blocks(void)
{
    __asm__ volatile("" : : "r"(blocks) : "memory");
}

static void with_malloc(struct work work)
{
    for (size_t done = 0; done < BLOCKS_IN_RUN; done += work.live) {
        for (size_t i = 0; i < work.live; i++) {
            blocks[i] = malloc(work.size);
            if (!blocks[i])
                give_up("out of memory");
        }
        use_blocks();
        for (size_t i = 0; i < work.live; i++)
            free(blocks[i]);
    }
}

static void with_pool(struct work work)
{
    for (size_t done = 0; done < BLOCKS_IN_RUN; done += work.live) {
        for (size_t i = 0; i < work.live; i++) {
            if (pinpool_alloc(pool, work.size, 0, &blocks[i]) != 0)
                give_up(pinpool_last_error());
        }
        use_blocks();
        for (size_t i = 0; i < work.live; i++)
            pinpool_free(pool, blocks[i]);
    }
}

static double ns_for_block(void (*run)(struct work), struct work work)
{
    double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    run(work);
    return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / BLOCKS_IN_RUN;
}

static void print_row(struct work work)
{
    double ours[PAIRS];
    double theirs[PAIRS];
    double ratios[PAIRS];
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    if (pinpool_get_stats(pool, &stats) == 0 && work.size * work.live > stats.limit_bytes / 2) {
        printf("| %5zu | %4zu | more than may be pinned | | |\n", work.size, work.live);
        return;
    }
    for (size_t i = 0; i < PAIRS; i++) {
        ours[i] = ns_for_block(with_pool, work);
        theirs[i] = ns_for_block(with_malloc, work);
        ratios[i] = ours[i] / theirs[i];
    }
    printf("| %5zu | %4zu | %7.1f | %6.1f | %5.2f |\n", work.size, work.live, median(ours, PAIRS),
           median(theirs, PAIRS), median(ratios, PAIRS));
    (void)fflush(stdout);
}

int main(void)
{
    static const struct work works[] = {
        {16, 1},     {256, 1},           {1024, 1},       {4096, 1},
        {16384, 1},  {65536, 1},         {64, 7},         {64, 64},
        {4096, 7},   {4096, 64},         {16384, 32},     {65536, 7},
        {65536, 32}, {65536, MOST_LIVE}, {64, MOST_LIVE}, {1024, MOST_LIVE},
    };
    cpu_set_t cpu;

    /* glibc would otherwise give its heap back and fault it in again, which is not warm. */
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    CPU_ZERO(&cpu);
    CPU_SET(sched_getcpu(), &cpu);
    if (pinpool_open(NULL, NULL, &pool) != 0)
        give_up(pinpool_last_error());
    if (sched_setaffinity(0, sizeof cpu, &cpu) != 0)
        give_up("cannot stay on one CPU");
    puts("ns for one alloc + free\n\n"
         "| Bytes | Live | pinpool | malloc | Ratio |\n"
         "|------:|-----:|--------:|-------:|------:|");
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        print_row(works[i]);
    return pinpool_close(pool) != 0;
}

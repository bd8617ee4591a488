/* SPDX-License-Identifier: BSD-3-Clause */
/* Workloads of several threads, spread over the processors that the program may use. */
#include "contrib/bench/cache/workloads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define MOST_THREADS 64
#define ROUNDS_IN_ALL 1000000
#define HANDOFFS 100000
#define RING_SIZE 256
#define BATCH 64

static struct regions regions;
static size_t thread_count;
static size_t processor_count;
static pthread_barrier_t barrier;

static struct worker {
    void (*work)(const struct worker *worker);
    struct regions own;
    size_t number;
} workers[MOST_THREADS];

static struct {
    void *slots[RING_SIZE];
    _Alignas(64) _Atomic size_t filled;
    _Alignas(64) _Atomic size_t emptied;
} ring;

static void *run_worker(void *argument)
{
    for (const struct worker *worker = argument;;) {
        pthread_barrier_wait(&barrier);
        worker->work(worker);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void start_worker(struct worker *worker, const cpu_set_t *allowed)
{
    pthread_t thread;
    cpu_set_t one;
    size_t cpu = 0;

    for (size_t skip = worker->number % processor_count; !CPU_ISSET(cpu, allowed) || skip--;)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (pthread_create(&thread, NULL, run_worker, worker) != 0 ||
        pthread_setaffinity_np(thread, sizeof one, &one) != 0)
        die("starting a thread");
}

static void start_workers(size_t count, bool shared, void (*work)(const struct worker *worker))
{
    cpu_set_t allowed;

    if (count == 0 || count > MOST_THREADS || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        die("the number of threads");
    thread_count = count;
    processor_count = (size_t)CPU_COUNT(&allowed);
    open_cache((struct cache_options){.threads = true});
    regions = reserve_regions(MOST_THREADS, 2 * REGION_SIZE);
    preload(&regions);
    pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
    for (size_t i = 0; i < count; i++) {
        workers[i] =
            (struct worker){work, {regions.base + (shared ? 0 : i) * regions.stride, 0, 1}, i};
        start_worker(&workers[i], &allowed);
    }
}

static double time_workers(void)
{
    double start = now_ns();

    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return now_ns() - start;
}

static void hit(const struct worker *worker)
{
    loop_same(&worker->own, ROUNDS_IN_ALL / thread_count);
}

static void set_up_own(size_t count)
{
    start_workers(count, false, hit);
}

static void set_up_shared(size_t count)
{
    start_workers(count, true, hit);
}

/* What a round costs the processor that it runs on. */
static double sample_hits(void)
{
    size_t running = thread_count < processor_count ? thread_count : processor_count;

    return time_workers() * (double)running / ROUNDS_IN_ALL;
}

static void produce_batch(size_t first)
{
    while (first + BATCH - ring.emptied > RING_SIZE)
        sched_yield();
    for (size_t i = first; i < first + BATCH; i++)
        ring.slots[i % RING_SIZE] =
            contender_get(regions.base + i % regions.count * regions.stride, REGION_SIZE);
    ring.filled = first + BATCH;
}

static void consume_batch(size_t first)
{
    while (ring.filled == first)
        sched_yield();
    for (size_t i = first; i < first + BATCH; i++)
        contender_put(ring.slots[i % RING_SIZE]);
    ring.emptied = first + BATCH;
}

static void hand_off(const struct worker *worker)
{
    for (size_t done = 0; done < HANDOFFS; done += BATCH) {
        if (worker->number == 0)
            produce_batch(ring.filled);
        else
            consume_batch(ring.emptied);
    }
}

static void set_up_handoff(size_t unused)
{
    (void)unused;
    start_workers(2, false, hand_off);
}

static double sample_handoff(void)
{
    return time_workers() / HANDOFFS;
}

const struct workload thread_workloads[] = {
    {"threads-own", set_up_own, sample_hits},
    {"threads-shared", set_up_shared, sample_hits},
    {"threads-handoff", set_up_handoff, sample_handoff},
    {0},
};

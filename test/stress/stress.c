/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * stress SECONDS [NAME=VALUE...]: threads register, release, unmap, evict and fork in a small
 * cache, and every registration is judged by the bytes that its pins send. They also register
 * ranges that cover each other's buffers while those are being replaced, in shared files by
 * other processes. Each thread's choices
 * follow from PINPOOL_TEST_SEED.
 */
#include "test/stress/actions.h"
#include "test/support/random.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FEWEST_CHECKS 200
#define MOST_PARAMS 16
#define SECONDS_THAT_MAKE_A_HANG 60

static struct world world;
static atomic_bool stopping;

static struct worker {
    struct actor actor;
    pthread_t thread;
    _Atomic uint64_t actions;
    atomic_bool done;
} workers[THREADS];

static void *work(void *argument)
{
    struct worker *worker = argument;

    while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
        act(&worker->actor);
        atomic_fetch_add_explicit(&worker->actions, 1, memory_order_relaxed);
    }
    fork_a_child(&worker->actor); /* which is rare, and a short run may not have come to */
    drop_buffers(&worker->actor);
    worker->done = true;
    return NULL;
}

/* A slow machine gets longer, so that the cache has filled. */
static void watch_workers(long seconds)
{
    uint64_t seen[THREADS] = {0};
    long last_progress[THREADS] = {0};

    for (long tick = 0, running = THREADS; running; tick++) {
        usleep(100000);
        stopping = tick >= 10 * seconds && world.checks >= FEWEST_CHECKS;
        running = 0;
        for (size_t i = 0; i < THREADS; i++) {
            uint64_t actions = atomic_load_explicit(&workers[i].actions, memory_order_relaxed);
            if (actions != seen[i] || workers[i].done)
                last_progress[i] = tick;
            seen[i] = actions;
            running += !workers[i].done;
            expect_ok(tick - last_progress[i] > 10L * SECONDS_THAT_MAKE_A_HANG,
                      "waiting for a thread");
        }
    }
}

static bool has_hooks(const pinpool_t *pool)
{
    struct pinpool_monitor_info info = {.struct_size = sizeof info};

    for (size_t i = 0; pinpool_get_monitor(pool, i, &info) == 0; i++) {
        if (strcmp(info.name, "hooks") == 0)
            return !info.reason;
    }
    return false;
}

static void open_world(char **extra_params, int count)
{
    static const char *params[MOST_PARAMS] = {"mpool_base_max_registered=2m",
                                              "kind_shared_max_mappings=12"};
    size_t size = SHARED_BUFFERS * SHARED_BUFFER_SIZE;

    for (int i = 0; i < count && i + 3 < MOST_PARAMS; i++) {
        params[i + 2] = extra_params[i];
        world.report_releases |=
            strstr(extra_params[i], "manual") && !getenv("STRESS_REPORTS_NOTHING");
    }
    world.params = params;
    for (size_t i = 0; i < THREADS; i++)
        expect_ok(!file_open(&world.files[i]), "making a shared file");
    world.shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    expect_ok(world.shared == MAP_FAILED, "mmap");
    for (size_t i = 0; i < size / sizeof i; i++)
        ((size_t *)world.shared)[i] = i;
    world.lanes =
        mmap(NULL, THREADS * LANE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    expect_ok(world.lanes == MAP_FAILED, "mmap");
    expect_ok(oracle_open(params, &world.oracle), "opening the pool");
    world.has_hooks = has_hooks(oracle_pool(world.oracle));
}

static void close_world(void)
{
    pinpool_t *pool = oracle_pool(world.oracle);
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    for (size_t i = 0; i < MAILBOXES; i++)
        expect_ok(world.mailboxes[i] ? pinpool_deregister(world.mailboxes[i]) : 0,
                  "pinpool_deregister");
    expect_ok(pinpool_flush(pool, NULL, SIZE_MAX), "pinpool_flush");
    expect_ok(pinpool_get_stats(pool, &stats), "pinpool_get_stats");
    printf("checks=%" PRIu64 " forks=%" PRIu64 " hits=%" PRIu64 " misses=%" PRIu64
           " evictions=%" PRIu64 " invalidations=%" PRIu64 " refusals=%" PRIu64 "\n",
           (uint64_t)world.checks, (uint64_t)world.forks, stats.hits, stats.misses, stats.evictions,
           stats.invalidations, stats.refusals);
    expect_ok((int)stats.registrations, "counting the registrations that a flush left");
    expect_ok((int)stats.pinned_bytes, "counting the bytes that a flush left");
    expect_ok(!stats.hits || !stats.evictions || !stats.invalidations, "exercising the cache");
    expect_ok(oracle_close(world.oracle), "closing the pool");
}

static void ignore_log(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level, (void)message;
}

int main(int argc, char **argv)
{
    long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

    if (seconds <= 0) {
        (void)fputs("usage: stress SECONDS [NAME=VALUE...]\n", stderr);
        return 2;
    }
    pinpool_set_log_handler(ignore_log, NULL);
    open_world(argv + 2, argc - 2);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].actor =
            (struct actor){.world = &world, .number = i, .random = random_seed() * THREADS + i};
        expect_ok(pthread_create(&workers[i].thread, NULL, work, &workers[i]), "pthread_create");
    }
    watch_workers(seconds);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    close_world();
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* What lending brings a busy process, and how long it takes to get room from sleepers. */
#include "contrib/bench/lending/bench.h"

#include <errno.h>
#include <liburing.h>
#include <pinpool/uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define WALKS 50
#define RECLAIMS 20

struct walk_result {
    double hit_rate;
    double bandwidth;
};

/* The kernel copies from the pinned pages into a memory file. */
static void transfer(pinpool_t *pool, char *buffer, int sink)
{
    struct io_uring *ring = pinpool_uring_ring(pool);
    struct io_uring_cqe *completion;
    pinpool_reg_t *reg;

    must(pinpool_register(pool, buffer, buffer_size, 0, &reg), "register");
    io_uring_prep_write_fixed(io_uring_get_sqe(ring), sink, buffer, (unsigned)buffer_size, 0,
                              pinpool_uring_index(reg));
    must(io_uring_submit(ring) == 1 ? 0 : -EIO, "submit a write");
    must(io_uring_wait_cqe(ring, &completion), "wait for a write");
    must((size_t)completion->res == buffer_size ? 0 : -EIO, "write");
    io_uring_cqe_seen(ring, completion);
    must(pinpool_deregister(reg), "release");
}

/* From a cold start, so the misses that it takes to borrow are counted. */
static struct walk_result walk(const char *mpool, size_t buffers, int sink)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};
    struct job job;

    job_start(&job, mpool);
    double began = now_seconds();
    for (size_t i = 0; i < WALKS * buffers; i++)
        transfer(job.pool, job.buffers + i % buffers * buffer_size, sink);
    double seconds = now_seconds() - began;
    must(pinpool_get_stats(job.pool, &stats), "read the counters");
    job_end(&job);
    return (struct walk_result){100.0 * (double)stats.hits / (double)(stats.hits + stats.misses),
                                (double)(WALKS * buffers * buffer_size) / seconds / 1e9};
}

static void compare_walks(size_t buffers, unsigned rounds, int sink)
{
    static const char *const mpools[] = {"mpool=rdma", "mpool=grdma"};
    double hit_rates[2][rounds], bandwidths[2][rounds], ratios[rounds];

    for (unsigned round = 0; round < rounds; round++) {
        for (int i = 0; i < 2; i++) {
            struct walk_result result = walk(mpools[i], buffers, sink);
            hit_rates[i][round] = result.hit_rate;
            bandwidths[i][round] = result.bandwidth;
        }
        ratios[round] = bandwidths[1][round] / bandwidths[0][round];
    }
    printf("| %zu | %.1f%% | %.1f%% | %.2f | %.2f | %.2f |\n", buffers,
           quantile(hit_rates[0], rounds, 0.5), quantile(hit_rates[1], rounds, 0.5),
           quantile(bandwidths[0], rounds, 0.5), quantile(bandwidths[1], rounds, 0.5),
           quantile(ratios, rounds, 0.5));
}

void bench_busy_process(unsigned rounds)
{
    /* Within a share; within what can be lent; beyond that. */
    static const size_t working_sets[] = {12, 24, 40, 60};
    int sink = memfd_create("sink", MFD_CLOEXEC);

    must(sink < 0 ? -errno : 0, "make a memory file");
    printf("\nOne process writes from its buffers in turn, %d times over; three sleep on full "
           "caches\n",
           WALKS);
    printf(
        "| Buffers | `rdma` hits | `grdma` hits | `rdma` GB/s | `grdma` GB/s | `grdma` / `rdma` |\n"
        "|--:|--:|--:|--:|--:|--:|\n");
    for (size_t i = 0; i < sizeof working_sets / sizeof *working_sets; i++)
        compare_walks(working_sets[i], rounds, sink);
    close(sink);
}

static double time_registration(const struct job *job, size_t buffers)
{
    pinpool_reg_t *reg;
    double began = now_seconds();

    must(pinpool_register(job->pool, job->buffers, buffers * buffer_size, PINPOOL_CACHE_BYPASS,
                          &reg),
         "register");
    double microseconds = (now_seconds() - began) * 1e6;
    must(pinpool_deregister(reg), "release");
    return microseconds;
}

/* The second registration finds the room that the first had to reclaim. */
static void compare_reclaim(const struct job *job, size_t taken, size_t count)
{
    double reclaiming[count], with_room[count], extra[count];

    for (size_t i = 0; i < count; i++) {
        job_refill(job);
        reclaiming[i] = time_registration(job, taken);
        with_room[i] = time_registration(job, taken);
        extra[i] = reclaiming[i] - with_room[i];
    }
    printf("%9zu %11.0f %11.0f %11.0f %11.0f\n", taken, quantile(with_room, count, 0.5),
           quantile(reclaiming, count, 0.5), quantile(extra, count, 0.5),
           quantile(extra, count, 0.95));
}

void bench_reclaim(unsigned rounds)
{
    static const size_t amounts[] = {1, 8, 26};
    pinpool_reg_t *own_share;
    struct job job;

    job_start(&job, "mpool=grdma");
    must(pinpool_register(job.pool, job.buffers + 32 * buffer_size, SHARE * buffer_size, 0,
                          &own_share),
         "hold a whole share");
    printf("\nMicroseconds for a registration whose room must all be taken from the sleepers\n");
    printf("%9s %11s %11s %11s %11s\n", "buffers", "with room", "reclaiming", "reclaim",
           "95% below");
    for (size_t i = 0; i < sizeof amounts / sizeof *amounts; i++)
        compare_reclaim(&job, amounts[i], (size_t)rounds * RECLAIMS);
    must(pinpool_deregister(own_share), "release");
    job_end(&job);
}

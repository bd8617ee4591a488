/* SPDX-License-Identifier: BSD-3-Clause */
/* grdma beside rdma, in a job of four processes that share 64 buffers' worth of io_uring pins. */
#ifndef PP_CONTRIB_BENCH_LENDING_BENCH_H
#define PP_CONTRIB_BENCH_LENDING_BENCH_H

#include <pinpool.h>
#include <sys/types.h>

#define SLEEPERS 3
#define SHARE 14 /* buffers: a quarter of 64 less the reserve */

/* The calling process is the busy one. The others sleep until they are told to refill. */
struct job {
    pinpool_t *pool;
    char *buffers;
    pid_t sleepers[SLEEPERS];
    int sockets[SLEEPERS];
};

/* 1 MiB, or less where the locked-memory limit has no room for 64 of them. */
extern size_t buffer_size;

/* Ends the program unless result is 0. */
void must(int result, const char *what);
double now_seconds(void);
/* Sorts the samples. part is from 0 to 1. */
double quantile(double *samples, size_t count, double part);

/* mpool is "mpool=NAME". */
pinpool_t *open_pool(const struct pinpool_device *device, const char *mpool);
/* Both return once every sleeper has its whole share pinned and idle. */
void job_start(struct job *job, const char *mpool);
void job_refill(const struct job *job);
void job_end(const struct job *job);

void bench_busy_process(unsigned rounds);
void bench_reclaim(unsigned rounds);
void bench_overhead(unsigned rounds);

#endif

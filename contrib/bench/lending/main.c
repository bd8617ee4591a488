/* SPDX-License-Identifier: BSD-3-Clause */
/* bench-lending [ROUNDS]: every figure is a median, with rdma and grdma measured in turn. */
#include "contrib/bench/lending/bench.h"
#include "contrib/bench/measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_ROUNDS 5
#define MOST_ROUNDS 100

size_t buffer_size = (size_t)1 << 20;

void must(int result, const char *what)
{
    if (!result)
        return;
    (void)fprintf(stderr, "bench-lending: cannot %s: %s (pinpool: %s)\n", what, strerror(-result),
                  pinpool_last_error());
    exit(1);
}

double now_seconds(void)
{
    return now_ns() / 1e9;
}

double quantile(double *samples, size_t count, double part)
{
    qsort(samples, count, sizeof *samples, compare_values);
    return samples[(size_t)(part * (double)(count - 1))];
}

int main(int argc, char **argv)
{
    char *rest = "";
    unsigned long rounds = argc > 1 ? strtoul(argv[1], &rest, 10) : DEFAULT_ROUNDS;
    struct rlimit memlock;

    if (argc > 2 || *rest || rounds < 1 || rounds > MOST_ROUNDS) {
        (void)fprintf(stderr, "Usage: bench-lending [ROUNDS], from 1 to %d\n", MOST_ROUNDS);
        return 2;
    }
    getrlimit(RLIMIT_MEMLOCK, &memlock);
    while (geteuid() != 0 && 64 * buffer_size > memlock.rlim_cur &&
           buffer_size > (size_t)getpagesize())
        buffer_size /= 2;
    printf("Four processes share 64 buffers of %zu KiB, which makes a share of %d; rounds: %lu\n",
           buffer_size >> 10, SHARE, rounds);
    bench_busy_process((unsigned)rounds);
    bench_reclaim((unsigned)rounds);
    bench_overhead((unsigned)rounds);
    return 0;
}

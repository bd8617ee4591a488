/* SPDX-License-Identifier: BSD-3-Clause */
/* What the ledger costs a process that borrows nothing, on a device that does no work. */
#include "contrib/bench/lending/bench.h"
#include "contrib/bench/no_pins.h"

#include <stdio.h>

/* Many short samples, so that the median is one that was not preempted. */
#define REPEATS 20
#define HITS 20000
#define MISSES 2000
#define OPENS 10

static const struct pinpool_device device = {.struct_size = sizeof device,
                                             .name = "bench-lending",
                                             .register_mem = pin_nothing,
                                             .deregister_mem = unpin_nothing};

static double time_requests(const char *mpool, unsigned flags, int count)
{
    static char buffer[64];
    pinpool_t *pool = open_pool(&device, mpool);
    double began = now_seconds();

    for (int i = 0; i < count; i++) {
        pinpool_reg_t *reg;
        must(pinpool_register(pool, buffer, sizeof buffer, flags, &reg), "register");
        must(pinpool_deregister(reg), "release");
    }
    double seconds = now_seconds() - began;
    must(pinpool_close(pool), "close the pool");
    return seconds / count * 1e9;
}

static double time_hit(const char *mpool)
{
    return time_requests(mpool, 0, HITS);
}

static double time_miss(const char *mpool)
{
    return time_requests(mpool, PINPOOL_CACHE_BYPASS, MISSES);
}

static double time_open(const char *mpool)
{
    double microseconds[OPENS];

    for (int i = 0; i < OPENS; i++) {
        double began = now_seconds();
        pinpool_t *pool = open_pool(&device, mpool);
        microseconds[i] = (now_seconds() - began) * 1e6;
        must(pinpool_close(pool), "close the pool");
    }
    return quantile(microseconds, OPENS, 0.5);
}

static void compare(const char *what, double (*measure)(const char *mpool), size_t count)
{
    double rdma[count], grdma[count];

    for (size_t i = 0; i < count; i++) {
        rdma[i] = measure("mpool=rdma");
        grdma[i] = measure("mpool=grdma");
    }
    double without = quantile(rdma, count, 0.5), with = quantile(grdma, count, 0.5);
    printf("%-27s %9.1f %9.1f %11.2f\n", what, without, with, with / without);
}

void bench_overhead(unsigned rounds)
{
    printf("\nThe only member, on a device that does no work\n");
    printf("%-27s %9s %9s %11s\n", "", "rdma", "grdma", "grdma/rdma");
    compare("hit and release, ns", time_hit, (size_t)rounds * REPEATS);
    compare("miss and deregistration, ns", time_miss, (size_t)rounds * REPEATS);
    compare("pinpool_open, us", time_open, (size_t)rounds * REPEATS);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A contender for ../cache's workloads that only calls ibv_reg_mr() and ibv_dereg_mr(). */
#include "contrib/bench/cache/contender.h"
#include "contrib/bench/cache/device.h"
#include "contrib/bench/preload/stand_in.h"

#include <stdlib.h>

static struct ibv_pd *pd;

static inline void *get(size_t pool, void *address, size_t length, enum rights rights)
{
    struct ibv_mr *mr = ibv_reg_mr_iova2(pd, address, length, (uintptr_t)address,
                                         rights == TO_SEND ? 0 : IBV_ACCESS_LOCAL_WRITE);
    (void)pool;

    if (!mr)
        die("ibv_reg_mr");
    return mr;
}

static inline void put(size_t pool, void *registration)
{
    (void)pool;
    ibv_dereg_mr(registration);
}

#include "contrib/bench/cache/loops.h"

const char *contender_name(void)
{
    return "verbs";
}

/* The workloads fail if they count a registration while they time hits. */
void contender_open(const struct cache_options *options)
{
    static size_t ignored;
    (void)options;

    pd = ibv_alloc_pd(stand_in_open(getenv("EXPECT_HITS") ? &registered_regions : &ignored));
}

void contender_preload(void *address, size_t length)
{
    use(0, address, length);
}

void contender_close(void)
{
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/preload/stand_in.h"

#include <stdlib.h>

static size_t *registrations;

struct ibv_context *stand_in_open(size_t *count)
{
    static struct ibv_device device = {.name = "stand_in"};
    static struct ibv_context context = {.device = &device};

    registrations = count;
    return &context;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    static struct ibv_pd pd;

    pd.context = context;
    return &pd;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    struct ibv_mr *mr = malloc(sizeof *mr);
    (void)iova, (void)access;

    ++*registrations;
    if (mr)
        *mr = (struct ibv_mr){.context = pd->context, .pd = pd, .addr = addr, .length = length};
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    free(mr);
    return 0;
}

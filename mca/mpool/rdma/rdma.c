/* SPDX-License-Identifier: BSD-3-Clause */
/* The rdma component: each of a job's local processes has an equal, fixed share of the node. */
#include "mca/budget/amount.h"

#include <errno.h>
#include <stdlib.h>

struct fixed_share {
    struct pinpool_amount limit;
    struct pinpool_amount limit_with_reserve;
    struct pinpool_amount used;
};

static int join(const struct pinpool_host *host, const struct pinpool_share_terms *terms,
                void **result)
{
    struct fixed_share *share = calloc(1, sizeof *share);
    struct pinpool_amount whole = terms->total;

    if (!share)
        return host->fail(-ENOMEM, "out of memory for a share");
    pp_amount_add(&whole, terms->reserve);
    share->limit = pp_amount_split(terms->total, terms->local_size);
    share->limit_with_reserve = pp_amount_split(whole, terms->local_size);
    *result = share;
    return 0;
}

static struct pinpool_amount largest(void *context, enum pinpool_draw draw)
{
    const struct fixed_share *share = context;

    return draw == PINPOOL_DRAW_ORDINARY ? share->limit : share->limit_with_reserve;
}

static unsigned charge(void *context, struct pinpool_amount amount, enum pinpool_draw draw)
{
    struct fixed_share *share = context;
    struct pinpool_amount limit = largest(share, draw);

    pp_amount_add(&amount, share->used);
    unsigned short_of = (amount.bytes > limit.bytes ? PINPOOL_SHORT_OF_BYTES : 0) |
                        (amount.objects > limit.objects ? PINPOOL_SHORT_OF_OBJECTS : 0);
    if (short_of && draw != PINPOOL_DRAW_FORCE)
        return short_of;
    share->used = amount;
    return 0;
}

static void credit(void *context, struct pinpool_amount amount)
{
    struct fixed_share *share = context;

    pp_amount_subtract(&share->used, amount);
}

/* These serve grdma too, under either name; see pp_params_find(). */
static const struct pinpool_param params[] = {
    {"mpool_rdma_rcache_size_limit", PINPOOL_PARAM_SIZE, "auto",
     "The bytes that one pool may keep pinned; auto and 0 leave it to the budget", NULL},
    {"mpool_rdma_rcache_count_limit", PINPOOL_PARAM_COUNT, "auto",
     "The registrations that one pool may keep; auto and 0 leave it to the budget", NULL},
    {"mpool_rdma_print_stats", PINPOOL_PARAM_BOOL, "false",
     "Print the pool's counters when it is closed", NULL},
    {0},
};

const struct pinpool_mpool_component pinpool_mpool_rdma_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 30,
             .framework = "mpool",
             .name = "rdma",
             .summary = "a private LRU and a fixed share of the node",
             .params = params},
    .join = join,
    .leave = free,
    .charge = charge,
    .credit = credit,
    .largest = largest,
};

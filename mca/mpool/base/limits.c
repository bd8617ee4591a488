/* SPDX-License-Identifier: BSD-3-Clause */
/* From the estimate and the parameters to the limits and the gauges of a pool's cache. */
#include "mca/budget/amount.h"
#include "mca/mpool/base/pool.h"

#include <stdio.h>
#include <string.h>

uint64_t pp_mpool_number(const struct pp_mca *mca, const struct pinpool_component *component,
                         const char *suffix)
{
    char name[128];

    (void)snprintf(name, sizeof name, "mpool_%s_%s", component->name, suffix);
    const struct pp_param_value *value = pp_mca_param(mca, name);
    return value && value->number != PINPOOL_PARAM_AUTO ? value->number : 0;
}

static uint64_t or_unlimited(uint64_t limit)
{
    return limit ? limit : PINPOOL_UNLIMITED;
}

static struct pp_limit limit_of(struct pp_account *account, struct pinpool_amount ordinary,
                                struct pinpool_amount reserve)
{
    struct pp_limit limit = {account, ordinary, ordinary};

    pp_amount_add(&limit.with_reserve, reserve);
    return limit;
}

/* The user's caps have no reserve. The device's table of slots is a ceiling, and so has one. */
static struct pp_limit pool_limit(struct pp_pool *pool)
{
    uint64_t slots = pool->device.max_pool_registrations;
    uint64_t reserve = pp_millionths_of(slots, pool->estimate.reserve_millionths);
    struct pp_limit limit = {&pool->account, pool->caps, pool->caps};

    if (slots) {
        limit.ordinary.objects = PP_MIN(pool->caps.objects, slots - reserve);
        limit.with_reserve.objects = PP_MIN(pool->caps.objects, slots);
    }
    return limit;
}

static struct pp_gauge_source gauge_for(const struct pp_ceiling *ceiling, enum pp_gauge_kind kind)
{
    bool had_ceiling = ceiling->limit.known && ceiling->limit.value != PINPOOL_UNLIMITED;

    return (struct pp_gauge_source){
        .kind = kind, .sharers = ceiling->divisor, .had_ceiling = had_ceiling};
}

/* io_uring's count is the user's, and no file shows it. VmPin is this process's part of it. */
static void set_gauges(const struct pp_estimate *estimate, struct pp_gauge_source gauges[PP_TIERS])
{
    if (estimate->memlock != PINPOOL_MEMLOCK_NONE)
        gauges[PP_TIER_PROCESS] = gauge_for(
            &estimate->ceilings[PP_CEILING_MEMLOCK],
            estimate->memlock == PINPOOL_MEMLOCK_LOCKED ? PP_GAUGE_VM_LCK : PP_GAUGE_VM_PIN);
    if (estimate->rdma_name[0]) {
        gauges[PP_TIER_NODE] =
            gauge_for(&estimate->ceilings[PP_CEILING_CGROUP_RDMA], PP_GAUGE_CGROUP);
        memcpy(gauges[PP_TIER_NODE].rdma_name, estimate->rdma_name, sizeof estimate->rdma_name);
    }
}

void pp_pool_set_limits(struct pp_pool *pool, const struct pp_mca *mca,
                        struct pp_cache_config *config)
{
    struct pp_limit *limits = config->limits;
    const struct pp_budget *budget = &pool->estimate.budget;
    const struct pinpool_component *component = &pool->resource->node.policy->base;

    pool->caps.bytes = or_unlimited(pp_mpool_number(mca, component, "rcache_size_limit"));
    pool->caps.objects = or_unlimited(pp_mpool_number(mca, component, "rcache_count_limit"));
    limits[PP_TIER_POOL] = pool_limit(pool);
    limits[PP_TIER_PROCESS] =
        limit_of(pp_resource_process_account(pool->resource, pool->device.memlock),
                 budget->process_limit, budget->process_reserve);
    limits[PP_TIER_NODE] =
        limit_of(&pool->resource->node, budget->node_limit, budget->node_reserve);
    set_gauges(&pool->estimate, config->gauges);
    config->reserve_millionths = pool->estimate.reserve_millionths;
}

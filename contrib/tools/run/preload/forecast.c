/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether a request would have been a hit depends on whether its memory was unmapped meanwhile, or
 * is shared, and only the monitors know that. So each domain's model is a real pool, on a device
 * that pins nothing. It sees every request that --cache all could keep. Exact regions with
 * different access never serve each other, so the requests without remote rights also show what
 * --cache local does.
 */
#include "contrib/tools/run/preload/forecast.h"

#include "contrib/tools/run/preload/pool.h"
#include "contrib/tools/run/preload/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The model's handle. */
struct modelled {
    unsigned access;
    bool used;
};

/* The tag of a region that the program holds. */
struct holding {
    pinpool_reg_t *reg; /* NULL if the model does not have it */
    unsigned access;
    uint64_t bytes;
};

struct pp_run_forecast pp_run_forecasts[PP_RUN_ALL + 1];
const char *_Atomic pp_run_why_not_caching;

static struct pp_tags holdings;
static struct pp_tags models;                            /* a domain's tag is its pool */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for setting those */
static atomic_bool has_no_model;

static void count(void (*change)(struct pp_meter *, uint64_t), unsigned access, uint64_t bytes)
{
    for (enum pp_run_cache cache = 0; cache <= PP_RUN_ALL; cache++) {
        if (pp_run_keeps(cache, access))
            change(&pp_run_forecasts[cache].pinned, bytes);
    }
}

static int pretend_to_pin(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    struct modelled *region = handle;
    (void)context;

    region->access = flags & PP_RUN_ACCESS;
    count(pp_meter_add, region->access, pp_bytes_pinned_by(base, length));
    return 0;
}

static int pretend_to_unpin(void *context, void *base, size_t length, void *handle)
{
    (void)context;
    count(pp_meter_remove, ((struct modelled *)handle)->access, pp_bytes_pinned_by(base, length));
    return 0;
}

static pinpool_t *model_of(const struct ibv_pd *pd)
{
    static const char *const params[] = {"mpool=rdma",
                                         "mpool_rdma_rcache_size_limit=auto",
                                         "mpool_rdma_rcache_count_limit=auto",
                                         "mpool_rdma_print_stats=false",
                                         "mpool_base_budget_binds=idle",
                                         "mpool_base_device_calls=any",
                                         "mpool_base_publish=false",
                                         "mpool_base_trusted_peers=true",
                                         NULL};
    static const struct pinpool_device device = {.struct_size = sizeof device,
                                                 .name = "forecast",
                                                 .handle_size = sizeof(struct modelled),
                                                 .register_mem = pretend_to_pin,
                                                 .deregister_mem = pretend_to_unpin};
    struct pinpool_stats stats = {.struct_size = sizeof stats};
    pinpool_t *known = (pinpool_t *)pp_tags_get(&models, pd), *pool;

    /* A forked child cannot use its parent's. */
    if (known && (!pp_run_process.forked || pp_real.pinpool_get_stats(known, &stats) != -ESTALE))
        return known;
    if (has_no_model || !pp_run_load_pinpool())
        return NULL;
    if (pp_real.pinpool_open(&device, params, &pool) != 0) {
        has_no_model = true;
        pp_run_say("the report will show no hits: %s", pp_real.pinpool_last_error());
        return NULL;
    }
    pthread_mutex_lock(&lock);
    bool is_first =
        pp_tags_get(&models, pd) == (uintptr_t)known && pp_tags_set(&models, pd, (uintptr_t)pool);
    pthread_mutex_unlock(&lock);
    if (!is_first)
        pp_real.pinpool_close(pool);
    return (pinpool_t *)pp_tags_get(&models, pd);
}

/* Asked at each miss, since the report may be printed in a signal handler. */
static void note_why_not_caching(pinpool_t *pool)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    if (pp_real.pinpool_get_info(pool, &info) == 0 && info.why_not_caching)
        pp_run_why_not_caching = info.why_not_caching;
}

static pinpool_reg_t *ask_model(const struct ibv_pd *pd, void *addr, size_t length, unsigned access)
{
    pinpool_t *pool = addr && pp_run_keeps(PP_RUN_ALL, access) ? model_of(pd) : NULL;
    pinpool_reg_t *reg;

    if (!pool || pp_real.pinpool_register(pool, addr, length, PINPOOL_EXACT | access, &reg) != 0)
        return NULL;
    struct modelled *region = pp_real.pinpool_reg_handle(reg);
    for (enum pp_run_cache cache = 0; cache <= PP_RUN_ALL; cache++)
        pp_run_forecasts[cache].hits += region->used && pp_run_keeps(cache, access);
    if (!region->used)
        note_why_not_caching(pool);
    region->used = true;
    return reg;
}

/* A setting that does not keep the region pins it for just as long as it is held. */
static void count_unkept(void (*change)(struct pp_meter *, uint64_t), const struct holding *holding)
{
    for (enum pp_run_cache cache = 0; cache <= PP_RUN_ALL; cache++) {
        if (!holding->reg || !pp_run_keeps(cache, holding->access))
            change(&pp_run_forecasts[cache].pinned, holding->bytes);
    }
}

void pp_run_forecast_hold(struct ibv_mr *mr, void *addr, size_t length, unsigned access,
                          uint64_t bytes)
{
    struct holding *holding = malloc(sizeof *holding);

    if (!holding || !pp_tags_set(&holdings, mr, (uintptr_t)holding)) {
        free(holding);
        return;
    }
    *holding = (struct holding){ask_model(mr->pd, addr, length, access), access, bytes};
    count_unkept(pp_meter_add, holding);
}

void pp_run_forecast_release(const struct ibv_mr *mr)
{
    struct holding *holding = (struct holding *)pp_tags_get(&holdings, mr);

    if (!holding)
        return;
    pp_tags_set(&holdings, mr, 0);
    count_unkept(pp_meter_remove, holding);
    if (holding->reg)
        pp_real.pinpool_deregister(holding->reg);
    free(holding);
}

void pp_run_forecast_forget_domain(const struct ibv_pd *pd)
{
    pinpool_t *model = (pinpool_t *)pp_tags_get(&models, pd);

    if (model && pp_real.pinpool_close(model) != -EBUSY)
        pp_tags_set(&models, pd, 0);
}

/* The present amounts stay, since the child may release what it has inherited. */
void pp_run_forecast_reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    for (enum pp_run_cache cache = 0; cache <= PP_RUN_ALL; cache++)
        pp_run_forecasts[cache].hits = 0;
}

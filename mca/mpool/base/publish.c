/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool's record among the live counters. The cache counts into it; this file fills in the rest.
 */
#include "mca/mpool/base/publish.h"

#include "mca/mpool/base/live_file.h"
#include "opal/util/compiler.h"

#include <stdio.h>
#include <string.h>

#define SET_TEXT(field, ...) (void)snprintf(field, sizeof(field), __VA_ARGS__)

static _Atomic uint64_t *take_hit_counter(void *owner)
{
    const struct pp_pool *pool = owner;
    struct pp_live_thread *thread = pp_live_take(PP_LIVE_THREAD);

    if (!thread)
        return NULL;
    thread->head.pool = pool->published->head.pool;
    return &thread->hits;
}

static void give_back_hit_counter(_Atomic uint64_t *hits)
{
    pp_live_give_back(&PP_CONTAINER_OF(hits, struct pp_live_thread, hits)->head);
}

/* Whenever caching stops or resumes, a miss follows. */
static void show_whether_caching(struct pp_pool *pool, struct pp_live_pool *record)
{
    const char *why_not = pp_pool_why_not_caching(pool);

    if (PP_UNLIKELY(why_not != pool->published_why_not))
        strncpy(record->why_not_caching, why_not ? why_not : "",
                sizeof record->why_not_caching - 1);
    pool->published_why_not = why_not;
    record->caching = !why_not;
}

static void note_miss(void *owner)
{
    struct pp_live_pool *record = ((struct pp_pool *)owner)->published;
    const struct pp_counters *counters = &record->counters;
    uint64_t now = pp_live_now();

    show_whether_caching(owner, record);
    /* If the clock was set back, the difference wraps, and a mark is due too. */
    if (PP_LIKELY(now - record->newer.time < PP_LIVE_SECOND))
        return;
    record->older = record->newer;
    record->newer = (struct pp_live_mark){
        now, counters->hits_of_ended_threads + pp_live_hits_of(record->head.pool),
        pp_live_misses(counters), counters->evictions};
}

static const struct pp_cache_observer observer = {take_hit_counter, give_back_hit_counter,
                                                  note_miss};

/* Takes the setting if it leaves less than the one so far. */
static bool offer(struct pp_live_ceiling *ceiling, uint64_t value, uint64_t share)
{
    if (share >= ceiling->share)
        return false;
    ceiling->value = value;
    ceiling->share = share;
    return true;
}

static void name_ceiling(const struct pp_pool *pool, enum pp_unit unit, const struct pp_limit *own,
                         struct pp_live_ceiling *ceiling)
{
    const struct pp_ceiling *binding = pp_estimate_binding(&pool->estimate, unit);
    bool of_bytes = unit == PP_UNIT_BYTES;
    uint64_t cap = of_bytes ? pool->caps.bytes : pool->caps.objects;

    ceiling->share = PINPOOL_UNLIMITED;
    if (offer(ceiling, cap, cap))
        SET_TEXT(ceiling->name, "mpool_%s_rcache_%s_limit", pool->resource->node.policy->base.name,
                 of_bytes ? "size" : "count");
    if (!of_bytes && offer(ceiling, pool->device.max_pool_registrations, own->ordinary.objects))
        SET_TEXT(ceiling->name, "the device's table of registrations");
    if (binding && offer(ceiling, binding->limit.value, binding->share))
        SET_TEXT(ceiling->name, "%s", binding->name);
}

static void describe(const struct pp_pool *pool, const struct pp_limit limits[PP_TIERS],
                     struct pp_live_pool *record)
{
    SET_TEXT(record->device, "%s",
             pool->device.rdma_name ? pool->device.rdma_name : pool->device.name);
    SET_TEXT(record->mpool, "%s", pool->resource->node.policy->base.name);
    SET_TEXT(record->pin, "%s", pool->pin_name ? pool->pin_name : "");
    record->limit_bytes = record->limit_registrations = PINPOOL_UNLIMITED;
    for (int tier = 0; tier < PP_TIERS; tier++) {
        record->limit_bytes = PP_MIN(record->limit_bytes, limits[tier].ordinary.bytes);
        record->limit_registrations =
            PP_MIN(record->limit_registrations, limits[tier].ordinary.objects);
    }
    name_ceiling(pool, PP_UNIT_BYTES, &limits[PP_TIER_POOL], &record->bytes_ceiling);
    name_ceiling(pool, PP_UNIT_OBJECTS, &limits[PP_TIER_POOL], &record->registrations_ceiling);
    record->older.time = record->newer.time = pp_live_now();
}

void pp_pool_publish(struct pp_pool *pool, struct pp_cache_config *config)
{
    static _Atomic uint64_t pools_so_far;

    if (pp_live_hold() != 0)
        return;
    struct pp_live_pool *record = pp_live_take(PP_LIVE_POOL);
    if (!record) {
        pp_live_drop();
        return;
    }
    describe(pool, config->limits, record);
    show_whether_caching(pool, record);
    /* Pairs with a reader's copy: a record that is in use is whole. */
    __atomic_store_n(&record->head.pool, ++pools_so_far, __ATOMIC_RELEASE);
    pool->published = record;
    config->counters = &record->counters;
    config->observer = &observer;
}

void pp_pool_unpublish(struct pp_pool *pool)
{
    if (!pool->published)
        return;
    pp_live_give_back(&pool->published->head);
    pp_live_drop();
}

/* Of two threads that are refused at once, one sentence will do. */
void pp_pool_publish_refusal(struct pp_pool *pool, const char *sentence)
{
    if (!pool->published || atomic_exchange(&pool->is_publishing_refusal, true))
        return;
    SET_TEXT(pool->published->refusal, "%s", sentence);
    pool->published->refusal_time = pp_live_now();
    pool->is_publishing_refusal = false;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving pins back to the device. An amount is credited only once the device really has it. */
#include "mca/rcache/budget.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <string.h>

/* While memory keeps going away, the service thread polls, which spares each munmap a wake-up. */
#define BUSY_INTERVAL_MS 5
#define RETRY_INTERVAL_MS 250

struct outcome {
    struct pp_heap_node *unpinned;
    struct pp_heap_node *refused;
    struct pinpool_amount returned;
    struct pinpool_amount owed;
    uint64_t refusals;
    int error;
};

static void push(struct pp_heap_node **list, struct pp_heap_node *node)
{
    node->next = *list;
    *list = node;
}

static void deregister(const struct pinpool_device *device, struct pp_entry *entry,
                       struct outcome *outcome)
{
    struct pinpool_amount amount = pp_entry_amount(entry);

    pp_assert_no_leaf_lock();
    int error = device->deregister_mem(device->context, (void *)entry->range.start, amount.bytes,
                                       pp_entry_handle(entry));
    if (error == 0 || (error == -EINPROGRESS && device->settle)) {
        pp_amount_add(error ? &outcome->owed : &outcome->returned, amount);
        push(&outcome->unpinned, &entry->age);
        return;
    }
    outcome->error = error < 0 ? error : -error;
    outcome->refusals++;
    push(&outcome->refused, &entry->age);
}

static void credit(struct pp_cache *cache, struct pinpool_amount amount)
{
    pp_budget_credit(cache, amount);
    pp_amount_add(&cache->config.limits[PP_TIER_NODE].account->credited, amount);
    pp_engine.unpins++;
}

static void record(struct pp_cache *cache, const struct outcome *outcome)
{
    for (struct pp_heap_node *node = outcome->unpinned, *next; node; node = next) {
        next = node->next;
        pp_arena_give_back(&cache->entries, pp_entry_of_age(node));
    }
    if (outcome->returned.objects)
        credit(cache, outcome->returned);
    if (!outcome->owed.objects && !outcome->refusals)
        return;

    for (struct pp_heap_node *node = outcome->refused, *next; node; node = next) {
        next = node->next;
        push(&cache->stuck, node);
        cache->stuck_error = outcome->error;
    }
    cache->stats.failed_deregistrations += outcome->refusals;
    pp_amount_add(&cache->unsettled, outcome->owed);
    cache->refunds_late |= outcome->owed.objects != 0;
    pp_cache_request_chores(cache);
}

static bool unpin_list(struct pp_cache *cache, struct pp_heap_node **list)
{
    struct pp_heap_node *node = *list;
    struct outcome outcome = {0};
    struct pp_visit visit;

    if (!node)
        return false;
    bool never_failed = !cache->stats.failed_deregistrations;
    *list = NULL;
    pp_visit_begin(cache, &visit);
    for (struct pp_heap_node *next; node; node = next) {
        next = node->next;
        deregister(cache->config.device, pp_entry_of_age(node), &outcome);
    }
    if (outcome.refusals && never_failed)
        pp_log(PINPOOL_LOG_WARNING,
               "device %s failed to deregister memory (%s); it still counts as pinned, and will be "
               "tried again",
               cache->config.device->name, strerror(-outcome.error));
    pp_visit_end(&visit);
    record(cache, &outcome);
    return outcome.unpinned;
}

bool pp_cache_unpin_dead(struct pp_cache *cache)
{
    return unpin_list(cache, &cache->dead);
}

bool pp_cache_retry_stuck(struct pp_cache *cache)
{
    if (cache->retrying)
        return false;
    cache->retrying = true;
    bool any = unpin_list(cache, &cache->stuck);
    cache->retrying = false;
    return any;
}

bool pp_cache_settle(struct pp_cache *cache)
{
    const struct pinpool_device *device = cache->config.device;
    struct pinpool_amount owed = cache->unsettled;
    struct pp_visit visit;

    if (!device->settle)
        return false;
    cache->unsettled = (struct pinpool_amount){0};
    pp_visit_begin(cache, &visit);
    int error = device->settle(device->context);
    pp_visit_end(&visit);
    cache->settle_failed = error && owed.objects;
    if (error) {
        pp_amount_add(&cache->unsettled, owed);
        pp_cache_request_chores(cache);
    } else if (owed.objects) {
        credit(cache, owed);
    }
    return !error;
}

bool pp_cache_settle_if_owed(struct pp_cache *cache)
{
    return cache->unsettled.objects && pp_cache_settle(cache);
}

static void retry_what_is_left(void)
{
    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        pp_cache_look_again(cache);
        cache->looks_due -= cache->looks_due > 0;
        pp_cache_retry_stuck(cache);
        pp_cache_settle_if_owed(cache);
    }
}

int pp_rcache_do_chores(void)
{
    uint64_t now = pp_now_ns();
    bool leftovers = false;

    pp_engine_lock();
    if (pp_engine.next_retry && now >= pp_engine.next_retry) {
        pp_engine.next_retry = 0;
        retry_what_is_left();
    }
    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next)
        pp_cache_unpin_dead(cache);

    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next)
        leftovers |= cache->stuck || cache->unsettled.objects || cache->looks_due;
    if (leftovers && !pp_engine.next_retry)
        pp_engine.next_retry = now + RETRY_INTERVAL_MS * PP_NS_PER_MS;
    /* A request since the last call, even one made just now, earns another call without a wake. */
    bool busy = pp_engine.chores_requested;
    pp_engine.chores_requested = false;
    pp_engine.chores_due = busy;
    pp_engine_unlock();

    if (busy)
        return BUSY_INTERVAL_MS;
    return leftovers ? RETRY_INTERVAL_MS : -1;
}

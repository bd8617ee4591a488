/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's queue of work, and the worker thread that serves it.
 *
 * The queue is a list of the device's caches that have something to do: dead entries to unpin,
 * failed deregistrations to retry, late refunds to collect, or entries to sweep or look at again.
 * Each device has a worker of its own, so a slow one holds up no other. A cache whose driver may be
 * called only by its owner does the same work in pp_cache_progress().
 */
#include "mca/rcache/engine.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>

/* While memory keeps going away the worker polls, which spares each munmap a wake-up. */
#define BUSY_INTERVAL_MS 5
#define RETRY_INTERVAL_MS 250
/* After this many unpins, the device's next cache has its turn. */
#define UNPINS_IN_A_TURN 64

/* The first retry comes a whole interval after the failure was noticed. */
static void retry_if_due(struct pp_cache *cache)
{
    if (!pp_cache_has_failed_work(cache)) {
        cache->next_retry = 0;
        return;
    }
    uint64_t now = pp_now_ns();
    bool due = cache->next_retry && now >= cache->next_retry;
    if (due || !cache->next_retry)
        cache->next_retry = now + RETRY_INTERVAL_MS * PP_NS_PER_MS;
    if (due) {
        pp_cache_retry_stuck(cache);
        if (!cache->config.is_bound_thread)
            pp_cache_settle_if_owed(cache);
    }
}

bool pp_work_do_slice(struct pp_cache *cache, bool may_call_driver)
{
    bool more = pp_entries_look_again(cache);

    if (may_call_driver) {
        for (int left = UNPINS_IN_A_TURN; left && pp_cache_has_dead(cache); left--)
            pp_cache_unpin_oldest(cache);
        retry_if_due(cache);
        more |= pp_cache_has_dead(cache);
    }
    /* A bound cache's refunds cannot be hurried, so the worker waits for them and not its thread.
     */
    if (!may_call_driver && cache->config.is_bound_thread)
        pp_cache_settle_if_owed(cache);
    bool needs_driver = pp_cache_has_dead(cache) || pp_cache_has_failed_work(cache);
    bool needs_worker = cache->to_look_at.first || !pp_list_is_empty(&cache->to_sweep) ||
                        (needs_driver && !cache->config.owner_only) ||
                        (cache->unsettled.objects && cache->config.is_bound_thread);

    atomic_store_explicit(&cache->has_work, needs_driver, memory_order_relaxed);
    if (!needs_worker && cache->with_work.next) {
        pp_list_remove(&cache->with_work);
        cache->with_work.next = NULL;
    }
    return more;
}

/* Gives each queued cache one turn. The list may change whenever the mutex is released, so each
   cache is moved to the end before its turn. */
static bool serve_caches(struct pp_device *device)
{
    bool more = false;
    size_t turns = 0;

    for (struct pp_link *link = device->with_work.next; link != &device->with_work;
         link = link->next)
        turns++;
    for (; turns && !pp_list_is_empty(&device->with_work); turns--) {
        struct pp_link *link = pp_list_take_first(&device->with_work);
        struct pp_cache *cache = PP_CONTAINER_OF(link, struct pp_cache, with_work);

        pp_list_append(&device->with_work, link);
        if (cache->config.defers_unpins && !device->worker_defers) {
            device->worker_defers = true;
            pp_thread_defer_to_wakers();
        }
        if (!pp_list_is_empty(&cache->to_sweep))
            pp_sweep(cache);
        if (pp_work_do_slice(cache, !cache->config.owner_only)) {
            more = true;
            pp_engine_end_slice();
        }
    }
    return more;
}

static void free_reserves(struct pp_device *device)
{
    device->over_a_level = false;
    for (int tier = 0; tier < PP_TIERS; tier++) {
        struct pp_search search = {.account = device->gauged[tier], .device = device};
        if (search.account)
            pp_search_free_excess(&search);
    }
}

static void *run_worker(void *context)
{
    struct pp_device *device = context;

    pp_thread_name_self("pinpool-worker");
    pp_engine_lock();
    while (!device->stopping) {
        if (!pp_list_is_empty(&pp_engine.tokens_to_drop)) {
            pp_checks_drop_tokens_and_unlock();
            pp_engine_lock();
        }
        if (device->over_a_level)
            free_reserves(device);
        if (serve_caches(device) || device->stopping)
            continue;
        /* After a request, more are likely. Looking again soon spares them the wake-up. */
        device->worker_will_look = device->work_requested;
        device->work_requested = false;
        if (device->worker_will_look)
            pp_sleeper_sleep(&device->worker, BUSY_INTERVAL_MS);
        else
            pp_sleeper_sleep(&device->worker,
                             pp_list_is_empty(&device->with_work) ? 0 : RETRY_INTERVAL_MS);
    }
    pp_engine_unlock();
    return NULL;
}

int pp_device_start(struct pp_account *account, struct pp_device **result)
{
    struct pp_device *device = calloc(1, sizeof *device);

    if (!device)
        return pp_fail(-ENOMEM, "out of memory while opening a pool");
    device->account = account;
    device->accepts = (struct pinpool_amount){PINPOOL_UNLIMITED, PINPOOL_UNLIMITED};
    pp_list_init(&device->with_work);
    pp_list_init(&device->with_chunks);
    pp_list_init(&device->calls);
    int error = pp_thread_start(&device->worker.thread, run_worker, device);
    if (error) {
        free(device);
        return error;
    }
    pp_engine_lock();
    pp_list_append(&pp_engine.devices, &device->in_engine);
    pp_engine_unlock();
    *result = device;
    return 0;
}

void pp_device_stop(struct pp_device *device)
{
    pp_engine_lock();
    pp_list_remove(&device->in_engine);
    device->stopping = true;
    pp_sleeper_wake(&device->worker);
    pp_sleeper_wake(&device->timer);
    pp_engine_unlock();
    pthread_join(device->worker.thread, NULL);
    if (device->timer.started && !device->timer.failed)
        pthread_join(device->timer.thread, NULL);
    free(device);
}

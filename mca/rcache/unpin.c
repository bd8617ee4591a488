/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving pins back to the device. An amount is credited only once the device really has it. */
#include "mca/rcache/engine.h"
#include "opal/util/log.h"

#include <errno.h>
#include <string.h>

static void credit(struct pp_cache *cache, struct pinpool_amount amount)
{
    pp_limits_credit(cache->config.limits, amount);
    pp_amount_add(&pp_cache_account(cache, PP_TIER_PROCESS)->unpinned, amount);
    pp_amount_add(&pp_cache_account(cache, PP_TIER_NODE)->unpinned, amount);
}

/* What a device gives back late is still on its way back, although its entries are gone. */
static void owe(struct pp_cache *cache, struct pinpool_amount amount)
{
    pp_amount_add(&cache->unsettled, amount);
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++)
        pp_amount_add(&pp_cache_account(cache, tier)->dying, amount);
}

void pp_cache_forget_debt(struct pp_cache *cache, struct pinpool_amount amount)
{
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++)
        pp_amount_subtract(&pp_cache_account(cache, tier)->dying, amount);
}

static bool counts_as_unpinned(const struct pinpool_device *driver, int result)
{
    return result == 0 || (result == -EINPROGRESS && driver->settle);
}

static int call_driver(struct pp_cache *cache, struct pp_entry *entry)
{
    const struct pinpool_device *driver = cache->config.driver;
    bool never_failed = !cache->config.counters->failed_deregistrations;
    uint64_t started = pp_stopwatch_start(&cache->unpinning);
    struct pp_call call;
    struct pp_dropping token;

    pp_entry_take_token(entry, &token);
    pp_call_begin(cache, &call);
    pp_token_drop(&token);
    int result = driver->deregister_mem(driver->context, pp_entry_device_base(entry),
                                        pp_entry_length(entry), pp_entry_handle(entry));
    pp_fork_unhide(cache, entry);
    if (never_failed && !counts_as_unpinned(driver, result))
        pp_log(PINPOOL_LOG_WARNING,
               "device %s failed to deregister memory (%s); it still counts as pinned, and will be "
               "tried again",
               driver->name, strerror(result < 0 ? -result : result));
    pp_call_end(&call);
    pp_stopwatch_stop(&cache->unpinning, started, &cache->config.counters->unpin_ns);
    return result;
}

/* The one place that deregisters. */
static bool unpin(struct pp_cache *cache, struct pp_entry *entry)
{
    struct pinpool_amount amount = pp_entry_amount(entry);

    pp_entry_change(cache, entry, PP_UNPIN_BEGUN);
    int result = call_driver(cache, entry);
    bool unpinned = counts_as_unpinned(cache->config.driver, result);

    pp_entry_change(cache, entry, unpinned ? PP_UNPIN_SUCCEEDED : PP_UNPIN_FAILED);
    if (result == 0) {
        credit(cache, amount);
        return true;
    }
    if (unpinned) {
        owe(cache, amount);
        cache->refunds_late = true;
    } else {
        cache->stuck_error = result < 0 ? result : -result;
    }
    pp_work_request(cache);
    return unpinned;
}

void pp_cache_forget_dead(struct pp_cache *cache)
{
    while (pp_cache_has_dead(cache)) {
        struct pp_entry *entry = pp_entry_of_link(cache->dead.next);
        struct pp_dropping token;

        pp_entry_take_token(entry, &token);
        pp_entry_change(cache, entry, PP_UNPIN_BEGUN);
        pp_entry_change(cache, entry, PP_UNPIN_SUCCEEDED);
        pp_token_drop_unlocked(&token);
    }
}

bool pp_cache_unpin(struct pp_cache *cache, size_t count)
{
    bool any = pp_cache_has_dead(cache);

    if (any && pp_cache_is_bound_elsewhere(cache)) {
        pp_work_request(cache);
        return false;
    }
    for (; count && pp_cache_has_dead(cache); count--)
        unpin(cache, pp_entry_of_link(cache->dead.previous));
    return any;
}

void pp_cache_unpin_oldest(struct pp_cache *cache)
{
    if (pp_cache_is_bound_elsewhere(cache))
        pp_work_request(cache);
    else
        unpin(cache, pp_entry_of_link(cache->dead.next));
}

bool pp_cache_retry_stuck(struct pp_cache *cache)
{
    bool any = false;

    if (cache->retrying || pp_list_is_empty(&cache->stuck) || pp_cache_is_bound_elsewhere(cache))
        return false;
    /* Only this thread takes entries out now, and one that fails again goes to the end. */
    const struct pp_link *last = cache->stuck.previous;
    cache->retrying = true;
    for (bool done = false; !done;) {
        done = cache->stuck.next == last;
        any |= unpin(cache, pp_entry_of_link(cache->stuck.next));
    }
    cache->retrying = false;
    return any;
}

bool pp_cache_settle(struct pp_cache *cache)
{
    const struct pinpool_device *driver = cache->config.driver;
    struct pinpool_amount owed = cache->unsettled;
    struct pp_call call;

    if (!driver->settle)
        return false;
    cache->unsettled = (struct pinpool_amount){0};
    pp_call_begin(cache, &call);
    int error = driver->settle(driver->context);
    pp_call_end(&call);
    cache->settle_failed = error && owed.objects;
    if (error) {
        pp_amount_add(&cache->unsettled, owed);
        pp_work_request(cache);
    } else if (owed.objects) {
        pp_cache_forget_debt(cache, owed);
        credit(cache, owed);
    }
    return !error;
}

bool pp_cache_settle_if_owed(struct pp_cache *cache)
{
    return cache->unsettled.objects && pp_cache_settle(cache);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Taking readings of the kernel's counts (mca/budget/gauge.h says why and when).
 *
 * A miss takes one when the cache has grown. Near a ceiling the device's worker takes them too, so
 * that the reserve is freed again after a connection has used it, even while the program makes no
 * call.
 */
#include "mca/rcache/engine.h"
#include "opal/util/thread.h"

/* Another thread may open the gauge's files meanwhile, and the first to do so wins. */
static PP_NOINLINE void read_gauge(struct pp_account *account,
                                   struct pp_reading (*read)(struct pp_gauge *))
{
    struct pp_gauge gauge = account->gauge;
    const bool had_files = gauge.files.count;

    if (account->readers++ == 0) {
        account->most_used = account->used;
        account->least_pinned = account->pinned;
    }
    pp_engine_unlock();
    struct pp_reading reading = read(&gauge);
    pp_engine_lock();
    account->readers--;
    if (!account->gauge.files.count)
        account->gauge.files = gauge.files;
    else if (!had_files)
        pp_gauge_close(&gauge.files);
    pp_gauge_update(&account->gauge, reading, pp_account_gauged(account, account->least_pinned),
                    pp_account_gauged(account, account->most_used), account->reserve_millionths);
    account->is_observed |= account->gauge.has_ceiling;
}

static unsigned shortest_interval(const struct pp_device *device)
{
    unsigned shortest = 0;

    for (int tier = 0; tier < PP_TIERS; tier++) {
        unsigned interval =
            device->gauged[tier] ? pp_account_reading_interval(device->gauged[tier]) : 0;

        if (interval && (!shortest || interval < shortest))
            shortest = interval;
    }
    return shortest;
}

static void set_timer(struct pp_device *device, unsigned interval)
{
    device->reading_interval = interval;
    device->next_reading = pp_now_ns() + interval * PP_NS_PER_MS;
}

PP_NOINLINE void pp_readings_arm_timer(struct pp_device *device)
{
    unsigned interval = shortest_interval(device);

    if (!interval || (device->reading_interval && device->reading_interval <= interval))
        return;
    set_timer(device, interval);
    pp_device_wake(device);
}

unsigned pp_readings_tick(struct pp_device *device)
{
    if (!device->reading_interval)
        return 0;
    uint64_t now = pp_now_ns();
    if (now < device->next_reading)
        return (device->next_reading - now) / PP_NS_PER_MS + 1;
    for (int tier = 0; tier < PP_TIERS; tier++) {
        struct pp_search search = {.account = device->gauged[tier], .device = device};

        if (search.account && pp_account_reading_interval(search.account)) {
            read_gauge(search.account, pp_gauge_read_again);
            pp_search_free_excess(&search);
        }
    }
    set_timer(device, shortest_interval(device));
    return device->reading_interval;
}

void pp_readings_take(struct pp_cache *cache)
{
    for (int tier = 0; tier < PP_TIERS; tier++) {
        if (cache->config.gauges[tier].kind != PP_GAUGE_NONE)
            read_gauge(pp_cache_account(cache, tier), pp_gauge_read);
    }
}

void pp_readings_take_if_due(struct pp_cache *cache, struct pinpool_amount more)
{
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++) {
        struct pp_account *account = pp_cache_account(cache, tier);
        if (!pp_account_needs_reading(account, more))
            continue;
        read_gauge(account, pp_gauge_read_again);
        /* Without this, a request larger than the gauge's step would cause a reading every time. */
        account->gauge.next_reading =
            PP_MAX(account->gauge.next_reading,
                   pp_account_gauged(account, account->used) + pp_account_gauged(account, more));
    }
}

void pp_readings_start(struct pp_cache *cache)
{
    for (int tier = 0; tier < PP_TIERS; tier++) {
        struct pp_account *account = pp_cache_account(cache, tier);

        account->reserve_millionths = cache->config.reserve_millionths;
        if (cache->config.gauges[tier].kind == PP_GAUGE_NONE)
            continue;
        account->gauge.source = cache->config.gauges[tier];
        cache->config.device->gauged[tier] = account;
        if (account->gauge.source.had_ceiling || account->gauge.has_ceiling)
            read_gauge(account, pp_gauge_read);
    }
}

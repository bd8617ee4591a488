/* SPDX-License-Identifier: BSD-3-Clause */
/* Evicting for the sake of something other than a registration: a queue, or another process. */
#include "mca/rcache/miss.h"
#include "opal/util/thread.h"

#include <errno.h>

/* The objects of one connection: a queue pair, two completion queues, and one to spare. */
#define OBJECTS_OF_A_CONNECTION 4
/* Each attempt frees twice as much as the one before, so this many have freed everything. */
#define MOST_ATTEMPTS 12

void pp_device_shed(struct pp_device *device, struct pinpool_amount wanted)
{
    struct pp_search search = {.account = device->account, .device = device};

    pp_engine_lock();
    struct pinpool_amount target = device->account->unpinned;
    pp_search_free(&search, wanted);
    pp_amount_add(&target, pp_amount_min(wanted, search.handed_over));
    uint64_t deadline = pp_now_ns() + PP_WAIT_FOR_OWNER_MS * PP_NS_PER_MS;
    while (!pp_amount_covers(device->account->unpinned, target) &&
           pp_engine_wait_for_progress_until(deadline))
        continue;
    pp_engine_unlock();
}

int pp_cache_reclaim(struct pp_cache *cache, struct pinpool_amount amount,
                     struct pp_failure *failure)
{
    struct pp_shortage shortage;

    pp_engine_lock();
    pp_readings_take(cache);
    bool found =
        pp_room_charge(cache, amount, PP_DEPTH_CACHED, true, &shortage) ||
        (shortage.observed && pp_room_charge(cache, amount, PP_DEPTH_ORDINARY, true, &shortage));
    if (found)
        pp_limits_credit(cache->config.limits, amount);
    else
        pp_failure_of_limit(cache, &shortage, PP_DEPTH_ORDINARY, failure);
    pp_engine_unlock();
    return found ? 0 : -EAGAIN;
}

/* Frees what the gauges say is needed for the reserve and the amount. */
static bool free_what_gauges_ask(struct pp_cache *cache, struct pinpool_amount amount)
{
    bool freed = false;

    pp_readings_take(cache);
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++) {
        struct pp_search search = pp_search_by(cache, tier);
        struct pinpool_amount use = amount;

        pp_amount_add(&use, search.account->used);
        if (search.account->gauge.has_ceiling)
            freed |= pp_search_free(&search, pp_account_excess(search.account, use));
    }
    return freed;
}

/* For a limit that no gauge shows: an eighth of the cache at first, and more with each attempt. The
   refusal also sets a level, or the cache would take the room back at once. */
static bool free_a_part(struct pp_cache *cache, struct pinpool_amount amount, unsigned attempt)
{
    struct pp_search node = pp_search_by(cache, PP_TIER_NODE);
    struct pp_search process = pp_search_by(cache, PP_TIER_PROCESS);
    struct pinpool_amount wanted = {amount.bytes, node.account->used.objects / 8};

    wanted.objects = PP_MAX(wanted.objects, amount.objects) << attempt;
    pp_account_learn_from_refusal(node.account);
    return pp_search_free(&node, wanted) || pp_search_free(&process, wanted);
}

/* The error is more likely the caller's own mistake, so little is risked; see pin.c. */
static bool free_on_doubt(struct pp_cache *cache, struct pinpool_amount amount, unsigned attempt)
{
    struct pp_search node = pp_search_by(cache, PP_TIER_NODE);

    if (attempt || !pp_cache_may_evict_on_doubt(cache))
        return false;
    struct pinpool_amount spare = {node.account->used.bytes / 4,
                                   node.account->pinned.objects - cache->fewest_to_keep};
    return pp_search_free(&node, pp_amount_min(amount, spare));
}

static bool make_room(struct pp_cache *cache, struct pinpool_amount amount, unsigned attempt)
{
    struct pinpool_amount of_peers = {amount.bytes, amount.objects << attempt / 2};
    uint64_t deadline = 0;

    /* Peers that cannot spare the whole amount are asked for one object, which may be enough. */
    return free_what_gauges_ask(cache, amount) || free_a_part(cache, amount, attempt) ||
           pp_room_ask_peers(cache, of_peers, PP_DEPTH_ANY, &deadline) ||
           pp_room_ask_peers(cache, (struct pinpool_amount){0, 1}, PP_DEPTH_ANY, &deadline);
}

int pp_cache_make_room(struct pp_cache *cache, int device_error, uint64_t bytes, unsigned attempt,
                       struct pp_failure *failure)
{
    const struct pinpool_amount amount = {bytes, OBJECTS_OF_A_CONNECTION};
    bool full = pp_error_means_full(device_error);
    bool freed = false;

    pp_engine_lock();
    if (full && attempt < MOST_ATTEMPTS)
        freed = make_room(cache, amount, attempt);
    else if (pp_error_may_mean_full(cache, device_error))
        freed = free_on_doubt(cache, amount, attempt);
    cache->config.counters->device_refusals += full;
    *failure = (struct pp_failure){
        .cause = full ? PP_FAILED_DEVICE_FULL : PP_FAILED_DEVICE,
        .device_error = device_error,
        .used = pp_cache_account(cache, PP_TIER_NODE)->used,
        .largest = pp_limits_largest(cache->config.limits, PP_TIER_NODE, PP_DEPTH_ORDINARY)};
    if (full && !freed)
        pp_cache_count_refusal(cache, bytes, failure);
    pp_readings_arm_timer(cache->config.device);
    pp_engine_unlock();
    if (freed)
        return 0;
    return full ? -EAGAIN : device_error;
}

bool pp_cache_evict(struct pp_cache *cache)
{
    struct pp_search search = pp_search_by(cache, PP_TIER_NODE);

    pp_engine_lock();
    bool evicted = pp_search_evict(&search, (struct pinpool_amount){0});
    if (!evicted && pp_entries_look_again(cache)) {
        pp_work_request(cache);
        evicted = pp_search_evict(&search, (struct pinpool_amount){0});
    }
    while (pp_search_settle(&search))
        continue;
    pp_engine_unlock();
    return evicted;
}

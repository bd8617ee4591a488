/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms in which a miss is tried: wider than it was asked for, as it was, and on demand. */
#include "mca/rcache/miss.h"

#include <errno.h>

static int attempt(struct pp_miss *miss)
{
    const unsigned flags = miss->request.flags;
    enum pp_watch watch = PP_WATCH_REFUSED;
    int error = pp_miss_list_entry(miss);

    if (PP_UNLIKELY(error))
        return error;
    /* A region that pages on demand follows a truncation by itself. */
    if (PP_LIKELY(miss->cacheable || (flags & PP_CHUNK) || pp_request_is_awaited(&miss->request)))
        watch = pp_miss_watch(miss, flags & (PINPOOL_TRUST_MAPPING | PINPOOL_ON_DEMAND));
    /* The program can vouch only for the host's memory, so a GPU's kind may still claim this. */
    if (PP_UNLIKELY(watch != PP_WATCHED || (flags & PINPOOL_TRUST_MAPPING)))
        return pp_miss_pin_unwatched(miss, watch);
    return pp_miss_charge_and_pin(miss);
}

static PP_NOINLINE int attempt_again(struct pp_miss *miss)
{
    miss->place.parent = NULL;
    return pp_miss_prepare(miss->cache) ? attempt(miss)
                                        : pp_miss_fail(miss, PP_FAILED_NO_MEMORY, -ENOMEM);
}

/* Pinning a merged range would fill any hole that has been punched in the entries that it takes in.
   Unlocks. */
static bool has_no_holes(const struct pp_miss *miss)
{
    const uintptr_t end = miss->request.end;
    uintptr_t checked = miss->request.start;

    for (struct pp_interval *range = pp_interval_first_overlap(&miss->cache->listed, checked, end);
         range;) {
        struct pp_entry *entry = pp_entry_of_range(range);

        if (!(entry->flags & PP_CHECKED) || !pp_entry_is_evictable(entry) ||
            !pp_check_of(entry)->kind->calls.is_valid) {
            range = pp_interval_next_overlap(range, checked, end);
            continue;
        }
        checked = range->end;
        if (!pp_check_or_retire(pp_check_of(entry)))
            return false;
        range =
            checked < end ? pp_interval_first_overlap(&miss->cache->listed, checked, end) : NULL;
    }
    return true;
}

/*
 * Two things can make a request wider than it was asked for. A buffer that is sent and received in
 * turn gets one registration with the rights of both, which exposes no page to more than it was
 * exposed to. Or the range takes in its neighbours (merge.c). If the wider request fails, for
 * instance because some of the memory has become read-only, the bare one follows.
 */
static PP_NOINLINE int attempt_wider(struct pp_miss *miss, unsigned rights_to_add)
{
    struct pp_miss bare = *miss;

    miss->request.flags |= rights_to_add;
    miss->merged = !rights_to_add && pp_merge_widen(miss->cache, &miss->request);
    if (miss->merged) {
        miss->place.parent = NULL;
        miss->last_try = false;
    }
    int error = !miss->merged        ? attempt(miss)
                : has_no_holes(miss) ? attempt_again(miss)
                                     : -ECANCELED;
    miss->cache->config.counters->merges += miss->merged && !error;
    if (!error)
        return 0;
    bool lacked_room = error == -EAGAIN || error == -E2BIG;
    bool bare_may_do = miss->merged || (rights_to_add && !lacked_room);
    *miss = bare;
    return bare_may_do ? attempt_again(miss) : error;
}

/* Paging on demand needs no bytes of the budget, and no pages that can be pinned. */
static bool on_demand_may_help(const struct pp_miss *miss)
{
    const struct pinpool_device *driver = miss->cache->config.driver;
    const struct pp_failure *failure = miss->failure;
    uint64_t needed = PINPOOL_ON_DEMAND | (miss->request.flags & PINPOOL_ALL_RIGHTS);

    if (!miss->last_try || (miss->request.flags & (PP_CHUNK | PINPOOL_FOREIGN_MEMORY)) ||
        (needed & ~driver->on_demand_rights))
        return false;
    /* Before the check of the address, which would fault all of it in. */
    if (driver->max_on_demand_length &&
        miss->request.end - miss->request.start > driver->max_on_demand_length)
        return false;
    if (failure->cause == PP_FAILED_LIMIT)
        return failure->short_of & PINPOOL_SHORT_OF_BYTES;
    return failure->cause == PP_FAILED_DEVICE || failure->cause == PP_FAILED_DEVICE_FULL;
}

/*
 * The key of such a region follows the address: it reaches whatever is mapped there next. A cached
 * region is deregistered only some milliseconds after an unmap, so one that a peer could use is not
 * kept. The kernel takes any range for such a region, so the address is checked here.
 *
 * If this fails too, the pin's error stands, unless the address is to blame, or a limit on the
 * count of registrations, which may pass.
 */
static PP_NOINLINE int attempt_on_demand(struct pp_miss *miss, int pin_error)
{
    const struct pp_failure pin_failure = *miss->failure;

    if (!on_demand_may_help(miss))
        return pin_error;
    if (!pp_miss_address_is_usable(miss))
        return pin_failure.cause == PP_FAILED_LIMIT ? pp_miss_fail(miss, PP_FAILED_ADDRESS, -EFAULT)
                                                    : pin_error;
    miss->request.flags |= PINPOOL_ON_DEMAND;
    miss->cacheable &= !(miss->request.flags & PP_REMOTE_RIGHTS);
    int error = attempt_again(miss);
    if (!error || error == -EAGAIN)
        return error;
    *miss->failure = pin_failure;
    return pin_error;
}

int pp_miss_make_entry(struct pp_miss *miss, unsigned rights_to_add)
{
    bool cacheable = miss->cacheable;

    if (PP_UNLIKELY(miss->request.claim))
        return pp_miss_pin_descriptor(miss);
    int error =
        miss->place.overlaps && cacheable ? attempt_wider(miss, rights_to_add) : attempt(miss);
    if (PP_LIKELY(!error || !miss->cache->config.on_demand))
        return error;
    miss->cacheable = cacheable;
    return attempt_on_demand(miss, error);
}

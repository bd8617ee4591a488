/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that the hit path did not serve, and references that callers do not hold as leases. */
#include "mca/rcache/miss.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <time.h>

#define ALWAYS_NEW (PINPOOL_CACHE_BYPASS | PINPOOL_PERSIST | PINPOOL_FOREIGN_MEMORY)
#define NEVER_KEPT (PINPOOL_CACHE_BYPASS | PINPOOL_FOREIGN_MEMORY)

/* A reference that was taken on one lease may be given back on another, so while one thread looks
   through them, others can move it. This many looks in a row cannot all miss it by chance. */
#define LOOKS_FOR_A_REFERENCE 10000

static void pass_gate(void)
{
    if (atomic_load_explicit(&pp_monitor_gate, memory_order_acquire))
        pp_monitor_wait_for_gate();
}

/* Whether every release that has happened by now has reached the cache. */
static bool is_up_to_date(const struct pp_cache *cache)
{
    const struct pp_monitor_stack *monitors = cache->config.monitors;

    pass_gate();
    if (!cache->config.caching)
        return true;
    if (!pp_monitor_is_active(monitors))
        return false;
    if (!pp_monitor_must_ask(monitors))
        return true;
    /* The kernel is quiet again once an event has been read, which is before it is acted on. */
    bool quiet = pp_monitor_is_quiet(monitors);
    pass_gate();
    return quiet;
}

struct lookup {
    struct pp_entry *match;   /* a pending one only if there is no other */
    unsigned rights_of_twins; /* of entries with the very same range */
    struct pp_interval_place place;
};

static struct lookup look_up(struct pp_cache *cache, const struct pp_request *request,
                             bool anchors_only)
{
    struct lookup found = {0};
    uintptr_t start = request->start;
    uintptr_t end = request->end;

    found.place = pp_interval_find_place(&cache->listed, start, end);
    if (!found.place.overlaps)
        return found;
    for (struct pp_interval *range = pp_interval_first_cover(&cache->listed, start, end); range;
         range = pp_interval_next_cover(range, start, end)) {
        struct pp_entry *entry = pp_entry_of_range(range);
        if (anchors_only && !entry->anchored)
            continue;
        if (!(request->flags & PP_RIGHTS & ~entry->rights)) {
            found.match = entry;
            if (!entry->pending)
                break;
        } else if (range->start == start && range->end == end && entry->in_lru) {
            found.rights_of_twins |= entry->rights & PINPOOL_ALL_RIGHTS;
        }
    }
    return found;
}

static pinpool_reg_t *share_entry(struct pp_view *view, struct pp_entry *entry)
{
    pinpool_reg_t *lease = entry->leases;

    pp_view_count_hit(view);
    for (; lease; lease = lease->next) {
        if (lease->view == view && pp_lease_try_raise(lease))
            return lease;
    }
    lease = pp_arena_take(&view->leases);
    pp_lease_attach(lease, view, entry);
    pp_index_insert(&view->index, lease);
    return lease;
}

/* A buffer that is sent and received in turn gets one registration with the rights of both, rather
   than two. That exposes no page to more than it was exposed to. */
static int pin_with_rights_of_twins(struct pp_miss *miss, unsigned rights_of_twins)
{
    struct pp_miss plain = *miss;

    miss->request.flags |= rights_of_twins;
    int error = pp_miss_pin(miss);
    if (!error || !rights_of_twins || error == -EAGAIN || error == -E2BIG ||
        !pp_miss_prepare(miss->cache))
        return error;
    *miss = plain; /* the memory may have become read-only since */
    miss->place.parent = NULL;
    return pp_miss_pin(miss);
}

static int serve_miss(struct pp_miss *miss, unsigned rights_of_twins, struct pp_view *view,
                      pinpool_reg_t **result)
{
    /* Taken first, in case the device's callback registers something itself. */
    pinpool_reg_t *lease = pp_arena_take(&view->leases);
    int error = pin_with_rights_of_twins(miss, rights_of_twins);

    if (error) {
        pp_arena_give_back(&view->leases, lease);
        return error;
    }
    pp_lease_attach(lease, view, miss->entry);
    if (miss->request.flags & PINPOOL_PERSIST) {
        lease->ends_entry = true;
        pp_lease_revoke(lease);
    } else if (miss->entry->listed) {
        pp_index_insert(&view->index, lease);
    }
    pp_miss_publish(miss);
    *result = lease;
    return 0;
}

static int no_memory(struct pp_failure *failure)
{
    *failure = (struct pp_failure){.cause = PP_FAILED_NO_MEMORY};
    return -ENOMEM;
}

static int acquire_locked(struct pp_miss *miss, struct pp_view *view, bool trusted, bool may_pin,
                          pinpool_reg_t **lease)
{
    struct pp_cache *cache = miss->cache;
    struct lookup found = {0};

    pp_view_collect(view);
    for (;;) {
        if (may_pin && !pp_miss_prepare(cache))
            return no_memory(miss->failure);
        if (!(miss->request.flags & ALWAYS_NEW))
            found = look_up(cache, &miss->request, !trusted);
        if (!found.match)
            break;
        if (!found.match->pending) {
            *lease = share_entry(view, found.match);
            return 0;
        }
        if (!may_pin)
            break;
        pp_engine_wait_for_progress();
    }
    if (!may_pin)
        return -ENOENT;

    cache->stats.misses++;
    cache->stats.uncached_unwatched += miss->cacheable && !trusted;
    miss->cacheable &= trusted;
    miss->place = found.place;
    return serve_miss(miss, found.rights_of_twins, view, lease);
}

int pp_cache_acquire(struct pp_cache *cache, const struct pp_request *request, bool may_pin,
                     pinpool_reg_t **lease, struct pp_failure *failure)
{
    struct pp_view *view = pp_view_find_or_create(cache);

    if (!view)
        return no_memory(failure);
    bool trusted = is_up_to_date(cache);
    pinpool_reg_t *own = trusted ? pp_index_find(&view->index, request->start,
                                                 request->end - request->start, request->flags)
                                 : NULL;
    if (own && pp_lease_try_raise(own)) {
        pp_view_count_hit(view);
        *lease = own;
        return 0;
    }
    if (!pp_view_prepare(view))
        return no_memory(failure);

    struct pp_miss miss = {.cache = cache,
                           .request = *request,
                           .failure = failure,
                           .cacheable = cache->config.caching && !(request->flags & NEVER_KEPT),
                           .last_try = true};
    PP_NO_CANCELLATION;
    pp_engine_lock();
    int error = acquire_locked(&miss, view, trusted, may_pin, lease);
    pp_engine_unlock();
    return error;
}

static bool release_any_lease(struct pp_entry *entry)
{
    PP_NO_CANCELLATION;
    enum pp_lowered lowered = PP_LOWERED_NOTHING;

    pp_engine_lock();
    for (int look = 0; look < LOOKS_FOR_A_REFERENCE && lowered == PP_LOWERED_NOTHING; look++) {
        for (pinpool_reg_t *lease = entry->leases; lease && lowered == PP_LOWERED_NOTHING;
             lease = lease->next) {
            lowered = pp_lease_lower_shared(lease);
            if (lowered == PP_LOWER_UNDER_MUTEX) {
                pp_lease_finish_and_unlock(lease, lowered);
                return true;
            }
        }
    }
    pp_engine_unlock();
    return lowered == PP_LOWERED;
}

/* Two threads may go for the same reference here, so even a lease's own thread lowers it with a
   locked instruction. */
bool pp_cache_release_handle(struct pp_cache *cache, void *handle)
{
    struct pp_entry *entry = pp_entry_of_handle(handle);
    struct pp_view *view = pp_view_find(cache);
    size_t length = entry->range.end - entry->range.start;
    pinpool_reg_t *own =
        view ? pp_index_find(&view->index, entry->range.start, length, entry->rights) : NULL;

    return (own && own->handle == handle && pp_lease_lower_shared(own) == PP_LOWERED) ||
           release_any_lease(entry);
}

/* A late event about the address's last mapping would retire the anchor. That is safe, so the wait
   is bounded, but its blocks would no longer be hits. */
static void outwait_events(const struct pp_cache *cache)
{
    const struct timespec pause = {.tv_nsec = 20000};

    for (int tries = 1000; tries && !pp_monitor_is_quiet(cache->config.monitors); tries--)
        nanosleep(&pause, NULL);
    pass_gate();
}

int pp_cache_add_anchor(struct pp_cache *cache, const struct pp_request *request, bool last_try,
                        struct pp_failure *failure)
{
    struct pp_miss miss = {.cache = cache,
                           .request = *request,
                           .failure = failure,
                           .anchor = true,
                           .last_try = last_try,
                           .address_checked = true};

    outwait_events(cache);
    pp_engine_lock();
    int error = pp_miss_prepare(cache) ? pp_miss_pin(&miss) : no_memory(failure);
    if (!error) {
        cache->anchors++;
        pp_miss_publish(&miss);
        pp_cache_sweep_retired(cache, request->start,
                               request->end); /* if it was retired meanwhile */
        pp_cache_unpin_dead(cache);
    }
    pp_engine_unlock();
    return error;
}

void pp_cache_drop_anchor(struct pp_cache *cache, const struct pp_request *request)
{
    PP_NO_CANCELLATION;
    pp_engine_lock();
    cache->anchors--;
    /* Requests for other rights, or with PINPOOL_PERSIST, have entries of their own in there. */
    pp_cache_retire_range(cache, request->start, request->end, true);
    pp_cache_unpin_dead(cache);
    pp_engine_unlock();
}

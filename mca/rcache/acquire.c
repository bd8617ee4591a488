/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that the thread's own index did not serve: the wait until the cache is up to date, and
   the decision between an entry in the tree and a new one. */
#include "mca/rcache/miss.h"
#include "opal/util/thread.h"

#include <errno.h>

#define ALWAYS_NEW (PINPOOL_CACHE_BYPASS | PINPOOL_PERSIST | PINPOOL_FOREIGN_MEMORY)
#define FIRST_TRY_WAIT_NS (20 * PP_NS_PER_MS)
#define NEVER_KEPT (PINPOOL_CACHE_BYPASS | PINPOOL_FOREIGN_MEMORY)

static void pass_gate(void)
{
    if (atomic_load_explicit(&pp_monitor_gate, memory_order_acquire))
        pp_monitor_wait_for_gate();
}

static int no_memory(struct pp_failure *failure)
{
    *failure = (struct pp_failure){.cause = PP_FAILED_NO_MEMORY};
    return -ENOMEM;
}

static int count_failure(const struct pp_miss *miss, int error)
{
    if (miss->last_try && (error == -EAGAIN || error == -E2BIG))
        pp_cache_count_refusal(miss->cache, miss->request.end - miss->request.start, miss->failure);
    return error;
}

static int serve_miss(struct pp_miss *miss, unsigned rights_to_add, struct pp_view *view,
                      pinpool_reg_t **result)
{
    /* Taken first, so that it is there whatever happens while the mutex is released. */
    pinpool_reg_t *lease = pp_arena_take(&view->leases);
    int error = pp_miss_make_entry(miss, rights_to_add);

    if (error) {
        pp_arena_give_back(&view->leases, lease);
        return count_failure(miss, error);
    }
    pp_lease_attach(lease, view, miss->entry);
    if (miss->request.flags & PINPOOL_PERSIST)
        pp_lease_revoke(lease); /* so that its release comes to the mutex, and ends the entry */
    else if (pp_entry_is_listed(miss->entry))
        pp_index_insert(&view->index, lease);
    pp_miss_publish(miss);
    *result = lease;
    return 0;
}

/* For another thread's pin of the range. That may wait for other processes, which a first try must
   not, so it gives up after a while. *deadline is 0 at first. */
static PP_NOINLINE bool await_other_pin(const struct pp_request *request, uint64_t *deadline)
{
    if (request->which_try != PP_FIRST_TRY) {
        pp_engine_wait_for_progress();
        return true;
    }
    if (!*deadline)
        *deadline = pp_now_ns() + FIRST_TRY_WAIT_NS;
    return pp_engine_wait_for_progress_until(*deadline);
}

static int acquire_locked(struct pp_miss *miss, struct pp_view *view, bool may_pin,
                          pinpool_reg_t **lease)
{
    struct pp_cache *cache = miss->cache;
    struct pp_counters *counters = cache->config.counters;
    struct pp_lookup found = {.reason = PP_MISS_BYPASS};
    uint64_t deadline = 0;

    if (PP_UNLIKELY(cache->config.device->is_unreachable))
        pp_device_replace_worker(cache->config.device);
    pp_view_collect(view);
    for (;;) {
        if (may_pin && !pp_miss_prepare(cache))
            return no_memory(miss->failure);
        if (!(miss->request.flags & ALWAYS_NEW))
            found = pp_look_up(cache, &miss->request);
        if (found.match && found.match->state != PP_PENDING) {
            if (pp_share_entry(view, found.match, &miss->request, lease))
                return 0;
            continue;
        }
        if (!may_pin)
            return -ENOENT;
        if (!found.match)
            break;
        if (!await_other_pin(&miss->request, &deadline))
            return -EAGAIN;
    }
    bool trusted = !pp_monitor_why_not(cache->config.monitors);
    if (cache->config.observer)
        cache->config.observer->note_miss(cache->config.owner);
    if (PP_LIKELY(miss->request.which_try != PP_SECOND_TRY)) {
        counters->misses[miss->cacheable ? found.reason : PP_MISS_BYPASS]++;
        counters->uncached_unwatched += miss->cacheable && !trusted;
        pp_returns_note_miss(cache, miss->request.start);
    }
    if (!trusted)
        pp_monitor_note_refusal(cache->config.monitors);
    miss->cacheable &= trusted;
    miss->place = found.place;
    return serve_miss(miss, found.rights_to_add, view, lease);
}

static PP_NOINLINE pinpool_reg_t *find_own_lease(const struct pp_view *view,
                                                 const struct pp_request *request)
{
    const struct pp_index_query query = {.address = request->start + request->head,
                                         .length = pp_request_length(request),
                                         .flags = request->flags};

    return pp_index_find(&view->index, query,
                         request->flags & PINPOOL_EXACT ? pp_lease_is_exact_and_idle : NULL);
}

/* A miss that evicts passes through some sixty small functions, and calling them costs a quarter of
   its time. So all of them are inlined here, but for the rare ones that are marked PP_NOINLINE. */
PP_FLATTEN int pp_cache_acquire(struct pp_cache *cache, const struct pp_request *request,
                                bool may_pin, pinpool_reg_t **lease, struct pp_failure *failure)
{
    struct pp_view *view = pp_view_find_or_create(cache);

    if (!view)
        return no_memory(failure);
    pass_gate();
    if (!request->index_was_searched && pp_view_try_hit(view, find_own_lease(view, request), lease))
        return 0;
    if (!pp_view_prepare(view))
        return no_memory(failure);

    struct pp_miss miss = {.cache = cache,
                           .request = *request,
                           .failure = failure,
                           .cacheable = cache->config.caching && !(request->flags & NEVER_KEPT),
                           .last_try = request->which_try != PP_FIRST_TRY};
    PP_NO_CANCELLATION;
    pp_engine_lock();
    int error = acquire_locked(&miss, view, may_pin, lease);
    pp_engine_unlock();
    return error;
}

static int share_if_pinned(struct pp_view *view, const struct pp_request *request,
                           pinpool_reg_t **lease)
{
    struct pp_entry *match = pp_look_up(view->cache, request).match;

    if (!match || match->state == PP_PENDING)
        return -ENOENT;
    /* A kind's check may wait for the kernel or a driver. */
    if ((match->flags & PP_CHECKED) || !pp_view_make_room_in_fixed(view))
        return -EBUSY;
    pp_share_entry(view, match, request, lease);
    return 0;
}

int pp_cache_try_acquire(struct pp_view *view, const struct pp_request *request,
                         pinpool_reg_t **lease)
{
    if (request->flags & ALWAYS_NEW)
        return -ENOENT;
    if (!pp_monitor_has_caught_up())
        return -EBUSY;
    if (pp_view_try_hit(view, find_own_lease(view, request), lease))
        return 0;
    if (!pp_engine_lock_if_soon_free())
        return -EBUSY;
    int error = share_if_pinned(view, request, lease);
    pp_engine_unlock();
    return error;
}

int pp_cache_add_chunk(struct pp_cache *cache, const struct pp_request *request, bool last_try,
                       struct pp_failure *failure)
{
    struct pp_miss miss = {
        .cache = cache, .request = *request, .failure = failure, .last_try = last_try};

    miss.request.flags |= PP_CHUNK;
    pp_monitor_deliver_queued(); /* or a report of the address's last mapping would retire it */
    pp_engine_lock();
    bool is_kept = pp_cache_keeps_chunks(cache);
    int error = 0;
    if (is_kept)
        error = pp_miss_prepare(cache) ? count_failure(&miss, pp_miss_make_entry(&miss, 0))
                                       : no_memory(failure);
    if (!error && cache->chunks++ == 0)
        pp_list_append(&cache->config.device->with_chunks, &cache->with_chunks);
    if (!error && is_kept)
        pp_miss_publish(&miss);
    pp_engine_unlock();
    return error;
}

void pp_cache_drop_chunk(struct pp_cache *cache, const struct pp_request *request)
{
    PP_NO_CANCELLATION;
    pp_engine_lock();
    if (--cache->chunks == 0)
        pp_list_remove(&cache->with_chunks);
    /* Requests for other rights, or with PINPOOL_PERSIST, have entries of their own in there. */
    pp_cache_unpin(cache, pp_entries_retire(cache, request->start, request->end, PP_DROPPED, 0));
    pp_engine_unlock();
}

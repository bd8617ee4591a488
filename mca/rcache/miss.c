/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A request that the thread's own index did not serve. It starts in pp_cache_acquire(), near the
 * end of this file, and looks in the cache's tree. If nothing there serves it, it is a miss:
 *
 *   1. list a pending entry   2. watch its range   3. charge the budget (room.c if it is short)
 *   4. pin (pin.c)            5. publish
 *
 * The order is what keeps stale pages out. The entry is listed before its range is watched, and
 * watched before it is pinned. So whenever the memory goes away after the pin, a monitor reports
 * that, and the report finds the entry. The mutex is released for each slow step; a report that
 * comes meanwhile retires the entry, which then serves this one request and is not kept.
 */
#include "mca/rcache/internal.h"
#include "opal/util/thread.h"

#include <errno.h>

/* The look-up in the cache's tree, which finds other threads' entries, and checked ones. */

struct lookup {
    struct pp_entry *match; /* a pending one only if there is no other */
    unsigned rights_to_add; /* those of entries with the very same range */
    enum pp_miss_reason reason;
    struct pp_interval_place place;
};

/* An exact entry has one holder at a time, so its idle lease is taken from the other thread. */
static PP_NOINLINE bool claim_exact(struct pp_entry *entry, const struct pp_request *request)
{
    if ((entry->flags & ~PP_WAY_OF_PINNING) != (request->flags & ~PP_IRRELEVANT_TO_A_HIT) ||
        entry->range.start != request->start || entry->range.end != request->end ||
        entry->head != request->head || entry->tail != request->tail ||
        entry->state == PP_PENDING || pp_entry_is_held(entry))
        return false;
    if (entry->leases)
        pp_lease_revoke(entry->leases);
    pp_entry_detach_idle_leases(entry);
    return !entry->leases;
}

static bool serves(struct pp_entry *entry, const struct pp_request *request)
{
    bool is_checked = entry->flags & PP_CHECKED;

    if (PP_UNLIKELY(is_checked ? !pp_check_covers(entry, request) : request->claim != NULL))
        return false;
    if (request->flags & PINPOOL_EXACT)
        return claim_exact(entry, request);
    return pp_flags_serve(entry->flags & ~PP_CHECKED, request->flags & (PP_RIGHTS | PP_ATTRIBUTES));
}

static bool has_same_range(const struct pp_entry *entry, const struct pp_request *request)
{
    return entry->range.start == request->start && entry->range.end == request->end &&
           pp_entry_is_evictable(entry) &&
           !((entry->flags ^ request->flags) & PINPOOL_ALL_ATTRIBUTES) &&
           !((entry->flags | request->flags) & PINPOOL_EXACT);
}

static struct lookup look_up(struct pp_cache *cache, const struct pp_request *request)
{
    uintptr_t start = request->start;
    uintptr_t end = request->end;
    struct lookup found = {.place = pp_interval_find_place(&cache->listed, start, end)};

    found.reason = found.place.overlaps ? PP_MISS_PARTIAL : PP_MISS_ABSENT;
    if (!found.place.overlaps)
        return found;
    for (struct pp_interval *range = pp_interval_first_cover(&cache->listed, start, end); range;
         range = pp_interval_next_cover(range, start, end)) {
        struct pp_entry *entry = pp_entry_of_range(range);
        found.reason = PP_MISS_RIGHTS;
        if (serves(entry, request)) {
            found.match = entry;
            if (entry->state != PP_PENDING)
                break;
        } else if (has_same_range(entry, request)) {
            found.rights_to_add |= entry->flags & PINPOOL_ALL_RIGHTS;
        }
    }
    return found;
}

static pinpool_reg_t *take_reference(struct pp_view *view, struct pp_entry *entry)
{
    pinpool_reg_t *lease = pp_view_lease_on(view, entry);

    if (lease && pp_lease_try_raise(lease))
        return lease;
    lease = pp_arena_take(&view->leases);
    pp_lease_attach(lease, view, entry);
    pp_index_insert(&view->index, lease);
    return lease;
}

/* The caller's reference keeps the entry, and so the token, while the mutex is released. */
static bool passes_check(struct pp_entry *entry, const struct pp_request *request)
{
    struct pp_check *check = pp_check_of(entry);
    const struct pinpool_kind *kind = &check->kind->calls;
    bool valid = true;

    /* A descriptor was identified just now. */
    if (kind->is_valid && !request->claim) {
        pp_engine_unlock();
        valid = kind->is_valid(kind->context, &check->token, request->start + request->head,
                               pp_request_length(request));
        pp_engine_lock();
    }
    check->hits += valid;
    check->idle_sweeps = 0;
    check->was_hit_lately = valid;
    return valid;
}

/* A release by handle lowers any of the entry's leases, so another thread's may have taken the
   caller's reference during the check, and left its own. */
static pinpool_reg_t *lease_to_lower(const struct pp_entry *entry, pinpool_reg_t *own)
{
    pinpool_reg_t *lease = pp_lease_is_held(own) ? own : entry->leases;

    while (lease->next && !pp_lease_is_held(lease))
        lease = lease->next;
    return lease;
}

static void retire_and_release(struct pp_view *view, struct pp_entry *entry, pinpool_reg_t *lease)
{
    struct pp_cache *cache = view->cache;

    if (pp_entry_is_listed(entry))
        pp_entry_change(cache, entry, PP_INVALIDATED);
    atomic_fetch_sub_explicit(&lease_to_lower(entry, lease)->state, PP_LEASE_ONE,
                              memory_order_relaxed);
    pp_entry_detach_idle_leases(entry);
    if (pp_cache_has_dead(cache))
        pp_work_request(cache);
    pp_view_collect(view);
}

/* Gives a reference to a match that is not pending. The view must have room for a lease. For a
   checked entry it unlocks; if that is stale it is retired, and the view has its room again. */
static PP_NOINLINE bool share_entry(struct pp_view *view, struct pp_entry *entry,
                                    const struct pp_request *request, pinpool_reg_t **result)
{
    pinpool_reg_t *lease = take_reference(view, entry);

    if (PP_UNLIKELY(entry->flags & PP_CHECKED) && !passes_check(entry, request)) {
        retire_and_release(view, entry, lease);
        return false;
    }
    pp_view_count_hit(view);
    *result = lease;
    return true;
}

/* Step 3: how deep into the budget a charge may go, and whether the entry may then be kept. */

/* See may_skip_address_check(). */
#define GOOD_ADDRESSES_TO_TRUST 64
#define LARGEST_UNCHECKED_PART 16

/* Chunks and PINPOOL_PERSIST registrations serve other requests even with caching off. */
static bool is_listed_while_in_use(const struct pp_miss *miss)
{
    const unsigned flags = miss->request.flags;

    return (flags & PP_CHUNK) || ((flags & PINPOOL_PERSIST) &&
                                  !(flags & (PINPOOL_CACHE_BYPASS | PINPOOL_FOREIGN_MEMORY)));
}

void pp_miss_serve_uncached(struct pp_miss *miss, uint64_t *reason)
{
    if (!miss->cacheable || is_listed_while_in_use(miss))
        return;
    ++*reason;
    miss->cacheable = false;
    pp_entry_change(miss->cache, miss->entry, PP_DROPPED);
}

/*
 * Nothing should be evicted for a request that is bound to fail, so its address is checked first.
 * That is a system call, and can cost more than the rest of the miss. A watched range is mapped and
 * writable, though its pages may be poisoned or guarded. The check is therefore left out for a
 * small watched range, once the program has given many good addresses in a row. A bad one then
 * costs the few entries that it would have displaced, and the checks begin again.
 */
static bool may_skip_address_check(const struct pp_miss *miss)
{
    const struct pp_cache *cache = miss->cache;
    uint64_t pinned = cache->config.counters->pinned_bytes;

    return miss->watched &&
           (cache->config.driver->memlock == PINPOOL_MEMLOCK_NONE ||
            (cache->good_addresses >= GOOD_ADDRESSES_TO_TRUST &&
             pp_entry_amount(miss->entry).bytes <= pinned / LARGEST_UNCHECKED_PART));
}

static bool address_is_good(struct pp_miss *miss)
{
    if (!pp_miss_address_is_usable(miss))
        return false;
    miss->cache->good_addresses += miss->cache->good_addresses < GOOD_ADDRESSES_TO_TRUST;
    return true;
}

static enum pp_depth deepest_for(const struct pp_miss *miss)
{
    if (miss->merged)
        return PP_DEPTH_CACHED;
    if (miss->cache->config.may_overdraw && miss->last_try)
        return PP_DEPTH_ANY;
    return miss->request.flags & PINPOOL_RESERVED ? PP_DEPTH_RESERVE : PP_DEPTH_ORDINARY;
}

/* A request that may have the reserve takes that rather than wait for other processes. */
static bool may_ask_peers(const struct pp_miss *miss, enum pp_depth depth)
{
    return miss->last_try && (depth == PP_DEPTH_RESERVE || deepest_for(miss) != PP_DEPTH_RESERVE);
}

/* Nothing is evicted for a depth at which the request could not fit even alone. */
static bool charge_at(struct pp_miss *miss, enum pp_depth depth, struct pp_shortage *shortage)
{
    struct pinpool_amount amount = pp_entry_amount(miss->entry);

    return pp_limits_could_fit(miss->cache->config.limits, amount, depth, shortage) &&
           pp_room_charge(miss->cache, amount, depth, may_ask_peers(miss, depth), shortage);
}

/* For a request that does not fit where it could be cached. What goes deeper is not kept, so cached
   entries never take up the reserve. */
static PP_NOINLINE int charge_deeper(struct pp_miss *miss, struct pp_shortage *shortage)
{
    struct pp_cache *cache = miss->cache;
    enum pp_depth deepest = deepest_for(miss);

    cache->longest_charged = 0; /* a share can shrink */
    cache->was_short = true;
    bool charged = deepest >= PP_DEPTH_ORDINARY && shortage->observed &&
                   charge_at(miss, PP_DEPTH_ORDINARY, shortage);
    if (!charged && deepest > PP_DEPTH_ORDINARY)
        charged = charge_at(miss, deepest, shortage);
    if (!charged) {
        pp_failure_of_limit(cache, shortage, deepest, miss->failure);
        return -EAGAIN;
    }
    pp_miss_serve_uncached(miss, &cache->config.counters->uncached_over_budget);
    return 0;
}

/* Before anything is evicted, makes sure that the request is not bound to fail. */
static PP_NOINLINE int check_and_charge(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    enum pp_depth deepest = deepest_for(miss);
    struct pp_shortage shortage;

    if (!pp_limits_could_fit(cache->config.limits, pp_entry_amount(miss->entry), deepest,
                             &shortage)) {
        pp_failure_of_limit(cache, &shortage, deepest, miss->failure);
        return -E2BIG;
    }
    if (!may_skip_address_check(miss) && !address_is_good(miss))
        return pp_miss_fail(miss, PP_FAILED_ADDRESS, -EFAULT);
    pp_cycles_prepare(cache);
    if (!charge_at(miss, PP_DEPTH_CACHED, &shortage))
        return charge_deeper(miss, &shortage);
    cache->longest_charged = PP_MAX(cache->longest_charged, pp_entry_amount(miss->entry).bytes);
    return 0;
}

/* A request that does not fit at once is checked before anything is evicted for it. The checks are
   skipped if one as long has fitted before, and the address needs no check either. */
static int charge(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    struct pinpool_amount amount = pp_entry_amount(miss->entry);
    struct pp_shortage shortage;

    pp_gauges_read_if_due(cache, amount);
    if (pp_limits_charge(cache->config.limits, amount, PP_DEPTH_CACHED, &shortage))
        return 0;
    if (PP_UNLIKELY(amount.bytes > cache->longest_charged || shortage.observed ||
                    !may_skip_address_check(miss)))
        return check_and_charge(miss);
    if (pp_room_free_and_charge(cache, amount, PP_DEPTH_CACHED,
                                may_ask_peers(miss, PP_DEPTH_CACHED), &shortage))
        return 0;
    return charge_deeper(miss, &shortage);
}

/* The other steps. */

bool pp_miss_prepare_arena(struct pp_arena *arena)
{
    if (!pp_arena_is_empty(arena))
        return true;
    size_t size = pp_arena_next_slab_size(arena);
    pp_engine_unlock();
    struct pp_slab *slab = pp_slab_map(size);
    pp_engine_lock();
    if (slab)
        pp_arena_add_slab(arena, slab);
    return slab;
}

bool pp_miss_prepare(struct pp_cache *cache)
{
    return pp_miss_prepare_arena(&cache->entries);
}

enum pp_watch pp_miss_watch(struct pp_miss *miss, bool vouched)
{
    struct pp_monitor_stack *monitors = miss->cache->config.monitors;
    const struct pp_request *request = &miss->request;

    miss->watched = pp_monitor_is_watched(monitors, request->start, request->end);
    if (PP_LIKELY(miss->watched))
        return PP_WATCHED;
    pp_engine_unlock();
    enum pp_watch result = pp_monitor_watch(monitors, request->start, request->end, vouched);
    pp_engine_lock();
    miss->watched = result == PP_WATCHED && !vouched;
    return result;
}

/* Whether the entry's memory can serve a request for the other's. */
static bool is_same_memory(const struct pp_entry *entry, const struct pp_entry *other)
{
    if ((entry->flags ^ other->flags) & PP_WAY_OF_PINNING)
        return false;
    return !(entry->flags & PP_CHECKED) ||
           (pp_check_of(entry)->identity == pp_check_of(other)->identity &&
            pp_check_of(entry)->shift == pp_check_of(other)->shift);
}

static bool is_superseded_by(const struct pp_entry *other, const struct pp_entry *entry)
{
    return other != entry && pp_entry_is_evictable(other) &&
           other->range.start + other->head >= entry->range.start + entry->head &&
           other->range.end - other->tail <= entry->range.end - entry->tail &&
           is_same_memory(entry, other) && pp_flags_serve(entry->flags, other->flags) &&
           !(other->flags & PINPOOL_EXACT);
}

/* The kernel charges overlapping pins twice, and these entries can serve nothing that the new one
   cannot. It looks at one slice of them, and leaves any others to the LRU. Unlocks. */
static PP_NOINLINE void drop_superseded(struct pp_miss *miss, bool held_ones_too)
{
    struct pp_cache *cache = miss->cache;
    uintptr_t start = miss->entry->range.start;
    uintptr_t end = miss->entry->range.end;
    struct pp_interval *next = pp_interval_first_overlap(&cache->listed, start, end);
    size_t dead = 0;

    for (size_t looks = PP_SLICE; next && looks; looks--) {
        struct pp_entry *other = pp_entry_of_range(next);
        next = pp_interval_next_overlap(next, start, end);
        if (is_superseded_by(other, miss->entry) && (held_ones_too || !pp_entry_is_held(other)))
            dead += pp_entry_change(cache, other, PP_DROPPED) == PP_DEAD;
    }
    pp_cache_unpin(cache, dead);
}

int pp_miss_list_entry(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t max_length = cache->config.driver->max_length;
    bool listed = miss->cacheable || is_listed_while_in_use(miss);

    if (pp_cache_is_bound_elsewhere(cache))
        return pp_miss_fail(miss, PP_FAILED_THREAD, -EEXIST);
    if (max_length && miss->request.end - miss->request.start > max_length)
        return pp_miss_fail(miss, PP_FAILED_TOO_LONG, -E2BIG);
    miss->entry = pp_entry_create(cache, &miss->request, listed ? PP_PENDING : PP_PENDING_RETIRED,
                                  miss->place);
    if (miss->merged) /* the new entry needs their room */
        drop_superseded(miss, false);
    /* A program that unmaps each buffer after one use would otherwise outrun the worker, and fill
       its limit with dead entries. Where there is no worker, a second makes any backlog shrink. */
    if (pp_cache_has_dead(cache))
        pp_cache_unpin(cache, cache->config.owner_only ? 2 : 1);
    return 0;
}

PP_NOINLINE void pp_miss_abandon_entry(struct pp_miss *miss)
{
    struct pp_dropping token;

    pp_entry_take_token(miss->entry, &token);
    pp_entry_change(miss->cache, miss->entry, PP_PIN_FAILED);
    pp_engine_announce_progress();
    pp_token_drop_unlocked(&token);
}

int pp_miss_charge_and_pin(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t forks = pp_fork_before_pin(cache);
    int error = miss->request.is_charged ? 0 : charge(miss);

    if (!error && (error = pp_miss_pin(miss)) && !miss->request.is_charged)
        pp_limits_credit(cache->config.limits, pp_entry_amount(miss->entry));
    if (error) {
        if (error == -EFAULT)
            cache->good_addresses = 0;
        pp_miss_abandon_entry(miss);
        return error;
    }
    if (pp_cache_is_near_a_ceiling(cache))
        pp_gauges_arm_timer(cache->config.device);
    if (PP_UNLIKELY(pp_fork_has_harmed_pin(cache, forks)))
        pp_entry_change(cache, miss->entry, PP_DROPPED);
    return 0;
}

static void publish(struct pp_miss *miss)
{
    enum pp_state state = pp_entry_change(miss->cache, miss->entry, PP_PIN_SUCCEEDED);

    pp_engine_announce_progress();
    if (state == PP_DEAD) /* a chunk that was retired meanwhile */
        pp_cache_unpin(miss->cache, 1);
    else if (state == PP_LIVE && miss->place.overlaps)
        drop_superseded(miss, miss->merged);
}

/* The forms in which a miss is tried: wider than it was asked for, as it was, and on demand. */

static int attempt(struct pp_miss *miss)
{
    const unsigned flags = miss->request.flags;
    enum pp_watch watch = PP_WATCH_REFUSED;
    int error = pp_miss_list_entry(miss);

    if (PP_UNLIKELY(error))
        return error;
    if (PP_UNLIKELY(miss->request.is_bounce_buffer))
        return pp_miss_charge_and_pin(miss);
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

/* The mutex must have been held since pp_miss_prepare(); unlocks. On success the entry
   is pinned. The caller then attaches its lease, and calls publish() without unlocking. */
static int make_entry(struct pp_miss *miss, unsigned rights_to_add)
{
    bool cacheable = miss->cacheable;

    if (PP_UNLIKELY(miss->request.claim))
        return pp_miss_pin_descriptor(miss);
    int error =
        miss->place.overlaps && cacheable ? attempt_wider(miss, rights_to_add) : attempt(miss);
    /* Not after a merge, or one pass over an array would pin each slice many times. */
    miss->cache->last_miss.start = miss->merged ? 0 : miss->request.start + miss->request.head;
    miss->cache->last_miss.end = miss->merged ? 0 : miss->request.end - miss->request.tail;
    if (PP_LIKELY(!error || !miss->cache->config.on_demand))
        return error;
    miss->cacheable = cacheable;
    return attempt_on_demand(miss, error);
}

/* The decision between an entry in the tree and a new one. */

#define ALWAYS_NEW (PINPOOL_CACHE_BYPASS | PINPOOL_PERSIST | PINPOOL_FOREIGN_MEMORY)
#define FIRST_TRY_WAIT_NS (20 * PP_NS_PER_MS)
#define NEVER_KEPT (PINPOOL_CACHE_BYPASS | PINPOOL_FOREIGN_MEMORY)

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
    int error = make_entry(miss, rights_to_add);

    if (error) {
        pp_arena_give_back(&view->leases, lease);
        return count_failure(miss, error);
    }
    pp_lease_attach(lease, view, miss->entry);
    if (miss->request.flags & PINPOOL_PERSIST)
        pp_lease_revoke(lease); /* so that its release comes to the mutex, and ends the entry */
    else if (pp_entry_is_listed(miss->entry))
        pp_index_insert(&view->index, lease);
    publish(miss);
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
    struct lookup found = {.reason = PP_MISS_BYPASS};
    uint64_t deadline = 0;

    if (PP_UNLIKELY(cache->config.device->is_unreachable))
        pp_device_replace_worker(cache->config.device);
    pp_view_collect(view);
    for (;;) {
        if (may_pin && !pp_miss_prepare(cache))
            return no_memory(miss->failure);
        if (!(miss->request.flags & ALWAYS_NEW))
            found = look_up(cache, &miss->request);
        if (found.match && found.match->state != PP_PENDING) {
            if (share_entry(view, found.match, &miss->request, lease))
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
    bool trusted = miss->request.is_bounce_buffer || !pp_monitor_why_not(cache->config.monitors);
    if (cache->config.observer)
        cache->config.observer->note_miss(cache->config.owner);
    if (PP_LIKELY(miss->request.which_try != PP_SECOND_TRY)) {
        counters->misses[miss->cacheable ? found.reason : PP_MISS_BYPASS]++;
        counters->uncached_unwatched += miss->cacheable && !trusted;
        pp_cycles_note_miss(cache, miss->request.start);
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
    if (!pp_monitor_has_caught_up())
        pp_monitor_wait_for_gate();
    if (!request->index_was_searched && pp_view_try_hit(view, find_own_lease(view, request), lease))
        return 0;
    if (!pp_view_prepare(view))
        return no_memory(failure);

    bool caching = cache->config.caching || request->is_bounce_buffer;
    struct pp_miss miss = {.cache = cache,
                           .request = *request,
                           .failure = failure,
                           .cacheable = caching && !(request->flags & NEVER_KEPT),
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
    struct pp_entry *match = look_up(view->cache, request).match;

    if (!match || match->state == PP_PENDING)
        return -ENOENT;
    /* A kind's check may wait for the kernel or a driver. */
    if ((match->flags & PP_CHECKED) || !pp_view_make_room_in_fixed(view))
        return -EBUSY;
    share_entry(view, match, request, lease);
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
        error = pp_miss_prepare(cache) ? count_failure(&miss, make_entry(&miss, 0))
                                       : no_memory(failure);
    if (!error && cache->chunks++ == 0)
        pp_list_append(&cache->config.device->with_chunks, &cache->with_chunks);
    if (!error && is_kept)
        publish(&miss);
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

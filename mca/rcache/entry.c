/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The life of an entry, and of the leases on it. docs/architecture.md has the diagram.
 *
 * pp_entry_change() takes an event, finds the next state, and moves the entry from the old state's
 * containers to the new one's. It is also the only place that counts what happens to entries.
 */
#include "mca/rcache/internal.h"
#include "opal/util/thread.h"

/* By this long after a revocation, a release that crossed with it has left the store buffer. */
#define CROSSING_NS PP_NS_PER_MS

static void list(struct pp_cache *cache, struct pp_entry *entry, struct pp_interval_place place)
{
    struct pp_interval *range = &entry->range;

    PP_ASSERT(!place.parent ||
              place.parent ==
                  pp_interval_find_place(&cache->listed, range->start, range->end).parent);
    if (place.parent)
        pp_interval_insert_at(&cache->listed, place, range);
    else
        pp_interval_insert(&cache->listed, range);
}

static struct pp_entry *allocate(struct pp_cache *cache, const struct pp_request *request)
{
    if (PP_UNLIKELY(request->flags & PP_CHECKED)) {
        struct pp_check *check = pp_arena_take(&cache->checked_entries);
        pp_check_begin(check, cache, request);
        return pp_entry_of_check(check);
    }
    return pp_arena_take(&cache->entries);
}

/* A GPU's small allocations share pages, so a page does not belong to any one of them. */
static bool keeps_exact_bounds(unsigned flags)
{
    return (flags & PINPOOL_EXACT) || ((flags & PP_CHECKED) && (flags & PINPOOL_FOREIGN_MEMORY));
}

struct pp_entry *pp_entry_create(struct pp_cache *cache, const struct pp_request *request,
                                 enum pp_state state, struct pp_interval_place place)
{
    struct pp_entry *entry = allocate(cache, request);
    bool exact = keeps_exact_bounds(request->flags);

    entry->range.start = request->start;
    entry->range.end = request->end;
    entry->node.key = 0;
    entry->leases = NULL;
    entry->flags = request->flags &
                   (PP_RIGHTS | PP_ATTRIBUTES | PP_WAY_OF_PINNING | PINPOOL_PERSIST | PP_CHUNK);
    entry->rent = 0;
    entry->head = exact ? request->head : 0;
    entry->tail = exact ? request->tail : 0;
    entry->state = state;
    if (state == PP_PENDING)
        list(cache, entry, place);
    else
        pp_interval_insert(&cache->retired, &entry->range);
    return entry;
}

static void free_entry(struct pp_cache *cache, struct pp_entry *entry)
{
    if (PP_UNLIKELY(entry->flags & PP_CHECKED)) {
        pp_check_end(pp_check_of(entry));
        pp_arena_give_back(&cache->checked_entries, pp_check_of(entry));
        return;
    }
    pp_arena_give_back(&cache->entries, entry);
}

/* The LRU. */

/* The pool's own account has no other cache, so it needs no queue. */
static void queue_cache_no_later_than(struct pp_cache *cache, uint64_t time)
{
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++) {
        struct pp_cache_turn *turn = &cache->turns[tier];
        struct pp_priority_queue *caches = &pp_cache_account(cache, tier)->caches;

        if (PP_LIKELY(turn->cache && turn->node.key <= time))
            continue;
        if (turn->cache)
            pp_queue_remove(caches, &turn->node);
        turn->cache = cache;
        turn->node.key = time;
        pp_queue_insert(caches, &turn->node);
    }
}

static void add_to_lru(struct pp_cache *cache, struct pp_entry *entry, uint64_t last_use)
{
    pp_clock_advance_to(last_use);
    entry->node.key = last_use;
    pp_queue_insert(&cache->lru, &entry->node);
    queue_cache_no_later_than(cache, last_use);
}

void pp_entry_requeue(struct pp_cache *cache, struct pp_entry *entry, uint64_t last_use)
{
    pp_queue_remove(&cache->lru, &entry->node);
    add_to_lru(cache, entry, last_use);
}

/* Leases. */

void pp_lease_attach(pinpool_reg_t *lease, struct pp_view *view, struct pp_entry *entry)
{
    uint32_t revoked = pp_entry_is_listed(entry) ? 0 : PP_LEASE_REVOKED;

    lease->next = entry->leases;
    lease->link = &entry->leases;
    if (lease->next)
        lease->next->link = &lease->next;
    entry->leases = lease;
    atomic_store_explicit(&lease->state, PP_LEASE_ONE | revoked, memory_order_relaxed);
    atomic_store_explicit(&lease->returned, 0, memory_order_relaxed);
    atomic_store_explicit(&lease->last_use, 0, memory_order_relaxed);
    lease->start = entry->range.start;
    lease->units = PP_MIN(pp_entry_span(entry) >> PP_LEASE_UNIT_BITS, UINT32_MAX);
    lease->serves = (entry->flags & (PP_RIGHTS | PP_ATTRIBUTES)) | PP_IRRELEVANT_TO_A_HIT;
    lease->handle = pp_entry_handle(entry);
    lease->view = view;
    view->attached++;
}

static void return_to_view(pinpool_reg_t *lease)
{
    struct pp_view *view = lease->view;

    *lease->link = lease->next;
    if (lease->next)
        lease->next->link = lease->link;
    lease->link = NULL;
    lease->next = view->detached;
    view->detached = lease;
    view->attached--;
}

/* A lease must be revoked first and seen idle afterwards; the other way round, a hit could fall in
   between. */
static void revoke_leases(struct pp_entry *entry)
{
    for (pinpool_reg_t *lease = entry->leases, *next; lease; lease = next) {
        next = lease->next;
        pp_lease_revoke(lease);
        if (!pp_lease_is_held(lease))
            return_to_view(lease);
    }
}

/* States. These helpers are given the old state, and do not read it, so that the compiler can
   reduce each of the common transitions to a few instructions. */

static PP_ALWAYS_INLINE enum pp_state next_state(const struct pp_entry *entry, enum pp_state from,
                                                 enum pp_event event)
{
    enum pp_state retired = entry->leases ? PP_RETIRED : PP_DEAD;

    switch (event) {
    case PP_PIN_SUCCEEDED:
    case PP_LEASE_DETACHED:
        if (from > PP_PARKED)
            return retired;
        return entry->flags & (PINPOOL_PERSIST | PP_CHUNK) ? PP_PARKED : PP_LIVE;
    case PP_FOUND_HELD:
        return entry->leases ? PP_PARKED : PP_LIVE;
    case PP_EVICTED:
    case PP_INVALIDATED:
    case PP_DROPPED:
        return from == PP_PENDING || from == PP_PENDING_RETIRED ? PP_PENDING_RETIRED : retired;
    case PP_UNPIN_BEGUN:
        return PP_UNPINNING;
    case PP_UNPIN_FAILED:
        return PP_STUCK;
    case PP_PIN_FAILED:
    case PP_UNPIN_SUCCEEDED:
        break;
    }
    return PP_FREE;
}

static PP_ALWAYS_INLINE void count(struct pp_cache *cache, const struct pp_entry *entry,
                                   enum pp_event event)
{
    struct pp_counters *counters = cache->config.counters;
    struct pinpool_amount amount = pp_entry_amount(entry);

    if (event == PP_PIN_SUCCEEDED) {
        struct pinpool_amount used = pp_cache_account(cache, PP_TIER_POOL)->used;
        counters->registered_bytes += amount.bytes;
        counters->pinned_bytes += amount.bytes;
        counters->registrations++;
        counters->peak_pinned_bytes = PP_MAX(counters->peak_pinned_bytes, used.bytes);
    } else if (event == PP_UNPIN_SUCCEEDED) {
        counters->pinned_bytes -= amount.bytes;
        counters->registrations--;
    } else if (event == PP_UNPIN_FAILED) {
        counters->failed_deregistrations++;
    } else if (event == PP_EVICTED) {
        counters->evictions++;
    } else if (event == PP_INVALIDATED) {
        counters->invalidations++;
    }
}

static bool is_dying(enum pp_state state)
{
    return state == PP_DEAD || state == PP_UNPINNING;
}

static bool is_surely_pinned(enum pp_state state)
{
    return state == PP_LIVE || state == PP_PARKED || state == PP_RETIRED || state == PP_DEAD;
}

static PP_ALWAYS_INLINE void count_in_account(struct pp_account *account,
                                              struct pinpool_amount amount, enum pp_state from,
                                              enum pp_state to)
{
    if (is_dying(to) && !is_dying(from))
        pp_amount_add(&account->dying, amount);
    if (is_dying(from) && !is_dying(to))
        pp_amount_subtract(&account->dying, amount);
    if (is_surely_pinned(to) && !is_surely_pinned(from))
        pp_amount_add(&account->pinned, amount);
    if (is_surely_pinned(from) && !is_surely_pinned(to)) {
        pp_amount_subtract(&account->pinned, amount);
        if (PP_UNLIKELY(account->readers))
            account->least_pinned = pp_amount_min(account->least_pinned, account->pinned);
    }
}

/* No entry returns to the tree of listed ones. */
static PP_ALWAYS_INLINE void move_between_trees(struct pp_cache *cache, struct pp_entry *entry,
                                                enum pp_state from, enum pp_state to)
{
    bool was_retired = from == PP_PENDING_RETIRED || from == PP_RETIRED;
    bool is_retired = to == PP_PENDING_RETIRED || to == PP_RETIRED;

    if (from <= PP_PARKED && to > PP_PARKED)
        pp_interval_remove(&cache->listed, &entry->range);
    if (was_retired && !is_retired)
        pp_interval_remove(&cache->retired, &entry->range);
    if (is_retired && !was_retired)
        pp_interval_insert(&cache->retired, &entry->range);
}

static PP_ALWAYS_INLINE void leave_queue(struct pp_cache *cache, struct pp_entry *entry,
                                         enum pp_state from)
{
    if (from == PP_LIVE)
        pp_queue_remove(&cache->lru, &entry->node);
    else if (from == PP_DEAD || from == PP_STUCK)
        pp_list_remove(&entry->link);
    else if ((from == PP_PARKED || from == PP_RETIRED) && entry->node.key)
        pp_queue_remove(&cache->to_look_at, &entry->node);
    entry->node.key = 0;
}

static PP_ALWAYS_INLINE void join_queue(struct pp_cache *cache, struct pp_entry *entry,
                                        enum pp_state to, enum pp_event event)
{
    if (to == PP_LIVE) {
        add_to_lru(cache, entry, event == PP_PIN_SUCCEEDED ? pp_clock_leap() : pp_clock_tick());
    } else if (to == PP_DEAD) {
        pp_list_append(&cache->dead, &entry->link);
        if (PP_UNLIKELY(entry->flags & PP_CHECKED))
            pp_check_note_death(pp_check_of(entry));
    } else if (to == PP_STUCK) {
        pp_list_append(&cache->stuck, &entry->link);
    } else if (to == PP_FREE) {
        free_entry(cache, entry);
    } else if ((to == PP_PARKED || to == PP_RETIRED) && event != PP_PIN_SUCCEEDED) {
        /* Its leases were revoked while they were held. */
        entry->node.key = pp_now_ns();
        pp_queue_insert(&cache->to_look_at, &entry->node);
        pp_work_request(cache);
    }
}

static PP_ALWAYS_INLINE enum pp_state change(struct pp_cache *cache, struct pp_entry *entry,
                                             enum pp_state from, enum pp_event event)
{
    /* Parking revokes too, so that the holder's release comes here and puts the entry back. */
    if (event == PP_FOUND_HELD || (event >= PP_EVICTED && event <= PP_DROPPED))
        revoke_leases(entry);
    enum pp_state to = next_state(entry, from, event);

    count(cache, entry, event);
    if (to == from && event != PP_FOUND_HELD)
        return to;
    /* Only gauges need these sums, and the pool's own account has none. */
    count_in_account(pp_cache_account(cache, PP_TIER_PROCESS), pp_entry_amount(entry), from, to);
    count_in_account(pp_cache_account(cache, PP_TIER_NODE), pp_entry_amount(entry), from, to);
    leave_queue(cache, entry, from);
    move_between_trees(cache, entry, from, to);
    entry->state = to;
    join_queue(cache, entry, to, event);
    return to;
}

static PP_NOINLINE enum pp_state change_rarely(struct pp_cache *cache, struct pp_entry *entry,
                                               enum pp_event event)
{
    return change(cache, entry, entry->state, event);
}

/* The four transitions of a miss that evicts are named, so that each is compiled on its own. */
enum pp_state pp_entry_change(struct pp_cache *cache, struct pp_entry *entry, enum pp_event event)
{
    if (event == PP_EVICTED && entry->state == PP_LIVE)
        return change(cache, entry, PP_LIVE, PP_EVICTED);
    if (event == PP_UNPIN_BEGUN && entry->state == PP_DEAD)
        return change(cache, entry, PP_DEAD, PP_UNPIN_BEGUN);
    if (event == PP_UNPIN_SUCCEEDED)
        return change(cache, entry, PP_UNPINNING, PP_UNPIN_SUCCEEDED);
    if (event == PP_PIN_SUCCEEDED && entry->state == PP_PENDING)
        return change(cache, entry, PP_PENDING, PP_PIN_SUCCEEDED);
    return change_rarely(cache, entry, event);
}

size_t pp_entries_retire(struct pp_cache *cache, uintptr_t start, uintptr_t end,
                         enum pp_event event, unsigned spared)
{
    size_t dead = 0;

    for (struct pp_interval *range = pp_interval_first_overlap(&cache->listed, start, end), *next;
         range; range = next) {
        next = pp_interval_next_overlap(range, start, end);
        if (!(pp_entry_of_range(range)->flags & spared))
            dead += pp_entry_change(cache, pp_entry_of_range(range), event) == PP_DEAD;
    }
    return dead;
}

void pp_lease_detach(pinpool_reg_t *lease)
{
    struct pp_cache *cache = lease->view->cache;
    struct pp_entry *entry = pp_entry_of_handle(lease->handle);
    uint64_t last_use = atomic_load_explicit(&lease->last_use, memory_order_relaxed);
    /* The creator's lease was attached first, so it is the last in the list. */
    bool ends_entry = (entry->flags & PINPOOL_PERSIST) && !lease->next;

    return_to_view(lease);
    if (entry->state != PP_LIVE)
        pp_entry_change(cache, entry, ends_entry ? PP_DROPPED : PP_LEASE_DETACHED);
    else if (last_use > entry->node.key)
        pp_entry_requeue(cache, entry, last_use);
}

static pinpool_reg_t *first_revoked_and_idle(const struct pp_entry *entry)
{
    pinpool_reg_t *lease = entry->leases;

    while (lease && (!pp_lease_is_revoked(lease) || pp_lease_is_held(lease)))
        lease = lease->next;
    return lease;
}

void pp_entry_detach_idle_leases(struct pp_entry *entry)
{
    for (pinpool_reg_t *lease; (lease = first_revoked_and_idle(entry));)
        pp_lease_detach(lease);
}

/* Entries join this queue in order of time, so pp_queue_after() reaches them all. One that is still
   held after CROSSING_NS leaves the queue: its holder is sure to find the lease revoked. */
bool pp_entries_look_again(struct pp_cache *cache)
{
    uint64_t settled = cache->to_look_at.first ? pp_excess(pp_now_ns(), CROSSING_NS) : 0;
    size_t changes = 0;

    for (struct pp_queue_node *node = cache->to_look_at.first, *next; node && changes < PP_SLICE;
         node = next) {
        struct pp_entry *entry = pp_entry_of_node(node);
        bool is_settled = node->key <= settled;

        next = pp_queue_after(node);
        if (is_settled)
            leave_queue(cache, entry, entry->state);
        changes += is_settled || first_revoked_and_idle(entry);
        pp_entry_detach_idle_leases(entry);
    }
    return changes;
}

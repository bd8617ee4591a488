/* SPDX-License-Identifier: BSD-3-Clause */
/* The look-up in the cache's tree, which finds other threads' entries, and checked ones. */
#include "mca/rcache/miss.h"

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

struct pp_lookup pp_look_up(struct pp_cache *cache, const struct pp_request *request)
{
    uintptr_t start = request->start;
    uintptr_t end = request->end;
    struct pp_lookup found = {.place = pp_interval_find_place(&cache->listed, start, end)};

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

PP_NOINLINE bool pp_share_entry(struct pp_view *view, struct pp_entry *entry,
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

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A miss, from the point at which its memory turns out not to be private.
 *
 * If a kind claims the memory, the pending entry gives way to a checked one, whose range may be
 * wider. The order is that of any miss, with one more step: the token is taken after the watch and
 * before the pin. So whatever changes after the pin also fails the token's check.
 */
#include "mca/rcache/miss.h"

#include <errno.h>

static bool is_foreign(const struct pp_claim *claim)
{
    return claim->memory.traits & PINPOOL_MEMORY_FOREIGN;
}

static bool may_keep(const struct pp_miss *miss, const struct pp_claim *claim)
{
    return miss->cacheable && !(miss->request.flags & PINPOOL_PERSIST) &&
           !(claim->memory.traits & PINPOOL_MEMORY_UNCACHED);
}

static bool stamp(struct pp_check *check, const struct pp_claim *claim)
{
    const struct pinpool_kind *kind = &claim->kind->calls;

    if (!kind->stamp)
        return true;
    pp_engine_unlock();
    int error = kind->stamp(kind->context, &claim->memory, &check->token);
    pp_engine_lock();
    check->stamped = !error;
    return !error;
}

/* A token may fault the whole range in, so none is taken for a range that could never be kept. */
static void prepare_to_keep(struct pp_miss *miss, const struct pp_claim *claim)
{
    struct pp_counters *counters = miss->cache->config.counters;
    struct pp_check *check = pp_check_of(miss->entry);
    struct pp_shortage unused;

    if (!pp_limits_could_fit(miss->cache->config.limits, pp_entry_amount(miss->entry),
                             PP_DEPTH_CACHED, &unused) ||
        !pp_kind_budget_make_room(check))
        pp_miss_serve_uncached(miss, &counters->uncached_over_budget);
    else if ((!is_foreign(claim) && pp_miss_watch(miss, true) != PP_WATCHED) ||
             !stamp(check, claim))
        pp_miss_serve_uncached(miss, &counters->uncached_shared);
}

static int make_checked_entry(struct pp_miss *miss, const struct pp_request *request,
                              uint64_t repeat_key)
{
    const struct pp_claim *claim = request->claim;
    struct pp_miss checked = *miss;

    checked.request = *request;
    checked.request.flags |= PP_CHECKED | (is_foreign(claim) ? PINPOOL_FOREIGN_MEMORY : 0);
    checked.cacheable = may_keep(miss, claim);
    checked.place = (struct pp_interval_place){.overlaps = true};
    if (!pp_miss_prepare_arena(&miss->cache->checked_entries))
        return pp_miss_fail(miss, PP_FAILED_NO_MEMORY, -ENOMEM);
    int error = pp_miss_list_entry(&checked);
    if (error)
        return error;
    miss->cache->config.counters->uncached_unwatched += miss->cacheable && !checked.cacheable;
    pp_check_of(checked.entry)->repeat_key = repeat_key;
    if (checked.cacheable)
        prepare_to_keep(&checked, claim);
    else if (pp_request_is_awaited(request) && !is_foreign(claim))
        stamp(pp_check_of(checked.entry), claim);
    error = pp_miss_charge_and_pin(&checked);
    if (!error && checked.cacheable && claim->kind->calls.sweep_interval)
        pp_sweep_add(pp_check_of(checked.entry));
    miss->entry = checked.entry;
    miss->place = checked.place;
    return error;
}

/* Gives the kind's own range, if that is wider than the request and could be kept. */
static bool widen(const struct pp_miss *miss, struct pp_request *request)
{
    const struct pp_claim *claim = request->claim;
    const struct pinpool_memory *memory = &claim->memory;
    uint64_t max_length = miss->cache->config.driver->max_length;

    if (!may_keep(miss, claim) || (request->flags & PINPOOL_EXACT) ||
        memory->length == pp_request_length(request))
        return false;
    pp_request_set_range(request, memory->start, memory->start + memory->length);
    return (!max_length || request->end - request->start <= max_length) &&
           (!memory->budget_bytes || pp_check_bytes(request, claim) <= memory->budget_bytes);
}

/* The wider range may fail where the bare one fits. */
static int replace_entry(struct pp_miss *miss, const struct pp_claim *claim, uint64_t repeat_key)
{
    struct pp_request bare = miss->request;

    bare.claim = claim;
    struct pp_request wide = bare;
    pp_miss_abandon_entry(miss);
    if (widen(miss, &wide) && make_checked_entry(miss, &wide, repeat_key) == 0)
        return 0;
    return make_checked_entry(miss, &bare, repeat_key);
}

static int classify(struct pp_miss *miss, enum pp_watch watch, struct pp_claim *claim)
{
    const struct pp_request *request = &miss->request;

    if (request->flags & (PP_CHUNK | PINPOOL_FOREIGN_MEMORY | PINPOOL_ON_DEMAND))
        return 0;
    claim->memory = (struct pinpool_memory){.struct_size = sizeof claim->memory,
                                            .start = request->start + request->head,
                                            .length = pp_request_length(request),
                                            .flags = request->flags & PINPOOL_ALL_RIGHTS,
                                            .descriptor = -1,
                                            .maps_a_file = watch == PP_WATCH_SHARED};
    pp_engine_unlock();
    int answer = pp_kinds_classify(miss->cache->config.kinds, claim);
    pp_engine_lock();
    return answer;
}

static int pin_unclaimed(struct pp_miss *miss, enum pp_watch watch)
{
    struct pp_counters *counters = miss->cache->config.counters;

    if (watch == PP_WATCHED)
        return pp_miss_charge_and_pin(miss);
    /* The chunk's blocks become ordinary memory. */
    if ((miss->request.flags & PP_CHUNK) && !pp_monitor_is_waived(miss->cache->config.monitors))
        pp_entry_change(miss->cache, miss->entry, PP_DROPPED);
    pp_miss_serve_uncached(miss, watch == PP_WATCH_REFUSED ? &counters->uncached_unwatched
                                                           : &counters->uncached_shared);
    return pp_miss_charge_and_pin(miss);
}

/* A merged request is worth making only if it is kept. Otherwise the bare one follows. */
static int pin_without_a_token(struct pp_miss *miss)
{
    if (miss->merged) {
        pp_miss_abandon_entry(miss);
        return -ECANCELED;
    }
    pp_miss_serve_uncached(miss, &miss->cache->config.counters->uncached_shared);
    return pp_miss_charge_and_pin(miss);
}

/* The host's memory needs a checked entry only if it is to be checked: on a hit, or
   when a channel collects it. A merge shows that the range has missed before. */
static int pin_host_memory(struct pp_miss *miss, const struct pp_claim *claim, enum pp_watch watch)
{
    bool must_return = (claim->memory.traits & PINPOOL_MEMORY_CACHE_ON_RETURN) && !miss->merged &&
                       !miss->request.is_ahead;
    uint64_t key = must_return ? pp_repeats_key(miss->cache, &miss->request) : 0;

    if (watch != PP_WATCHED && claim->kind->calls.is_valid && pp_request_is_awaited(&miss->request))
        return replace_entry(miss, claim, 0);
    if (watch == PP_WATCHED || !may_keep(miss, claim))
        return pin_unclaimed(miss, watch);
    if (!claim->kind->calls.is_valid)
        return pin_unclaimed(miss, pp_miss_watch(miss, true));
    if (must_return && !pp_repeats_note_miss(key))
        return pin_without_a_token(miss);
    /* So that a program cannot leave stale entries behind faster than they are found. */
    pp_sweep(miss->cache, 2);
    return replace_entry(miss, claim, key);
}

PP_NOINLINE int pp_miss_pin_unwatched(struct pp_miss *miss, enum pp_watch watch)
{
    struct pp_claim claim;
    int answer = classify(miss, watch, &claim);

    if (answer < 0) {
        pp_miss_abandon_entry(miss);
        return pp_miss_fail(miss, PP_FAILED_KIND, answer);
    }
    if (!answer)
        return pin_unclaimed(miss, watch);
    return is_foreign(&claim) ? replace_entry(miss, &claim, 0)
                              : pin_host_memory(miss, &claim, watch);
}

PP_NOINLINE int pp_miss_pin_descriptor(struct pp_miss *miss)
{
    return make_checked_entry(miss, &miss->request, 0);
}

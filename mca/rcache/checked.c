/* SPDX-License-Identifier: BSD-3-Clause */
/* Checked entries: those of memory that a kind has claimed. internal.h has their struct. */
#include "mca/rcache/internal.h"
#include "opal/util/hash.h"
#include "opal/util/thread.h"

#include <errno.h>

/*
 * Which ranges miss again, for kinds whose tokens cost more than a pin.
 *
 * A token can cost as much as ten or twenty pins of io_uring, so a range gets one only at its
 * eighth miss. If that does not pay off, because the token could not be made or the entry went
 * without a hit, the range must miss twice as often before the next try. So buffers that are used a
 * few times cost nothing, and hopeless ones little.
 *
 * The table is only a hint. It holds hashes, and forgets a range when another takes its place.
 */

#define SLOTS 4096
#define MISSES_FOR_A_TOKEN 8U
#define MOST_FAILURES 3

static struct slot {
    uint32_t tag; /* 0 in an empty slot */
    uint8_t failures;
    uint8_t misses_to_wait;
} slots[SLOTS];

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * PP_GOLDEN_RATIO;
    return (value ^ value >> 29) * PP_GOLDEN_RATIO;
}

static uint64_t repeat_key_of(const struct pp_cache *cache, const struct pp_request *request)
{
    return mix(mix(mix(cache->serial) + request->start) + request->end) | 1;
}

static struct slot *slot_of(uint64_t key)
{
    return &slots[(key >> 32) % SLOTS];
}

/* If a newcomer always took the slot, ranges that share one and come in turn would never be seen
   twice. So it does in half of the cases. */
static bool may_take(const struct slot *slot)
{
    static uint64_t tosses;

    return !slot->tag || mix(++tosses) >> 63;
}

/* Notes a miss, and says whether the range has missed often enough to be worth a token. */
static bool note_repeat(uint64_t key)
{
    struct slot *slot = slot_of(key);

    if (slot->tag != (uint32_t)key) {
        if (may_take(slot))
            *slot = (struct slot){.tag = (uint32_t)key, .misses_to_wait = MISSES_FOR_A_TOKEN - 2};
        return false;
    }
    if (!slot->misses_to_wait)
        return true;
    slot->misses_to_wait--;
    return false;
}

static void note_outcome(uint64_t key, bool token_paid_off)
{
    struct slot *slot = slot_of(key);

    if (slot->tag != (uint32_t)key)
        return;
    slot->failures = token_paid_off ? 0 : PP_MIN(slot->failures + 1, MOST_FAILURES);
    slot->misses_to_wait = token_paid_off ? 0 : (MISSES_FOR_A_TOKEN << slot->failures) - 1;
}

/* The life of a struct pp_check, and of the token in it. */

/* They take 40 bytes each, of a stack that may be a signal handler's. */
#define TOKENS_IN_A_BATCH 32

static bool is_for(const struct pp_kind_budget *budget, const struct pp_claim *claim)
{
    return budget->used.objects && budget->component == claim->kind->component &&
           budget->number == claim->memory.budget;
}

/* If there are ever more budgets than the table holds, the rest share its last. */
static struct pp_kind_budget *budget_for(const struct pp_claim *claim)
{
    struct pp_kind_budget *found = &pp_engine.kind_budgets[PP_KIND_BUDGETS - 1];

    for (size_t i = PP_KIND_BUDGETS; i--;) {
        if (is_for(&pp_engine.kind_budgets[i], claim))
            return &pp_engine.kind_budgets[i];
        if (!pp_engine.kind_budgets[i].used.objects)
            found = &pp_engine.kind_budgets[i];
    }
    if (!found->used.objects) {
        *found = (struct pp_kind_budget){.component = claim->kind->component,
                                         .number = claim->memory.budget};
        pp_list_init(&found->checks);
    }
    return found;
}

static uint64_t bytes_in_budget(const struct pp_request *request, const struct pp_claim *claim)
{
    uint64_t mask = PP_MAX(claim->memory.granule, pp_page_size) - 1;

    return ((request->end - 1) | mask) + 1 - (request->start & ~mask);
}

static uint64_t zero_as_no_limit(uint64_t limit)
{
    return limit ? limit : PINPOOL_UNLIMITED;
}

PP_NOINLINE void pp_check_begin(struct pp_check *check, struct pp_cache *cache,
                                const struct pp_request *request)
{
    const struct pp_claim *claim = request->claim;
    const struct pinpool_memory *memory = &claim->memory;
    struct pp_kind_budget *budget = budget_for(claim);

    *check = (struct pp_check){.cache = cache,
                               .kind = claim->kind,
                               .budget = budget,
                               .token = memory->token,
                               .bytes = bytes_in_budget(request, claim),
                               .serial = ++pp_engine.serials,
                               .descriptor = memory->descriptor,
                               .offset = memory->start,
                               .identity = memory->identity,
                               .shift = claim->shift};
    budget->limit = (struct pinpool_amount){zero_as_no_limit(memory->budget_bytes),
                                            zero_as_no_limit(memory->budget_registrations)};
    pp_amount_add(&budget->used, (struct pinpool_amount){check->bytes, 1});
    pp_list_append(&budget->checks, &check->in_budget);
    pp_engine.checks++;
}

static void leave_queue(struct pp_check *check)
{
    if (check->queued.next)
        pp_list_remove(&check->queued);
    check->queued.next = NULL;
}

PP_NOINLINE void pp_check_note_death(struct pp_check *check)
{
    leave_queue(check);
    check->token_is_dying = check->stamped && check->kind->calls.drop;
    if (check->token_is_dying) {
        pp_list_append(&pp_engine.tokens_to_drop, &check->queued);
        pp_engine.dying_tokens++;
    }
}

PP_NOINLINE void pp_check_end(struct pp_check *check)
{
    if (check->repeat_key)
        note_outcome(check->repeat_key, check->hits > 0);
    leave_queue(check);
    pp_list_remove(&check->in_budget);
    pp_amount_subtract(&check->budget->used, (struct pinpool_amount){check->bytes, 1});
    check->serial = 0;
    pp_engine.checks--;
}

/* Small allocations of a GPU share pages, and one dma-buf can be registered at several addresses.
 */
PP_NOINLINE bool pp_check_covers(const struct pp_entry *entry, const struct pp_request *request)
{
    const struct pp_check *check = pp_check_of(entry);
    const struct pp_claim *claim = request->claim;

    if (entry->range.start + entry->head > request->start + request->head ||
        entry->range.end - entry->tail < request->end - request->tail)
        return false;
    if (!claim)
        return check->descriptor < 0;
    return check->kind == claim->kind && check->identity == claim->memory.identity &&
           check->shift == claim->shift;
}

PP_NOINLINE void pp_check_take_token(struct pp_check *check, struct pp_dropping *dropping)
{
    *dropping = (struct pp_dropping){check->stamped ? check->kind->calls.drop : NULL, check->token};
    if (dropping->drop && !check->token_is_dying)
        pp_engine.dying_tokens++;
    check->stamped = check->token_is_dying = false;
    leave_queue(check);
}

void pp_token_drop(const struct pp_dropping *dropping)
{
    if (PP_LIKELY(!dropping->drop))
        return;
    dropping->drop(&dropping->token);
    pp_engine.dying_tokens--;
}

void pp_token_drop_unlocked(const struct pp_dropping *dropping)
{
    if (!dropping->drop)
        return;
    pp_engine_unlock();
    pp_token_drop(dropping);
    pp_engine_lock();
}

/* A token can keep something alive that the program can see, such as a System V segment. So it goes
   within the unmap, and not with the pin. They are taken in batches, since the worker is about to
   take the mutex. It drops any that are left. */
static PP_NOINLINE void drop_a_batch_and_unlock(void)
{
    struct pp_link *tokens = &pp_engine.tokens_to_drop;
    struct pp_dropping batch[TOKENS_IN_A_BATCH];
    size_t count = 0;

    for (; count < TOKENS_IN_A_BATCH && !pp_list_is_empty(tokens); count++)
        pp_check_take_token(PP_CONTAINER_OF(tokens->next, struct pp_check, queued), &batch[count]);
    pp_engine_unlock();
    while (count)
        pp_token_drop(&batch[--count]);
}

void pp_checks_drop_tokens_and_unlock(void)
{
    while (PP_UNLIKELY(!pp_list_is_empty(&pp_engine.tokens_to_drop))) {
        drop_a_batch_and_unlock();
        if (!pp_engine_lock_if_soon_free())
            return;
    }
    pp_engine_unlock();
}

/* Keeping a kind's budget, such as a GPU's. Victims are chosen by the clock algorithm: the budget's
   entries take turns, and one that had a hit since its last turn is passed over. */

static struct pp_check *take_turn(struct pp_kind_budget *budget)
{
    struct pp_link *link = pp_list_take_first(&budget->checks);

    pp_list_append(&budget->checks, link);
    return PP_CONTAINER_OF(link, struct pp_check, in_budget);
}

/* Says whether the entry is dead now. */
static bool evict_if_idle(struct pp_check *check)
{
    struct pp_entry *entry = pp_entry_of_check(check);
    bool was_hit_lately = check->was_hit_lately;

    check->was_hit_lately = false;
    if (!was_hit_lately && pp_entry_is_evictable(entry) && !pp_entry_is_held(entry))
        pp_entry_change(check->cache, entry, PP_EVICTED);
    return entry->state == PP_DEAD;
}

bool pp_kind_budget_evict(const struct pp_check *check)
{
    const struct pp_search search = pp_search_by(check->cache, PP_TIER_PROCESS);
    struct pp_kind_budget *budget = check->budget;

    for (uint64_t turns = 2 * budget->used.objects; turns; turns--) {
        struct pp_check *other = take_turn(budget);
        struct pp_cache *cache = other->cache;

        if (!cache->stopping && pp_search_may_call(&search, cache) && evict_if_idle(other))
            return pp_cache_unpin(cache, 1);
        if (turns % PP_SLICE == 0)
            pp_engine_end_slice();
    }
    return false;
}

/* The number of rounds is bounded, because other threads may take the room as it is freed.
   Evicts until the budget holds the check's entry too. False if it does not. */
static bool make_room_in_budget(const struct pp_check *check)
{
    const struct pp_kind_budget *budget = check->budget;

    if (check->bytes > budget->limit.bytes)
        return false;
    for (uint64_t rounds = budget->used.objects; !pp_amount_covers(budget->limit, budget->used);
         rounds--) {
        if (!rounds || !pp_kind_budget_evict(check))
            return false;
    }
    return true;
}

/* A registration keeps pages from being freed after a hole is punched or a GPU's memory is freed,
   and a check on the next hit may never come. So idle entries are checked from time to time. */

/* The host's memory is dropped after this many checks with no hit, so that the process can sleep.
 */
#define MOST_IDLE_SWEEPS 10

static void queue(struct pp_check *check, uint64_t now)
{
    check->next_sweep = now + check->kind->calls.sweep_interval * PP_NS_PER_MS;
    pp_list_append(&check->cache->to_sweep, &check->queued);
}

static void add_to_sweep(struct pp_check *check)
{
    queue(check, pp_now_ns());
    pp_work_request(check->cache);
}

/* The entry may be freed, and its memory used again, while the kind is asked. */
bool pp_check_or_retire(struct pp_check *check)
{
    const struct pp_check copy = *check;
    const struct pinpool_kind *kind = &copy.kind->calls;
    struct pp_entry *entry = pp_entry_of_check(check);
    uint64_t start = (uintptr_t)pp_entry_base(entry);
    uint64_t length = pp_entry_length(entry);
    struct pp_call call;

    pp_call_begin(copy.cache, &call);
    bool valid = kind->is_valid(kind->context, &copy.token, start, length);
    pp_call_end(&call);
    if (!valid && check->serial == copy.serial && pp_entry_is_listed(entry))
        pp_entry_change(copy.cache, entry, PP_INVALIDATED);
    if (!valid)
        pp_work_request(copy.cache);
    return valid;
}

void pp_sweep(struct pp_cache *cache, unsigned at_least)
{
    uint64_t now = pp_now_ns();

    for (unsigned done = 0; !cache->stopping && !pp_list_is_empty(&cache->to_sweep); done++) {
        struct pp_check *check = PP_CONTAINER_OF(cache->to_sweep.next, struct pp_check, queued);
        struct pp_entry *entry = pp_entry_of_check(check);
        bool is_due = check->next_sweep <= now;

        if (!is_due && done >= at_least)
            break;
        pp_list_remove(&check->queued);
        check->queued.next = NULL;
        check->idle_sweeps += is_due && !(entry->flags & PINPOOL_FOREIGN_MEMORY);
        if (!pp_entry_is_listed(entry))
            continue;
        queue(check, now);
        if (check->idle_sweeps > MOST_IDLE_SWEEPS) {
            pp_entry_change(cache, entry, PP_DROPPED);
            pp_work_request(cache);
        } else if (!pp_entry_is_held(entry))
            pp_check_or_retire(check);
    }
}

/*
 * A miss, from the point at which its memory turns out not to be private.
 *
 * If a kind claims the memory, the pending entry gives way to a checked one, whose range may be
 * wider. The order is that of any miss, with one more step: the token is taken after the watch and
 * before the pin. So whatever changes after the pin also fails the token's check.
 */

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
        !make_room_in_budget(check))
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
        add_to_sweep(pp_check_of(checked.entry));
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
           (!memory->budget_bytes || bytes_in_budget(request, claim) <= memory->budget_bytes);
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
    uint64_t key = must_return ? repeat_key_of(miss->cache, &miss->request) : 0;

    if (watch != PP_WATCHED && claim->kind->calls.is_valid && pp_request_is_awaited(&miss->request))
        return replace_entry(miss, claim, 0);
    if (watch == PP_WATCHED || !may_keep(miss, claim))
        return pin_unclaimed(miss, watch);
    if (!claim->kind->calls.is_valid)
        return pin_unclaimed(miss, pp_miss_watch(miss, true));
    if (must_return && !note_repeat(key))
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

/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a struct pp_check, and of the token in it. */
#include "mca/rcache/engine.h"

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

uint64_t pp_check_bytes(const struct pp_request *request, const struct pp_claim *claim)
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
                               .bytes = pp_check_bytes(request, claim),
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
        pp_repeats_note_outcome(check->repeat_key, check->hits > 0);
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

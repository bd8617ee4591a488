/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checked entries: those of memory that a kind has claimed (<pinpool/component_kind.h>).
 *
 * Such an entry has the flag PP_CHECKED, and a struct pp_check in front of it. The flag counts as
 * an attribute that no request has, so a thread's own index never serves one. Their hits go through
 * the tree, and then ask the kind with no lock held. Hits on private memory pay nothing for this.
 *
 * Everything here is called under the mutex, and "unlocks" means what it does in engine.h.
 */
#ifndef PP_MCA_RCACHE_CHECK_H
#define PP_MCA_RCACHE_CHECK_H

#include "mca/kind/base/kinds.h"
#include "mca/rcache/entry.h"

/* What the process has registered of one kind under one budget number, such as on one GPU. */
struct pp_kind_budget {
    const struct pinpool_component *component;
    uint64_t number;
    struct pinpool_amount limit;
    struct pinpool_amount used; /* a budget without any is free for another use */
    struct pp_link checks;      /* the next to be considered for eviction first */
};

/* Under the mutex. A holder of the entry may read kind, token and shift without it. */
struct pp_check {
    _Alignas(16) struct pp_link in_budget;
    /* In its cache's list of those to sweep, or, once dead, in the engine's list of tokens to drop.
       next is NULL while it is in neither. */
    struct pp_link queued;
    struct pp_cache *cache;
    const struct pp_kind *kind;
    struct pp_kind_budget *budget;
    struct pinpool_token token;
    uint64_t bytes;      /* charged to the budget */
    uint64_t serial;     /* 0 once the entry is freed */
    uint64_t next_sweep; /* a time */
    uint64_t repeat_key; /* see repeats.c; 0 if the kind caches at the first miss */

    /* For a buffer that was named by a descriptor, which is good only during the miss. */
    int descriptor; /* otherwise -1 */
    uint64_t offset;
    uint64_t identity;
    uint64_t shift; /* as in struct pp_claim */

    uint64_t hits;
    unsigned idle_sweeps; /* since its last hit */
    bool stamped;
    bool token_is_dying; /* it is in the engine's list */
    bool was_hit_lately; /* since its last turn for eviction */
};

static inline struct pp_check *pp_check_of(const struct pp_entry *entry)
{
    return (struct pp_check *)entry - 1;
}

static inline struct pp_entry *pp_entry_of_check(struct pp_check *check)
{
    return (struct pp_entry *)(check + 1);
}

/* The address under which the device knows the entry. */
static inline void *pp_entry_device_base(const struct pp_entry *entry)
{
    uint64_t shift = PP_UNLIKELY(entry->flags & PP_CHECKED) ? pp_check_of(entry)->shift : 0;

    return (void *)(uintptr_t)(entry->range.start + entry->head + shift);
}

/* repeats.c */

uint64_t pp_repeats_key(const struct pp_cache *cache, const struct pp_request *request);
/* Notes a miss, and says whether the range has missed often enough to be worth a token. */
bool pp_repeats_note_miss(uint64_t key);
void pp_repeats_note_outcome(uint64_t key, bool token_paid_off);

/* check.c. The first four are for entry.c. */

uint64_t pp_check_bytes(const struct pp_request *request, const struct pp_claim *claim);
/* Fills the struct in, and charges its budget. */
void pp_check_begin(struct pp_check *check, struct pp_cache *cache,
                    const struct pp_request *request);
void pp_check_note_death(struct pp_check *check);
void pp_check_end(struct pp_check *check);
/* Whether a checked entry that covers the request's pages is of the very bytes that it names. */
bool pp_check_covers(const struct pp_entry *entry, const struct pp_request *request);

/* A token on its way to its kind's drop, which is called with the mutex released. It is a copy,
   since the entry and its pool may go as soon as that is so. */
struct pp_dropping {
    void (*drop)(const struct pinpool_token *token); /* NULL: there is nothing to drop */
    struct pinpool_token token;
};

void pp_check_take_token(struct pp_check *check, struct pp_dropping *dropping);

/* For an entry that is dead or pending, of any sort. */
static inline void pp_entry_take_token(struct pp_entry *entry, struct pp_dropping *dropping)
{
    dropping->drop = NULL;
    if (PP_UNLIKELY(entry->flags & PP_CHECKED))
        pp_check_take_token(pp_check_of(entry), dropping);
}

void pp_token_drop(const struct pp_dropping *dropping);
/* The same under the mutex, which it unlocks. */
void pp_token_drop_unlocked(const struct pp_dropping *dropping);
/* Drops the tokens of all dead entries, and releases the mutex. It never waits for the mutex. */
void pp_checks_drop_tokens_and_unlock(void);

/* kind_budget.c. Each unlocks. */

/* Unpins one idle entry of the check's budget. False if none was found. */
bool pp_kind_budget_evict(const struct pp_check *check);
/* Evicts until the budget holds the check's entry too. False if it does not. */
bool pp_kind_budget_make_room(const struct pp_check *check);

/* sweep.c */

void pp_sweep_add(struct pp_check *check);
/* Asks the kind about the whole of a pinned entry, and retires it if it is stale. Unlocks. */
bool pp_check_or_retire(struct pp_check *check);
/* Does that for the idle entries that are due, and for at least that many. Unlocks. */
void pp_sweep(struct pp_cache *cache, unsigned at_least);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* An entry is one pinned range. Its state says where it is kept; entry.c has the transitions. */
#ifndef PP_MCA_RCACHE_ENTRY_H
#define PP_MCA_RCACHE_ENTRY_H

#include "mca/rcache/hit.h"
#include "mca/rcache/rcache.h"
#include "opal/util/interval_tree.h"

/* A flag of entries and of the library's own requests: this is a chunk of the allocator. */
#define PP_CHUNK 0x200U
/* An entry with one of these flags pins none of the host's pages. */
#define PP_TAKES_NO_BYTES (PINPOOL_FOREIGN_MEMORY | PINPOOL_ON_DEMAND)
/* These say how an entry was made, and not which requests it serves. */
#define PP_WAY_OF_PINNING (PP_TAKES_NO_BYTES | PP_CHECKED)

enum pp_state {
    /* Listed: in the cache's tree, where requests and invalidations find it. */
    PP_PENDING, /* its creator has not pinned it yet */
    PP_LIVE,    /* in the LRU */
    PP_PARKED,  /* out of the LRU: it was held at its turn, or is a chunk or PINPOOL_PERSIST */

    /* In the tree of retired entries. It serves no new request. */
    PP_PENDING_RETIRED,
    PP_RETIRED, /* somebody still holds it */

    PP_DEAD,      /* in the list of those to unpin */
    PP_UNPINNING, /* in the hands of the thread that calls the device */
    PP_STUCK,     /* in the list of those that the device failed to deregister */
    PP_FREE
};

enum pp_event {
    PP_PIN_SUCCEEDED,
    PP_PIN_FAILED,
    PP_FOUND_HELD, /* at the front of the LRU */
    PP_LEASE_DETACHED,
    /* These three retire it. */
    PP_EVICTED,
    PP_INVALIDATED,
    PP_DROPPED, /* for any other reason: flushed, replaced, or not to be cached */
    PP_UNPIN_BEGUN,
    PP_UNPIN_SUCCEEDED,
    PP_UNPIN_FAILED
};

/* Under the mutex, but for the range and the flags, which never change. The device's handle
   follows the struct. */
struct pp_entry {
    _Alignas(16) struct pp_interval range;
    union {
        /* Live: in the LRU, with a key no later than its last use. Parked or retired: in the queue
           of entries to look at again, unless the key is 0. */
        struct pp_queue_node node;
        struct pp_link link; /* dead or stuck */
    };
    pinpool_reg_t *leases;
    unsigned flags; /* rights, attributes, PP_WAY_OF_PINNING, PINPOOL_PERSIST and PP_CHUNK */
    uint32_t rent;  /* see merge.c */
    uint16_t head;  /* as in struct pp_request, but 0 where the device is given whole pages */
    uint16_t tail;
    uint8_t state; /* an enum pp_state */
};

static inline struct pp_entry *pp_entry_of_range(struct pp_interval *range)
{
    return (struct pp_entry *)range;
}

static inline struct pp_entry *pp_entry_of_node(struct pp_queue_node *node)
{
    return node ? PP_CONTAINER_OF(node, struct pp_entry, node) : NULL;
}

static inline struct pp_entry *pp_entry_of_link(struct pp_link *link)
{
    return PP_CONTAINER_OF(link, struct pp_entry, link);
}

static inline struct pp_entry *pp_entry_of_handle(void *handle)
{
    return (struct pp_entry *)handle - 1;
}

static inline void *pp_entry_handle(struct pp_entry *entry)
{
    return entry + 1;
}

/* What the device was asked to register; but see pp_entry_device_base(). */
static inline void *pp_entry_base(const struct pp_entry *entry)
{
    return (void *)(entry->range.start + entry->head);
}

static inline size_t pp_entry_length(const struct pp_entry *entry)
{
    return entry->range.end - entry->range.start - entry->head - entry->tail;
}

static inline size_t pp_entry_span(const struct pp_entry *entry)
{
    return entry->range.end - entry->range.start;
}

/* What the entry is charged to the host's accounts. */
static inline struct pinpool_amount pp_entry_amount(const struct pp_entry *entry)
{
    return (struct pinpool_amount){entry->flags & PP_TAKES_NO_BYTES ? 0 : pp_entry_span(entry), 1};
}

static inline bool pp_entry_is_listed(const struct pp_entry *entry)
{
    return entry->state <= PP_PARKED;
}

static inline bool pp_entry_is_pending(const struct pp_entry *entry)
{
    return entry->state == PP_PENDING || entry->state == PP_PENDING_RETIRED;
}

/* Whether it is pinned, and of a kind that may be evicted. It may still be held. */
static inline bool pp_entry_is_evictable(const struct pp_entry *entry)
{
    return (entry->state == PP_LIVE || entry->state == PP_PARKED) &&
           !(entry->flags & (PINPOOL_PERSIST | PP_CHUNK));
}

static inline bool pp_entry_is_held(const struct pp_entry *entry)
{
    for (const pinpool_reg_t *lease = entry->leases; lease; lease = lease->next) {
        if (pp_lease_is_held(lease))
            return true;
    }
    return false;
}

/* For the query of a PINPOOL_EXACT request. Such an entry has one lease at most, and only the
   lease's thread raises its count, so one that is idle here stays so until that thread takes it. */
static inline bool pp_lease_is_exact_and_idle(const pinpool_reg_t *lease,
                                              struct pp_index_query query)
{
    const struct pp_entry *entry = pp_entry_of_handle(lease->handle);

    return lease->serves == (query.flags | PP_IRRELEVANT_TO_A_HIT) &&
           (uintptr_t)pp_entry_base(entry) == query.address &&
           pp_entry_length(entry) == query.length && !pp_lease_is_held(lease);
}

static inline bool pp_lease_has_handle(const pinpool_reg_t *lease, struct pp_index_query query)
{
    return lease->handle == query.handle;
}

/* By the view's thread: its lease on the entry, unless it has none that is not revoked. */
static inline pinpool_reg_t *pp_view_lease_on(const struct pp_view *view, struct pp_entry *entry)
{
    const struct pp_index_query query = {entry->range.start, pp_entry_span(entry),
                                         entry->flags & PP_ATTRIBUTES, pp_entry_handle(entry)};

    return pp_index_find(&view->index, query, pp_lease_has_handle);
}

/*
 * Checked entries: those of memory that a kind has claimed (<pinpool/component_kind.h>).
 *
 * Such an entry has the flag PP_CHECKED, and a struct pp_check in front of it. The flag counts as
 * an attribute that no request has, so a thread's own index never serves one. Their hits go through
 * the tree, and then ask the kind with no lock held. Hits on private memory pay nothing for this.
 */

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
    uint64_t repeat_key; /* see checked.c; 0 if the kind caches at the first miss */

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

/* The rest is called under the mutex, and never releases it. */

/* The cache's arena for such entries must not be empty. The entry starts in PP_PENDING, or in
   PP_PENDING_RETIRED if it is not to be cached. `place` is from the look-up and saves a second
   search of the tree; clear its parent if the mutex was released since. */
struct pp_entry *pp_entry_create(struct pp_cache *cache, const struct pp_request *request,
                                 enum pp_state state, struct pp_interval_place place);
/* The only way in which an entry changes its state. Returns the new one. Whoever makes an entry
   dead either unpins it or calls pp_work_request(). */
enum pp_state pp_entry_change(struct pp_cache *cache, struct pp_entry *entry, enum pp_event event);
/* Applies the event to each listed entry that overlaps the range and has none of the spared flags.
   Returns how many of them are dead now. */
size_t pp_entries_retire(struct pp_cache *cache, uintptr_t start, uintptr_t end,
                         enum pp_event event, unsigned spared);
/* A release and a revocation can miss each other (see pp_lease_lower_own()). This goes through a
   slice of the entries that were revoked while held, and detaches the leases that are idle by now.
   False if that changed nothing. */
bool pp_entries_look_again(struct pp_cache *cache);
/* Moves a live entry to its place in the LRU. */
void pp_entry_requeue(struct pp_cache *cache, struct pp_entry *entry, uint64_t last_use);
void pp_entry_detach_idle_leases(struct pp_entry *entry);

/* Fills in a lease fresh from the view's arena, with one reference held. */
void pp_lease_attach(pinpool_reg_t *lease, struct pp_view *view, struct pp_entry *entry);
/* For a revoked lease that is still attached. It may make the entry dead. */
void pp_lease_detach(pinpool_reg_t *lease);

/* The end of a release that met a revoked lease. Says whether it made the entry dead. */
static inline bool pp_lease_finish_locked(pinpool_reg_t *lease, bool must_lower)
{
    const struct pp_entry *entry = pp_entry_of_handle(lease->handle);

    if (must_lower) {
        atomic_store_explicit(&lease->last_use, pp_clock_tick(), memory_order_relaxed);
        atomic_fetch_sub_explicit(&lease->state, PP_LEASE_ONE, memory_order_relaxed);
    }
    if (!lease->link || pp_lease_is_held(lease))
        return false;
    pp_lease_detach(lease);
    return entry->state == PP_DEAD;
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/base/known.h"

#include "opal/util/interval_tree.h"
#include "opal/util/lock.h"

#define CAPACITY 1024

struct node {
    struct pp_interval range;
    uint32_t monitors;
    uint32_t seen_by;
    bool needs_vouching;
    struct node *next_free;
};

_Atomic uint64_t pp_known_generation = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* All under lock. Ranges do not overlap. Nodes are static since a hook may have to split one. */
static struct pp_examination *examinations;
static struct node nodes[CAPACITY];
static struct set {
    struct pp_interval_tree tree;
    size_t used;
    struct node *free;
} set;

static struct node *first_overlap(uintptr_t start, uintptr_t end)
{
    struct pp_interval *found = pp_interval_first_overlap(&set.tree, start, end);

    return found ? PP_CONTAINER_OF(found, struct node, range) : NULL;
}

static void start_afresh(void)
{
    set = (struct set){0};
    pp_known_generation++;
}

static bool is_full(void)
{
    return !set.free && set.used == CAPACITY;
}

/* The node gives all but the bounds. */
static void add(uintptr_t start, uintptr_t end, struct node like)
{
    if (is_full())
        start_afresh();
    struct node *node = set.free ? set.free : &nodes[set.used++];
    if (set.free)
        set.free = node->next_free;
    *node = like;
    node->range = (struct pp_interval){.start = start, .end = end};
    pp_interval_insert(&set.tree, &node->range);
}

/* Returns whether any of it was watched. */
static bool carve_out(uintptr_t start, uintptr_t end)
{
    bool was_watched = false;

    for (struct node *node; (node = first_overlap(start, end));) {
        struct node old = *node;

        was_watched |= old.monitors != 0;
        pp_interval_remove(&set.tree, &node->range);
        node->next_free = set.free;
        set.free = node;
        if (old.range.start < start)
            add(old.range.start, start, old);
        if (old.range.end > end)
            add(end, old.range.end, old);
    }
    return was_watched;
}

static void narrow_windows(uintptr_t start, uintptr_t end)
{
    for (struct pp_examination *each = examinations; each; each = each->next) {
        if (end <= each->page)
            each->window_start = PP_MAX(each->window_start, end);
        else
            each->window_end = PP_MIN(each->window_end, start);
    }
}

static bool try_lock(void)
{
    for (int tries = 0; tries < PP_LOCK_TRIES && !pp_holds_leaf_lock(); tries++) {
        if (pp_leaf_try_lock(&lock))
            return true;
    }
    return false;
}

bool pp_known_find_or_begin(struct pp_examination *examination, uintptr_t page, uint32_t monitors,
                            bool vouched, struct pp_known_range *range)
{
    pp_leaf_lock(&lock);
    const struct node *node = first_overlap(page, page + 1);
    *range = node ? (struct pp_known_range){node->range.start, node->range.end, node->monitors,
                                            node->seen_by, node->needs_vouching}
                  : (struct pp_known_range){0};
    bool is_watched = !(monitors & ~range->monitors) && (vouched || !range->needs_vouching);
    if (!is_watched) {
        *examination = (struct pp_examination){page, 0, UINTPTR_MAX, examinations};
        examinations = examination;
    }
    pp_leaf_unlock(&lock);
    return is_watched;
}

static void remember(struct pp_known_range *range)
{
    struct node *old = first_overlap(range->start, range->end);

    /* Pools with different monitors must not undo each other's work. */
    if (old && old->range.start <= range->start && old->range.end >= range->end &&
        old->needs_vouching == range->needs_vouching) {
        range->monitors |= old->monitors;
        if (old->range.start == range->start && old->range.end == range->end) {
            old->monitors = range->monitors;
            return;
        }
    }
    carve_out(range->start, range->end);
    add(range->start, range->end,
        (struct node){.monitors = range->monitors, .needs_vouching = range->needs_vouching});
}

void pp_known_try_add_private(uintptr_t start, uintptr_t end, uint32_t seen_by, uint64_t generation)
{
    if (!try_lock())
        return;
    if (generation == pp_known_generation && !is_full() && !first_overlap(start, end))
        add(start, end, (struct node){.seen_by = seen_by});
    pp_leaf_unlock(&lock);
}

bool pp_known_finish(struct pp_examination *examination, struct pp_known_range *range)
{
    struct pp_examination **link = &examinations;

    pp_leaf_lock(&lock);
    while (*link != examination)
        link = &(*link)->next;
    *link = examination->next;
    bool stands = range && examination->page < examination->window_end;
    if (stands) {
        range->start = PP_MAX(range->start, examination->window_start);
        range->end = PP_MIN(range->end, examination->window_end);
        remember(range);
    }
    pp_leaf_unlock(&lock);
    return stands;
}

static void forget_and_unlock(uintptr_t start, uintptr_t end)
{
    narrow_windows(start, end);
    if (carve_out(start, end))
        pp_known_generation++;
    pp_leaf_unlock(&lock);
}

void pp_known_forget(uintptr_t start, uintptr_t end)
{
    pp_leaf_lock(&lock);
    forget_and_unlock(start, end);
}

bool pp_known_try_forget(uintptr_t start, uintptr_t end)
{
    if (!try_lock())
        return false;
    forget_and_unlock(start, end);
    return true;
}

void pp_known_forget_monitors(uint32_t monitors)
{
    pp_leaf_lock(&lock);
    narrow_windows(0, UINTPTR_MAX);
    for (size_t i = 0; i < set.used; i++) {
        nodes[i].monitors &= ~monitors;
        nodes[i].seen_by = 0;
    }
    pp_known_generation++;
    pp_leaf_unlock(&lock);
}

void pp_known_clear(void)
{
    pp_leaf_lock(&lock);
    start_afresh();
    pp_leaf_unlock(&lock);
}

void pp_known_reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    examinations = NULL;
    start_afresh();
}

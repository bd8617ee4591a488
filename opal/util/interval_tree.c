/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/interval_tree.h"

#include <stdbool.h>
#include <stddef.h>

enum { LEFT, RIGHT };

static int lean_of(int side)
{
    return side == RIGHT ? 1 : -1;
}

static int side_of(const struct pp_interval *node)
{
    return node->parent && node->parent->child[RIGHT] == node;
}

static uintptr_t largest_end(const struct pp_interval *node)
{
    uintptr_t end = node->end;

    for (int side = LEFT; side <= RIGHT; side++) {
        if (node->child[side] && node->child[side]->subtree_end > end)
            end = node->child[side]->subtree_end;
    }
    return end;
}

static void adopt(struct pp_interval *parent, int side, struct pp_interval *child)
{
    parent->child[side] = child;
    if (child)
        child->parent = parent;
}

static void replace(struct pp_interval_tree *tree, struct pp_interval *node,
                    struct pp_interval *heir)
{
    if (node->parent) {
        adopt(node->parent, side_of(node), heir);
        return;
    }
    tree->root = heir;
    if (heir)
        heir->parent = NULL;
}

/* Lifts the child on that side above node. Balances are the caller's to set. */
static struct pp_interval *lift(struct pp_interval_tree *tree, struct pp_interval *node, int side)
{
    struct pp_interval *top = node->child[side];

    replace(tree, node, top);
    adopt(node, side, top->child[!side]);
    adopt(top, !side, node);
    top->subtree_end = node->subtree_end;
    node->subtree_end = largest_end(node);
    return top;
}

/* Mends a node that is two levels too tall on that side, and returns the subtree's new top. */
static struct pp_interval *rebalance(struct pp_interval_tree *tree, struct pp_interval *node,
                                     int side)
{
    struct pp_interval *child = node->child[side];
    int lean = lean_of(side);

    if (child->balance != -lean) {
        node->balance = lean - child->balance;
        child->balance -= lean;
        return lift(tree, node, side);
    }
    struct pp_interval *top = lift(tree, child, !side);
    node->balance = top->balance == lean ? -lean : 0;
    child->balance = top->balance == -lean ? lean : 0;
    top->balance = 0;
    return lift(tree, node, side);
}

/* The descent also finds whether the range overlaps anything. If it does, it overlaps a node on the
   path, or one in a left subtree that the path passes by. */
struct pp_interval_place pp_interval_find_place(const struct pp_interval_tree *tree,
                                                uintptr_t start, uintptr_t end)
{
    struct pp_interval_place place = {0};

    for (struct pp_interval *node = tree->root; node;) {
        struct pp_interval *left = node->child[LEFT];
        place.parent = node;
        if (start < node->start) {
            place.overlaps |= node->start < end;
            node = left;
        } else {
            if (node->subtree_end > start)
                place.overlaps |= node->end > start || (left && left->subtree_end > start);
            node = node->child[RIGHT];
        }
    }
    return place;
}

void pp_interval_insert(struct pp_interval_tree *tree, struct pp_interval *node)
{
    pp_interval_insert_at(tree, pp_interval_find_place(tree, node->start, node->end), node);
}

void pp_interval_insert_at(struct pp_interval_tree *tree, struct pp_interval_place place,
                           struct pp_interval *node)
{
    struct pp_interval *parent = place.parent;

    node->subtree_end = node->end;
    node->child[LEFT] = node->child[RIGHT] = NULL;
    node->parent = parent;
    node->balance = 0;
    *(parent ? &parent->child[node->start >= parent->start] : &tree->root) = node;
    for (struct pp_interval *above = parent; above && above->subtree_end < node->end;
         above = above->parent)
        above->subtree_end = node->end;

    for (; parent; node = parent, parent = node->parent) {
        int side = side_of(node);
        if (parent->balance == lean_of(side)) {
            rebalance(tree, parent, side);
            return;
        }
        parent->balance += lean_of(side);
        if (parent->balance == 0)
            return;
    }
}

static void update_ends_upward(struct pp_interval *node)
{
    for (; node; node = node->parent) {
        uintptr_t end = largest_end(node);
        if (end == node->subtree_end)
            return;
        node->subtree_end = end;
    }
}

static void rebalance_after_shrinking(struct pp_interval_tree *tree, struct pp_interval *node,
                                      int side)
{
    while (node) {
        if (node->balance == lean_of(!side))
            node = rebalance(tree, node, !side);
        else
            node->balance -= lean_of(side);
        if (node->balance != 0)
            return;
        side = side_of(node);
        node = node->parent;
    }
}

/* For a node with at most one child. */
static void splice_out(struct pp_interval_tree *tree, struct pp_interval *node)
{
    struct pp_interval *parent = node->parent;
    int side = side_of(node);

    replace(tree, node, node->child[node->child[LEFT] == NULL]);
    update_ends_upward(parent);
    rebalance_after_shrinking(tree, parent, side);
}

void pp_interval_remove(struct pp_interval_tree *tree, struct pp_interval *node)
{
    if (!node->child[LEFT] || !node->child[RIGHT]) {
        splice_out(tree, node);
        return;
    }
    /* Rotations keep the order, so the successor fits in node's place wherever node ends up. */
    struct pp_interval *successor = node->child[RIGHT];
    while (successor->child[LEFT])
        successor = successor->child[LEFT];
    splice_out(tree, successor);

    replace(tree, node, successor);
    adopt(successor, LEFT, node->child[LEFT]);
    adopt(successor, RIGHT, node->child[RIGHT]);
    successor->balance = node->balance;
    successor->subtree_end = node->subtree_end;
    update_ends_upward(successor);
}

/* Both kinds of query ask for nodes that start no later, and end no earlier, than two bounds. */
struct query {
    uintptr_t latest_start;
    uintptr_t earliest_end;
};

static bool reaches(const struct pp_interval *subtree, struct query query)
{
    return subtree && subtree->subtree_end >= query.earliest_end;
}

/* The leftmost node that ends late enough is the only candidate: all others start after it. */
static struct pp_interval *first_below(struct pp_interval *node, struct query query)
{
    while (reaches(node, query)) {
        if (reaches(node->child[LEFT], query))
            node = node->child[LEFT];
        else if (node->start > query.latest_start)
            return NULL;
        else if (node->end >= query.earliest_end)
            return node;
        else
            node = node->child[RIGHT];
    }
    return NULL;
}

static struct pp_interval *next_after(struct pp_interval *node, struct query query)
{
    while (!reaches(node->child[RIGHT], query)) {
        while (side_of(node) == RIGHT)
            node = node->parent;
        node = node->parent;
        if (!node || node->start > query.latest_start)
            return NULL;
        if (node->end >= query.earliest_end)
            return node;
    }
    return first_below(node->child[RIGHT], query);
}

struct pp_interval *pp_interval_first_overlap(const struct pp_interval_tree *tree, uintptr_t start,
                                              uintptr_t end)
{
    return first_below(tree->root, (struct query){end - 1, start + 1});
}

struct pp_interval *pp_interval_next_overlap(struct pp_interval *node, uintptr_t start,
                                             uintptr_t end)
{
    return next_after(node, (struct query){end - 1, start + 1});
}

struct pp_interval *pp_interval_first_cover(const struct pp_interval_tree *tree, uintptr_t start,
                                            uintptr_t end)
{
    return first_below(tree->root, (struct query){start, end});
}

struct pp_interval *pp_interval_next_cover(struct pp_interval *node, uintptr_t start, uintptr_t end)
{
    return next_after(node, (struct query){start, end});
}

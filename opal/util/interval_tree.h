/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An AVL tree of half-open intervals, ordered by start, in which each node also knows the largest
 * end below it. Intervals may overlap or be equal. Nodes are the caller's: nothing here allocates
 * or locks.
 */
#ifndef PP_OPAL_UTIL_INTERVAL_TREE_H
#define PP_OPAL_UTIL_INTERVAL_TREE_H

#include <stdbool.h>
#include <stdint.h>

struct pp_interval {
    uintptr_t start; /* the caller sets these two, and leaves them alone while in a tree */
    uintptr_t end;
    uintptr_t subtree_end;
    struct pp_interval *child[2];
    struct pp_interval *parent;
    int balance; /* the right subtree's height less the left's */
};

struct pp_interval_tree {
    struct pp_interval *root;
};

void pp_interval_insert(struct pp_interval_tree *tree, struct pp_interval *node);
void pp_interval_remove(struct pp_interval_tree *tree, struct pp_interval *node);

/* Where a range would be inserted. It holds until the tree changes. */
struct pp_interval_place {
    struct pp_interval *parent;
    bool overlaps; /* the range overlaps something */
};

/* Inserting in two steps, for a caller that looks first: one descent serves both. */
struct pp_interval_place pp_interval_find_place(const struct pp_interval_tree *tree,
                                                uintptr_t start, uintptr_t end);
void pp_interval_insert_at(struct pp_interval_tree *tree, struct pp_interval_place place,
                           struct pp_interval *node);

/* Matches come in order of start. A node may be removed once its successor has been fetched. The
   range must not be empty. */
struct pp_interval *pp_interval_first_overlap(const struct pp_interval_tree *tree, uintptr_t start,
                                              uintptr_t end);
struct pp_interval *pp_interval_next_overlap(struct pp_interval *node, uintptr_t start,
                                             uintptr_t end);
struct pp_interval *pp_interval_first_cover(const struct pp_interval_tree *tree, uintptr_t start,
                                            uintptr_t end);
struct pp_interval *pp_interval_next_cover(struct pp_interval *node, uintptr_t start,
                                           uintptr_t end);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A priority queue of the caller's nodes, smallest key first, that never allocates. Keys that
 * arrive in order wait in a plain queue, at O(1) each; the others in a pairing heap, at O(log n)
 * amortised.
 */
#ifndef PP_OPAL_UTIL_PAIRING_HEAP_H
#define PP_OPAL_UTIL_PAIRING_HEAP_H

#include <stdint.h>

struct pp_heap_node {
    uint64_t key; /* left alone while the node is queued */
    struct pp_heap_node *next;
    struct pp_heap_node *previous; /* or the parent, for a first child */
    struct pp_heap_node *child;    /* the node itself while it is in the plain queue */
};

struct pp_pairing_heap {
    struct pp_heap_node *first;
    struct pp_heap_node *last;
    struct pp_heap_node *root;
};

static inline struct pp_heap_node *pp_pairing_heap_smallest(const struct pp_pairing_heap *heap)
{
    return heap->root && (!heap->first || heap->root->key < heap->first->key) ? heap->root
                                                                              : heap->first;
}

void pp_pairing_heap_insert(struct pp_pairing_heap *heap, struct pp_heap_node *node);
void pp_pairing_heap_remove(struct pp_pairing_heap *heap, struct pp_heap_node *node);

#endif

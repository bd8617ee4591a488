/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/pairing_heap.h"

#include <stddef.h>

/* A root's next and previous mean nothing. */
static struct pp_heap_node *meld(struct pp_heap_node *one, struct pp_heap_node *other)
{
    if (!one || !other)
        return one ? one : other;
    struct pp_heap_node *parent = other->key < one->key ? other : one;
    struct pp_heap_node *child = parent == one ? other : one;

    child->previous = parent;
    child->next = parent->child;
    if (child->next)
        child->next->previous = child;
    parent->child = child;
    return parent;
}

static struct pp_heap_node *meld_siblings(struct pp_heap_node *node)
{
    struct pp_heap_node *pairs = NULL;
    struct pp_heap_node *root = NULL;

    while (node) {
        struct pp_heap_node *rest = node->next ? node->next->next : NULL;
        struct pp_heap_node *pair = meld(node, node->next);
        pair->next = pairs;
        pairs = pair;
        node = rest;
    }
    while (pairs) {
        struct pp_heap_node *rest = pairs->next;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void pp_pairing_heap_insert(struct pp_pairing_heap *heap, struct pp_heap_node *node)
{
    if (heap->last && node->key < heap->last->key) {
        node->child = NULL;
        heap->root = meld(heap->root, node);
        return;
    }
    node->child = node;
    node->next = NULL;
    node->previous = heap->last;
    *(heap->last ? &heap->last->next : &heap->first) = node;
    heap->last = node;
}

void pp_pairing_heap_remove(struct pp_pairing_heap *heap, struct pp_heap_node *node)
{
    struct pp_heap_node *previous = node->previous;

    if (node->child == node) {
        *(previous ? &previous->next : &heap->first) = node->next;
        *(node->next ? &node->next->previous : &heap->last) = previous;
    } else if (node == heap->root) {
        heap->root = meld_siblings(node->child);
    } else {
        *(previous->child == node ? &previous->child : &previous->next) = node->next;
        if (node->next)
            node->next->previous = previous;
        heap->root = meld(heap->root, meld_siblings(node->child));
    }
}

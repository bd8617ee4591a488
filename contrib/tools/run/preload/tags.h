/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A word of ours for each of libibverbs' objects, found by the object's address without a lock.
 *
 * Every tag is in a radix tree of three levels, whose nodes are never freed. Walking it takes three
 * loads in a row, which is much for a cache hit. So a tag also has a copy in a table of shortcuts,
 * unless another object had that place first.
 *
 * Two live objects have different addresses, so a tag has one writer at a time: whoever creates or
 * destroys its object. A tag must be cleared before its object is freed, since another thread may
 * get that address at once.
 */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_TAGS_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_TAGS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Objects are at least 16 bytes long, and malloc() gives addresses of at most 48 bits. */
#define PP_TAGS_GRAIN_BITS 4
#define PP_TAGS_LEVEL_BITS 15
#define PP_TAGS_FANOUT ((size_t)1 << PP_TAGS_LEVEL_BITS)
/* A provider's regions lie at least this many bytes apart. */
#define PP_TAGS_SHORTCUT_GRAIN 64
#define PP_TAGS_SHORTCUTS 16384

struct pp_tags_node {
    _Atomic uintptr_t slots[PP_TAGS_FANOUT];
};

/* One that is free has no object, and a tag of 0. */
struct pp_tags_shortcut {
    _Alignas(16) const void *_Atomic object;
    _Atomic uintptr_t tag;
};

/* Zeroed, it is empty. */
struct pp_tags {
    struct pp_tags_shortcut shortcuts[PP_TAGS_SHORTCUTS];
    struct pp_tags_node root;
};

static inline struct pp_tags_shortcut *pp_tags_shortcut(struct pp_tags *tags, const void *object)
{
    return &tags->shortcuts[(uintptr_t)object / PP_TAGS_SHORTCUT_GRAIN % PP_TAGS_SHORTCUTS];
}

/* Level 0 holds the tags. */
static inline _Atomic uintptr_t *pp_tags_slot(struct pp_tags_node *node, const void *object,
                                              int level)
{
    return &node->slots[((uint64_t)(uintptr_t)object >>
                         (PP_TAGS_GRAIN_BITS + level * PP_TAGS_LEVEL_BITS)) %
                        PP_TAGS_FANOUT];
}

/* 0 if the object has none. The loads pair with the stores in tags.c. */
static inline uintptr_t pp_tags_get(struct pp_tags *tags, const void *object)
{
    struct pp_tags_shortcut *shortcut = pp_tags_shortcut(tags, object);

    if (__builtin_expect(atomic_load_explicit(&shortcut->object, memory_order_acquire) == object,
                         1))
        return atomic_load_explicit(&shortcut->tag, memory_order_acquire);
    uintptr_t word = (uintptr_t)&tags->root;
    for (int level = 2; level >= 0 && word; level--)
        word =
            atomic_load_explicit(pp_tags_slot((void *)word, object, level), memory_order_acquire);
    return word;
}

/* Fails only for lack of memory, and never for an object that has had a tag. */
bool pp_tags_set(struct pp_tags *tags, const void *object, uintptr_t tag);

#endif

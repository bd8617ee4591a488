/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/tags.h"

#include <sys/mman.h>

/* Only the pages of a node that hold a tag take up memory. */
static struct pp_tags_node *child_at(_Atomic uintptr_t *slot)
{
    uintptr_t child = atomic_load(slot);

    if (child)
        return (struct pp_tags_node *)child;
    struct pp_tags_node *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(slot, &child, (uintptr_t)fresh))
        return fresh;
    munmap(fresh, sizeof *fresh);
    return (struct pp_tags_node *)child;
}

static void update_shortcut(struct pp_tags_shortcut *shortcut, const void *object, uintptr_t tag)
{
    const void *holder = atomic_load_explicit(&shortcut->object, memory_order_relaxed);

    if (!holder && tag && atomic_compare_exchange_strong(&shortcut->object, &holder, object))
        holder = object;
    if (holder != object)
        return;
    atomic_store_explicit(&shortcut->tag, tag, memory_order_release);
    if (!tag)
        atomic_store_explicit(&shortcut->object, NULL, memory_order_release);
}

bool pp_tags_set(struct pp_tags *tags, const void *object, uintptr_t tag)
{
    struct pp_tags_node *node = &tags->root;

    for (int level = 2; level && node; level--)
        node = child_at(pp_tags_slot(node, object, level));
    if (!node)
        return false;
    atomic_store_explicit(pp_tags_slot(node, object, 0), tag, memory_order_release);
    update_shortcut(pp_tags_shortcut(tags, object), object, tag);
    return true;
}

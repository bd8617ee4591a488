/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a range is one piece of one shared file. mlock(), mbind() and ibv_fork_init() split a
   mapping into several, which then follow each other in the file as they do in memory. */
#include "opal/sys/mappings/methods.h"

struct walk {
    uintptr_t next; /* all before this is as it should be */
    uintptr_t end;
    struct pp_mapping first;
};

static bool continues(const struct pp_mapping *mapping, const struct pp_mapping *first)
{
    return mapping->shared && mapping->backing != PP_BACKING_DEVICE &&
           mapping->device == first->device && mapping->inode == first->inode &&
           mapping->offset - first->offset == mapping->start - first->start;
}

static bool step(const struct pp_mapping *mapping, void *context)
{
    struct walk *walk = context;

    if (mapping->end <= walk->next)
        return true;
    if (!walk->first.end)
        walk->first = *mapping;
    if (mapping->start > walk->next || !continues(mapping, &walk->first))
        return false;
    walk->next = mapping->end;
    return walk->next < walk->end;
}

bool pp_range_is_one_shared_file(uintptr_t start, uintptr_t end, struct pp_mapping *first)
{
    struct walk walk = {.next = start, .end = end};
    struct pp_mapping mapping;
    int fd = pp_kept_maps_fd();

    while (pp_query_find(fd, walk.next, &mapping) && step(&mapping, &walk))
        ;
    if (!walk.first.end) /* the kernel is older than 6.11, or the descriptor has gone */
        pp_mappings_each(step, &walk);
    *first = walk.first;
    return walk.next >= end;
}

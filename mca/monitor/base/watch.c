/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Deciding whether a range may be cached.
 *
 * It may if every way of replacing its pages reaches a monitor. That depends on the kind of
 * mapping, which costs system calls to find out. So there are three levels: the mapping of this
 * thread's last miss, which needs no lock; the set of known mappings; and asking the kernel.
 */
#include "mca/monitor/base/internal.h"
#include "mca/monitor/base/known.h"
#include "opal/util/compiler.h"

/* The mapping of this thread's last miss. */
static PP_THREAD_LOCAL struct recent {
    uintptr_t start;
    uintptr_t end;
    uint64_t generation;
    uint32_t members;
} recent;

bool pp_monitor_is_watched(const struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end)
{
    /* Relaxed is enough. A release that is not seen here has yet to take the caller's mutex, and
       will then retire the caller's entry. */
    return start >= recent.start && end <= recent.end && stack->members == recent.members &&
           recent.generation == atomic_load_explicit(&pp_known_generation, memory_order_relaxed);
}

/* A pin of read-only memory can be of a page that is replaced at the first write. */
static enum pp_watch verdict_on(const struct pp_mapping *mapping)
{
    if (mapping->backing == PP_BACKING_DEVICE)
        return PP_WATCH_DEVICE;
    if (mapping->backing > PP_BACKING_PROGRAM)
        return PP_WATCH_SHARED;
    return mapping->writable ? PP_WATCHED : PP_WATCH_REFUSED;
}

/* range comes in as what is known. */
static enum pp_watch examine(uint32_t monitors, uintptr_t page, bool vouched,
                             struct pp_known_range *range)
{
    struct pp_mapping mapping;

    if (pp_monitors_failure(monitors))
        return PP_WATCH_REFUSED;
    if (!(range->seen_by & monitors)) {
        if (!pp_mapping_at(pp_monitors_method(), page, &mapping))
            return PP_WATCH_REFUSED;
        enum pp_watch verdict = verdict_on(&mapping);
        if (verdict != PP_WATCHED && !vouched)
            return verdict;
        *range = (struct pp_known_range){
            .start = mapping.start, .end = mapping.end, .needs_vouching = verdict != PP_WATCHED};
    }
    range->monitors = monitors;
    return pp_monitors_watch(monitors, range->start, range->end) ? PP_WATCHED : PP_WATCH_REFUSED;
}

static enum pp_watch watch_page(uint32_t monitors, uintptr_t page, bool vouched,
                                struct pp_known_range *range)
{
    struct pp_examination examination;

    if (pp_known_find_or_begin(&examination, page, monitors, vouched, range))
        return PP_WATCHED;
    /* If a monitor fails from here on, nothing is remembered. */
    enum pp_watch result = examine(monitors, page, vouched, range);
    if (pp_known_finish(&examination, result == PP_WATCHED ? range : NULL))
        return PP_WATCHED;
    return result == PP_WATCHED ? PP_WATCH_REFUSED : result;
}

PP_NOINLINE enum pp_watch pp_monitor_watch(struct pp_monitor_stack *stack, uintptr_t start,
                                           uintptr_t end, bool vouched)
{
    uint32_t members = stack->members;
    uint64_t generation = pp_known_generation;
    struct pp_known_range range;

    if (!members)
        return PP_WATCH_REFUSED;
    for (uintptr_t page = start; page < end; page = range.end) {
        enum pp_watch result = watch_page(members, page, vouched, &range);

        if (result != PP_WATCHED)
            return result;
        if (!range.needs_vouching)
            recent = (struct recent){range.start, range.end, generation, members};
    }
    return PP_WATCHED;
}

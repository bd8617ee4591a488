/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Deciding whether a range may be cached, and having it watched.
 *
 * A range may be cached if every way of replacing its pages reaches a monitor. That depends on the
 * kind of mapping, which costs system calls to find out. So there are three levels: the mapping of
 * this thread's last miss, which needs no lock; the set of known mappings; and an examination.
 */
#include "mca/monitor/base/discards.h"
#include "mca/monitor/base/known.h"
#include "mca/monitor/base/registry.h"
#include "mca/monitor/base/report.h"
#include "mca/monitor/base/running.h"
#include "mca/monitor/base/stack.h"
#include "opal/util/compiler.h"

#include <errno.h>

/* An inaccessible mapping up to this size is taken for a guard, not for room to grow. */
#define LARGEST_GUARD ((uintptr_t)64 << 10)

/* The range of this thread's last miss. */
static PP_THREAD_LOCAL struct recent {
    uintptr_t start;
    uintptr_t end;
    uint64_t generation;
    uint32_t members;
    bool strict;
} recent;

bool pp_monitor_is_watched(const struct pp_monitor_stack *stack, uintptr_t start, uintptr_t end)
{
    /* Relaxed is enough. A release that is not seen here has yet to take the caller's mutex, and
       will then retire the caller's entry. */
    return start >= recent.start && end <= recent.end && stack->members == recent.members &&
           stack->strict == recent.strict &&
           recent.generation == atomic_load_explicit(&pp_known_generation, memory_order_relaxed);
}

static unsigned needs_of(const struct pp_mapping *mapping)
{
    /* The kernel sends no event for shmdt. */
    if (mapping->backing == PP_BACKING_SYSV)
        return PP_NEEDS_VOUCHING | PP_NEEDS_SYNC_MONITOR;
    /* A pin of read-only memory can be of a page that is replaced at the first write. */
    return mapping->backing >= PP_BACKING_OTHER || !mapping->writable ? PP_NEEDS_VOUCHING : 0;
}

/* One request, as far as the monitors care. */
struct request {
    const struct pp_monitor_stack *stack;
    bool vouched;
    uint32_t monitors; /* the stack's working ones */
    unsigned meets;    /* PP_NEEDS_... */
};

static void update_request(struct request *request)
{
    request->monitors = pp_monitors_working(request->stack->members);
    request->meets = request->vouched ? PP_NEEDS_VOUCHING : 0;
    if (request->monitors && !pp_monitor_must_ask(request->stack))
        request->meets |= PP_NEEDS_SYNC_MONITOR;
}

/* Allocators grow into reserved address space by mprotect. Unless that is watched too, each step
   stays a mapping of its own. */
static void watch_reserve(uint32_t monitors, uintptr_t start)
{
    uintptr_t end = pp_mapping_reserve_end(pp_monitors_mappings(), start);

    if (end - start > LARGEST_GUARD)
        pp_monitors_watch(monitors, start, end);
}

static void clip(struct pp_known_range *range, uintptr_t start, uintptr_t end)
{
    range->start = PP_MAX(range->start, start);
    range->end = PP_MIN(range->end, end);
}

/* A buffer that this thread has just mapped through libc is no heap with a reserve behind it, and
   the hooks see what becomes of it. So two further questions to the kernel can be left out. */
static bool clip_to_newest_mapping(const struct request *request, uintptr_t page,
                                   struct pp_known_range *range)
{
    struct pp_newest_mapping newest = pp_newest_mapping;

    if (page < newest.start || page >= newest.end || !(request->meets & PP_NEEDS_SYNC_MONITOR))
        return false;
    pp_newest_mapping.end = 0;
    clip(range, newest.start, newest.end);
    return true;
}

/* The mapping is watched whole, since the kernel would otherwise split it. */
static bool watch_mapping(const struct request *request, uintptr_t page, struct pp_mapping *mapping,
                          struct pp_known_range *range)
{
    uint32_t async = pp_monitors_async(range->monitors);
    int error = pp_monitors_watch(range->monitors, mapping->start, mapping->end);

    /* Older kernels watch no files, which leaves those to the other monitors. */
    if (error == -EOPNOTSUPP && mapping->backing != PP_BACKING_PRIVATE) {
        range->needs |= PP_NEEDS_SYNC_MONITOR;
        return true;
    }
    if (error || !async)
        return !error;
    if (clip_to_newest_mapping(request, page, range))
        return true;
    if (mapping->backing == PP_BACKING_PRIVATE)
        watch_reserve(async, mapping->end);
    /* A part may have been replaced, unreported, before the watch began. */
    if (!pp_mapping_at(pp_monitors_mappings(), page, mapping))
        return false;
    clip(range, mapping->start, mapping->end);
    return true;
}

static enum pp_watch why_it_needs_vouching(const struct pp_mapping *mapping)
{
    if (mapping->backing == PP_BACKING_PRIVATE)
        return PP_WATCH_REFUSED; /* it is read-only */
    return mapping->backing == PP_BACKING_DEVICE ? PP_WATCH_DEVICE : PP_WATCH_SHARED;
}

static enum pp_watch examine(const struct request *request, uintptr_t page,
                             struct pp_known_range *range)
{
    struct pp_mapping mapping;

    if (!request->monitors || !pp_mapping_at(pp_monitors_mappings(), page, &mapping))
        return PP_WATCH_REFUSED;
    *range =
        (struct pp_known_range){mapping.start, mapping.end, request->monitors, needs_of(&mapping)};
    if (range->needs & ~request->meets & PP_NEEDS_VOUCHING)
        return why_it_needs_vouching(&mapping);
    /* If the thread cannot start, queued reports only wait for the next look-up. */
    (void)pp_monitors_expect_events();
    if (!watch_mapping(request, page, &mapping, range) || (range->needs & ~request->meets))
        return PP_WATCH_REFUSED;
    return PP_WATCHED;
}

static enum pp_watch watch_page(struct request *request, uintptr_t page,
                                struct pp_known_range *range)
{
    struct pp_examination examination;

    update_request(request);
    if (!request->monitors)
        return PP_WATCH_REFUSED;
    if (pp_known_find(page, range) && !(request->monitors & ~range->monitors) &&
        !(range->needs & ~request->meets))
        return PP_WATCHED;
    pp_known_begin(&examination, page);
    update_request(request); /* if a monitor fails after this, nothing is remembered */
    enum pp_watch result = examine(request, page, range);
    if (pp_known_finish(&examination, result == PP_WATCHED ? range : NULL))
        return PP_WATCHED;
    return result == PP_WATCHED ? PP_WATCH_REFUSED : result;
}

PP_NOINLINE enum pp_watch pp_monitor_watch(struct pp_monitor_stack *stack, uintptr_t start,
                                           uintptr_t end, bool vouched)
{
    struct request request = {.stack = stack, .vouched = vouched};
    uint32_t members = stack->members;
    uint64_t generation = pp_known_generation;
    struct pp_known_range range;

    if (!pp_discards_wait(pp_monitors_working(members)))
        return PP_WATCH_REFUSED;
    for (uintptr_t page = start; page < end; page = range.end) {
        enum pp_watch result = watch_page(&request, page, &range);

        if (result != PP_WATCHED)
            return result;
        if (!(range.needs & PP_NEEDS_VOUCHING))
            recent = (struct recent){range.start, range.end, generation, members, stack->strict};
    }
    return PP_WATCHED;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/base/report.h"

#include "mca/monitor/base/backlog.h"
#include "mca/monitor/base/known.h"
#include "mca/monitor/base/registry.h"
#include "opal/util/lock.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <sys/mman.h>

typedef _Atomic(pp_release_fn) receiver_slot;

/* In a page that a child gets zeroed: it can release memory before our fork handler has run, or
   with none, and would find the locks of threads that it does not have. */
static receiver_slot *_Atomic slot;

int pp_report_set_receiver(pp_release_fn on_release)
{
    if (!slot) {
        receiver_slot *page = pp_pages_map(pp_page_size);
        receiver_slot *none = NULL;

        if (!page)
            return -ENOMEM;
        madvise((void *)page, pp_page_size, MADV_WIPEONFORK);
        if (!atomic_compare_exchange_strong(&slot, &none, page))
            pp_pages_unmap((void *)page, pp_page_size);
    }
    *slot = on_release;
    return 0;
}

/* For kernels and emulators that do not wipe. */
void pp_report_reset_in_child(void)
{
    if (slot)
        *slot = NULL;
}

static pp_release_fn receiver(void)
{
    receiver_slot *page = slot;

    return page ? *page : NULL;
}

static void tell_cache(uintptr_t start, uintptr_t end)
{
    pp_release_fn on_release = receiver();

    if (on_release)
        on_release(start, PP_MIN(end, pp_page_floor(UINTPTR_MAX)));
}

void pp_report_deliver(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    if (change != PINPOOL_CHANGE_DISCARD)
        pp_known_forget(start, end);
    tell_cache(start, end);
}

void pp_report_all_watched(void)
{
    uintptr_t start;
    uintptr_t end;

    while (pp_known_take(&start, &end))
        tell_cache(start, end);
}

/* Spares the unmap its wait for a second report. This comes before the delivery: an examination
   then either has its window narrowed, or watches the range anew. */
static void unwatch(uintptr_t start, uintptr_t end)
{
    struct pp_known_range known;

    if (pp_known_find(start, &known) && end <= known.end)
        pp_monitors_unwatch(known.monitors, start, end);
}

/* The kernel joins new heap to watched heap only if it is watched before its first page fault.
   Otherwise every step of the heap would stay a mapping of its own. */
static void extend_watch(uintptr_t start, uintptr_t end)
{
    struct pp_examination examination;
    struct pp_known_range heap;

    pp_known_begin(&examination, start - pp_page_size);
    bool extended = pp_known_find(examination.page, &heap) && !heap.needs &&
                    pp_monitors_watch(heap.monitors, start, end) == 0;
    heap.end = end;
    pp_known_finish(&examination, extended ? &heap : NULL);
}

void pp_report_change(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    if (start >= end || !receiver())
        return;
    if (PP_UNLIKELY(pp_holds_leaf_lock())) {
        pp_backlog_post(start, end, change);
        return;
    }
    if (change == PINPOOL_CHANGE_UNMAP)
        unwatch(start, end);
    pp_report_deliver(start, end, change);
    if (change == PINPOOL_CHANGE_GROW)
        extend_watch(start, end);
}

void pp_monitor_report(uintptr_t start, uintptr_t end)
{
    pp_report_change(start, end, PINPOOL_CHANGE_REPLACE);
}

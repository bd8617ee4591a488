/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/hooks/arrivals.h"

#include "opal/util/fork.h"

#include <stdatomic.h>

/* A slot is claimed by its start, and counts once its end is set. */
static struct slot {
    _Atomic uintptr_t start;
    _Atomic uintptr_t end;
} slots[PP_MOST_ARRIVALS];
static _Atomic unsigned slots_in_use;

static atomic_bool any;
static atomic_bool may_have_new_rings;
static atomic_bool lost_track;
static _Atomic uintptr_t awaited;
static struct pinpool_monitor_sink *_Atomic current_sink;

/* may_have_acted: what has come may have changed memory already, and be gone before the scan. */
static void announce(bool may_have_acted)
{
    struct pinpool_monitor_sink *sink = current_sink;

    may_have_new_rings |= may_have_acted;
    any = true;
    if (sink && may_have_acted)
        sink->doubt(sink);
    else if (sink)
        sink->review(sink);
}

static bool add(uintptr_t start, uintptr_t end)
{
    for (struct slot *slot = slots; slot < slots + PP_MOST_ARRIVALS; slot++) {
        uintptr_t none = 0;

        if (!slot->start && atomic_compare_exchange_strong(&slot->start, &none, start)) {
            slots_in_use++;
            slot->end = end;
            return true;
        }
    }
    return false;
}

void pp_arrivals_note_code(uintptr_t start, uintptr_t end, bool is_new_file)
{
    bool added = start && add(start, end);

    lost_track |= !added && is_new_file;
    announce(!added);
}

/* Only an arrival's first page counts, because the loader maps a file's data over its tail. */
void pp_arrivals_before_unmap(uintptr_t start, uintptr_t end)
{
    for (struct slot *slot = slots; slots_in_use && slot < slots + PP_MOST_ARRIVALS; slot++) {
        if (slot->end && start <= slot->start && slot->start < end) {
            announce(true);
            return;
        }
    }
}

void pp_arrivals_after_unmap(uintptr_t start, uintptr_t end)
{
    uintptr_t address = awaited;

    if (address && start <= address && address < end)
        announce(false);
}

void pp_arrivals_note_suspect(void)
{
    announce(true);
}

void pp_arrivals_note_gap(void)
{
    may_have_new_rings = true;
    announce(false);
}

void pp_arrivals_set_sink(struct pinpool_monitor_sink *sink)
{
    current_sink = sink;
}

void pp_arrivals_begin_batch(struct pp_arrivals *batch)
{
    batch->any = atomic_exchange(&any, false);
    batch->may_have_new_rings = atomic_exchange(&may_have_new_rings, false);
    batch->lost_track = atomic_exchange(&lost_track, false);
    for (size_t i = 0; i < PP_MOST_ARRIVALS; i++)
        batch->slots[i] = slots[i].end;
}

void pp_arrivals_end_batch(const struct pp_arrivals *batch)
{
    for (size_t i = 0; i < PP_MOST_ARRIVALS; i++) {
        if (batch->slots[i] && atomic_exchange(&slots[i].end, 0)) {
            slots_in_use--;
            slots[i].start = 0;
        }
    }
}

bool pp_arrivals_overlap(uintptr_t start, uintptr_t end)
{
    for (struct slot *slot = slots; slots_in_use && slot < slots + PP_MOST_ARRIVALS; slot++) {
        if (start < slot->end && slot->start < end)
            return true;
    }
    return false;
}

void pp_arrivals_await_unmap(uintptr_t address)
{
    awaited = address;
}

static void disarm(void)
{
    current_sink = NULL;
}

/* Early, so that in a child this comes before the reset of the sink's own table. */
__attribute__((constructor(102))) static void prepare_for_fork(void)
{
    pp_fork_on_child(disarm);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* --pid: one process, in sentences. */
#include "contrib/tools/top/figures.h"
#include "contrib/tools/top/page.h"
#include "opal/util/text.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const meanings[] = {
    [PP_STATE_OK] = "nothing shows that registration holds it up",
    [PP_STATE_UNKNOWN] = "its counters, if it has any, cannot be read",
    [PP_STATE_FULL] = "it is near its limit, so its next large registration fails",
    [PP_STATE_MISSING] = "most requests pin afresh, and not for lack of room",
    [PP_STATE_UNCACHED] = "it does not cache, so every request pins",
    [PP_STATE_THRASHING] = "its buffers do not fit, so it keeps unpinning and pinning",
    [PP_STATE_REFUSED] = "a registration failed for lack of room",
    [PP_STATE_STOPPED] = "a signal or a debugger has stopped it, and it keeps its pins",
};

static void add_count(struct page *page, uint64_t count, const char *why)
{
    if (count)
        page_add(page, PLAIN, "  %12" PRIu64 "  %s", count, why);
}

static void add_misses(struct page *page, const struct pp_pool_snapshot *pool)
{
    for (const struct figure *reason = miss_reasons; reason->name; reason++)
        add_count(page, figure_of(pool, reason), reason->meaning);
}

static void add_losses(struct page *page, const struct pp_counters *counters)
{
    if (counters->evictions | counters->invalidations | counters->uncached_shared |
        counters->uncached_unwatched | counters->uncached_over_budget)
        page_add(page, PLAIN, "  Registrations that it did not keep:");
    add_count(page, counters->evictions, "evicted");
    add_count(page, counters->invalidations, "their memory went away");
    add_count(page, counters->uncached_shared, "shared or file memory");
    add_count(page, counters->uncached_unwatched, "no monitor could watch them");
    add_count(page, counters->uncached_over_budget, "they drew on the reserve");
}

static void add_pool(struct page *page, const struct pp_pool_snapshot *pool)
{
    const struct pp_live_pool *record = &pool->record;
    const struct pp_counters *counters = &record->counters;
    char *advice = pp_snapshot_advice(pool);

    page_add(page, PLAIN, "%s", "");
    page_add(page, HEADING, "Pool %" PRIu64 " on %s, under mpool %s: %s", record->head.pool,
             record->device, record->mpool, pp_state_name(pool->state));
    page_add_wrapped(page, PLAIN, "  Pinned: %s of %s, in %" PRIu64 " registrations; at most %s.",
                     PP_SIZE(counters->pinned_bytes), PP_SIZE(record->limit_bytes),
                     counters->registrations, PP_SIZE(counters->peak_pinned_bytes));
    page_add_wrapped(page, PLAIN, "  Each second, of late: %.0f hits, %.0f misses, %.0f evictions.",
                     (double)pool->recent.hits / pool->recent.seconds,
                     (double)pool->recent.misses / pool->recent.seconds,
                     (double)pool->recent.evictions / pool->recent.seconds);
    page_add_wrapped(page, PLAIN, "  Time spent: %.3f s pinning, %.3f s unpinning.",
                     (double)counters->pin_ns / 1e9, (double)counters->unpin_ns / 1e9);
    page_add_wrapped(page, PLAIN, "  In all: %" PRIu64 " hits and %" PRIu64 " misses%s", pool->hits,
                     pool->misses, pool->misses ? ", of which:" : ".");
    add_misses(page, pool);
    add_losses(page, counters);
    if (*record->why_not_caching)
        page_add_wrapped(page, ALARM, "  Registrations are not cached: %s.",
                         record->why_not_caching);
    if (record->refusal_time)
        page_add_wrapped(page, ALARM, "  Last refusal, %.0f s ago: %s.",
                         pool->seconds_since_refusal, record->refusal);
    if (advice)
        page_add_wrapped(page, ALARM, "  %s", advice);
    free(advice);
}

void page_of_process(struct page *page, const struct sample *sample)
{
    const struct process *process = sample->processes;

    page_add_wrapped(page, PLAIN, "%s (pid %d, user %s) is %s: %s.", process->command,
                     (int)process->pid, process->user, pp_state_name(process->state),
                     meanings[process->state]);
    page_add_wrapped(page, PLAIN, "It has pinned %s and locked %s%s%s. Its limit is %s.",
                     PP_SIZE(process->pinned_bytes), PP_SIZE(process->locked_bytes),
                     *process->devices ? ", and uses " : "", process->devices,
                     PP_SIZE(process->limit_bytes));
    if (!process->snapshot.pool_count && !process->counters_error)
        page_add_wrapped(page, PLAIN,
                         "It publishes no counters: it has no pool, has turned them off, or has "
                         "closed their descriptor.");
    page_add_gaps(page, sample, SIZE_MAX);
    for (size_t i = 0; i < process->snapshot.pool_count; i++)
        add_pool(page, &process->snapshot.pools[i]);
    page_add(page, PLAIN, "%s", "");
    page_add(page, PLAIN, "pinpool-doctor --pid %d says where its limits come from.",
             (int)process->pid);
}

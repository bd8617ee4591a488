/* SPDX-License-Identifier: BSD-3-Clause */
/* What a process's pools say of themselves: the only evidence of a refusal, or of thrashing. */
#include "contrib/tools/doctor/counters.h"

#include "contrib/tools/common/snapshot.h"
#include "contrib/tools/doctor/processes.h"
#include "contrib/tools/doctor/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTES_PATH RECORD_EXTRAS "/counters"
#define TIME_PATH RECORD_EXTRAS "/counters_time"
#define MAX_POOLS_REPORTED ((size_t)8) /* and as many again that are in trouble */

/* A child that was made without fork()'s handlers keeps its parent's descriptor. */
static bool are_inherited(struct exam *exam, const struct pp_file *bytes)
{
    struct pp_span status = pp_span_of(process_file(exam, exam->chain[0].process, "status"));
    struct pp_span pids, innermost = {0};
    struct pp_live_header header;

    if (bytes->length < sizeof header || !pp_span_field(status, "NStgid:", &pids))
        return false;
    for (struct pp_span word; pp_span_word(&pids, &word);)
        innermost = word;
    memcpy(&header, bytes->text, sizeof header);
    return header.version == PP_LIVE_VERSION && header.pid != (uint64_t)pp_pid_from(innermost);
}

static int fetch(struct exam *exam, pid_t thread, struct pp_file *bytes, uint64_t *now)
{
    struct pp_descriptors open;

    if (!pp_root_is_live(&exam->root)) {
        (void)pp_root_read_number(&exam->root, now, TIME_PATH);
        return pp_root_read(&exam->root, bytes, BYTES_PATH);
    }
    int error = pp_scan_descriptors(thread, PP_LIVE_LINK, &open);
    if (!error)
        error = open.wanted < 0 ? -ENOENT : pp_snapshot_fetch(thread, open.wanted, bytes);
    if (error)
        return error;
    if (are_inherited(exam, bytes)) {
        free(bytes->text);
        return -ENOENT;
    }
    *now = pp_live_now();
    record_file(exam->recorder, BYTES_PATH, (struct pp_span){bytes->text, bytes->length}, NULL);
    record_file(exam->recorder, TIME_PATH, pp_span_of(exam_text(exam, "%" PRIu64 "\n", *now)),
                NULL);
    return 0;
}

static bool is_memlock(const char *text)
{
    return text && strstr(text, "RLIMIT_MEMLOCK");
}

/* The sentence ends in advice to run this tool. */
static void report_refusal(struct exam *exam, const struct pp_pool_snapshot *pool)
{
    const char *text = pool->record.refusal;
    const char *advice = strstr(text, "; run pinpool-");

    exam_problem(exam, "refused", "Its pool on %s was refused %.0f s ago: %.*s.",
                 pool->record.device, pool->seconds_since_refusal,
                 (int)(advice ? (size_t)(advice - text) : strlen(text)), text);
    exam_advise(exam, NEEDS_RESTART,
                "Raise that limit and start the program again, or have it hold less at a time.");
    exam->pools_lack_memlock |= is_memlock(text);
}

/* A job that computes between its exchanges, or is stopped, evicts nothing just now. */
static bool thrashes(const struct pp_pool_snapshot *pool)
{
    return pp_snapshot_is_thrashing(pool) || pp_snapshot_has_thrashed(pool);
}

static void report_thrashing(struct exam *exam, const struct pp_pool_snapshot *pool)
{
    char *advice = pp_snapshot_advice(pool);

    if (pp_snapshot_is_thrashing(pool))
        exam_problem(exam, "thrashing",
                     "Its pool on %s is thrashing: it evicts %.1f registrations a second, to stay "
                     "within %s.",
                     pool->record.device, (double)pool->recent.evictions / pool->recent.seconds,
                     PP_SIZE(pool->record.limit_bytes));
    else
        exam_problem(
            exam, "thrashing",
            "Its pool on %s has been thrashing, though not in the last seconds: it has evicted for "
            "at least a tenth of its requests, to stay within %s.",
            pool->record.device, PP_SIZE(pool->record.limit_bytes));
    exam_advise(exam, NEEDS_RESTART, "%s",
                advice ? (const char *)exam_adopt(exam, advice)
                       : "Nothing that it evicted has come back, so more room would not help. "
                         "Have the program reuse its buffers.");
    exam->pools_lack_memlock |= is_memlock(pp_snapshot_remedy(pool).ceiling);
}

static void report_pool(struct exam *exam, const struct pp_pool_snapshot *pool)
{
    const struct pp_live_pool *record = &pool->record;

    if (record->refusal_time)
        report_refusal(exam, pool);
    if (thrashes(pool))
        report_thrashing(exam, pool);
    exam_note(exam, "counters",
              "Its pool on %s has had %" PRIu64 " hits, %" PRIu64 " misses and %" PRIu64
              " evictions%s%s%s.",
              record->device, pool->hits, pool->misses, record->counters.evictions,
              record->caching ? "" : ", with caching off", *record->why_not_caching ? ": " : "",
              record->why_not_caching);
}

void examine_counters(struct exam *exam, pid_t living_thread)
{
    struct pp_snapshot snapshot = {0};
    struct pp_file bytes = {0};
    size_t reported = 0;
    uint64_t now = 0;
    int error = fetch(exam, living_thread, &bytes, &now);

    if (!error)
        error = pp_snapshot_parse((struct pp_span){exam_adopt(exam, bytes.text), bytes.length}, now,
                                  &snapshot);
    if (error && error != -ENOENT)
        exam_gap(exam, "the counters of %s, if it uses pinpool: %s", exam_who(exam, exam->chain),
                 pp_snapshot_error(error));
    for (size_t i = 0; i < snapshot.pool_count; i++) {
        const struct pp_pool_snapshot *pool = &snapshot.pools[i];
        bool has_trouble = pool->record.refusal_time || thrashes(pool);

        exam->pooled_bytes =
            pp_saturating_sum(exam->pooled_bytes, pool->record.counters.pinned_bytes);
        if (reported < MAX_POOLS_REPORTED * (has_trouble ? 2 : 1)) {
            report_pool(exam, pool);
            reported++;
        }
    }
    pp_snapshot_free(&snapshot);
}

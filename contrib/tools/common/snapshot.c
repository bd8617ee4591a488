/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/snapshot.h"

#include "contrib/tools/common/output.h"
#include "opal/util/compiler.h"
#include "opal/util/saturating.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* More than a library of this version has room for. It bounds the work that one process can cause.
 */
#define MAX_POOLS 256
/* A pool that has had no miss for so long is at rest. */
#define QUIET_SECONDS 3
/* How long a refusal decides the state of a pool that has pinned again since. */
#define REFUSED_SECONDS 60
/* Fewer events say nothing about a trend. */
#define FEWEST_EVENTS 10

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

const char *pp_state_name(enum pp_state state)
{
    static const char *const names[] = {"ok",       "unknown",   "full",    "missing",
                                        "uncached", "thrashing", "refused", "stopped"};

    return names[state];
}

const char *pp_snapshot_error(int error)
{
    return error == -EPROTONOSUPPORT ? "they are in another version's format"
                                     : pp_root_error(error);
}

static void add_pool(struct pp_snapshot *snapshot, const char *bytes)
{
    snapshot->pools = pp_grow(snapshot->pools, snapshot->pool_count, sizeof *snapshot->pools);
    struct pp_pool_snapshot *pool = &snapshot->pools[snapshot->pool_count++];
    struct pp_live_pool *record = &pool->record;

    *pool = (struct pp_pool_snapshot){0};
    memcpy(record, bytes, sizeof *record);
    TERMINATE(record->device);
    TERMINATE(record->mpool);
    TERMINATE(record->pin);
    TERMINATE(record->bytes_ceiling.name);
    TERMINATE(record->registrations_ceiling.name);
    TERMINATE(record->refusal);
    TERMINATE(record->why_not_caching);
    pool->hits = record->counters.hits_of_ended_threads;
    pool->misses = pp_live_misses(&record->counters);
}

static struct pp_pool_snapshot *find_pool(const struct pp_snapshot *snapshot, uint64_t number)
{
    for (size_t i = 0; i < snapshot->pool_count; i++)
        if (snapshot->pools[i].record.head.pool == number)
            return &snapshot->pools[i];
    return NULL;
}

static void take_pool(struct pp_snapshot *snapshot, struct pp_live_record head, const char *bytes)
{
    if (head.kind != PP_LIVE_POOL || find_pool(snapshot, head.pool))
        return;
    if (snapshot->pool_count < MAX_POOLS)
        add_pool(snapshot, bytes);
    else
        snapshot->is_incomplete = true;
}

static void take_thread(struct pp_snapshot *snapshot, struct pp_live_record head, const char *bytes)
{
    struct pp_pool_snapshot *pool = find_pool(snapshot, head.pool);
    struct pp_live_thread thread;

    if (head.kind != PP_LIVE_THREAD || !pool)
        return;
    memcpy(&thread, bytes, sizeof thread);
    pool->hits = pp_saturating_sum(pool->hits, thread.hits);
}

static void walk(struct pp_span cells, struct pp_snapshot *snapshot,
                 void (*take)(struct pp_snapshot *, struct pp_live_record, const char *))
{
    struct pp_live_record head;

    while (cells.length >= PP_LIVE_CELL) {
        memcpy(&head, cells.start, sizeof head);
        size_t size = head.kind == PP_LIVE_POOL ? PP_LIVE_POOL_SIZE : PP_LIVE_CELL;
        if (size > cells.length)
            return;
        if (head.pool)
            take(snapshot, head, cells.start);
        pp_span_advance(&cells, size);
    }
}

static double seconds_since(uint64_t time, uint64_t now)
{
    return (double)pp_excess(now, time) / (double)PP_LIVE_SECOND;
}

/* While misses come, the older mark is one to two seconds old; just after a rest, it is as old as
   the rest was long, and the newer mark says more. At rest only hits have come for a while. */
static struct pp_recent recent_of(const struct pp_pool_snapshot *pool, uint64_t now)
{
    const struct pp_live_pool *record = &pool->record;
    double newer_age = seconds_since(record->newer.time, now);
    bool older_is_near = seconds_since(record->older.time, now) < QUIET_SECONDS;
    const struct pp_live_mark *mark = older_is_near ? &record->older : &record->newer;
    struct pp_recent recent = {.seconds = PP_MAX(seconds_since(mark->time, now), 0.01),
                               .hits = pp_excess(pool->hits, mark->hits)};

    if (newer_age < QUIET_SECONDS) {
        recent.misses = pp_excess(pool->misses, mark->misses);
        recent.evictions = pp_excess(record->counters.evictions, mark->evictions);
    }
    return recent;
}

static bool is_a_tenth(uint64_t evictions, uint64_t hits, uint64_t misses)
{
    return evictions && evictions >= pp_saturating_sum(hits, misses) / 10;
}

bool pp_snapshot_has_thrashed(const struct pp_pool_snapshot *pool)
{
    const struct pp_counters *counters = &pool->record.counters;

    return counters->needed_bytes && counters->evictions >= FEWEST_EVENTS &&
           is_a_tenth(counters->evictions, pool->hits, pool->misses);
}

/* Large buffers take long to pin, so a few seconds may hold too few events. Its past decides then.
 */
bool pp_snapshot_is_thrashing(const struct pp_pool_snapshot *pool)
{
    const struct pp_recent *recent = &pool->recent;

    return is_a_tenth(recent->evictions, recent->hits, recent->misses) &&
           (recent->evictions >= FEWEST_EVENTS || pp_snapshot_has_thrashed(pool));
}

static enum pp_state state_of(const struct pp_pool_snapshot *pool)
{
    const struct pp_live_pool *record = &pool->record;
    const struct pp_recent *recent = &pool->recent;
    bool has_pinned_since = record->newer.time > record->refusal_time;

    if (record->refusal_time &&
        (pool->seconds_since_refusal < REFUSED_SECONDS || !has_pinned_since))
        return PP_STATE_REFUSED;
    if (pp_snapshot_is_thrashing(pool))
        return PP_STATE_THRASHING;
    if (strncmp(record->why_not_caching, PP_LIVE_ONLY_COUNTS, sizeof PP_LIVE_ONLY_COUNTS) == 0)
        return PP_STATE_OK;
    if (!record->caching)
        return PP_STATE_UNCACHED;
    if (recent->misses >= FEWEST_EVENTS && recent->misses > recent->hits)
        return PP_STATE_MISSING;
    return PP_STATE_OK;
}

int pp_snapshot_parse(struct pp_span bytes, uint64_t now, struct pp_snapshot *snapshot)
{
    struct pp_live_header header;

    *snapshot = (struct pp_snapshot){0};
    if (bytes.length < sizeof header)
        return -EBADMSG;
    memcpy(&header, bytes.start, sizeof header);
    /* The header of a file that is just being made. */
    if (!header.magic[0])
        return 0;
    if (memcmp(header.magic, PP_LIVE_MAGIC, sizeof header.magic) != 0)
        return -EBADMSG;
    if (header.version != PP_LIVE_VERSION)
        return -EPROTONOSUPPORT;
    *snapshot = (struct pp_snapshot){.pid = header.pid, .is_incomplete = header.left_out != 0};
    pp_span_advance(&bytes, sizeof header);
    walk(bytes, snapshot, take_pool);
    walk(bytes, snapshot, take_thread);
    for (size_t i = 0; i < snapshot->pool_count; i++) {
        struct pp_pool_snapshot *pool = &snapshot->pools[i];
        pool->recent = recent_of(pool, now);
        pool->seconds_since_refusal = seconds_since(pool->record.refusal_time, now);
        pool->state = state_of(pool);
    }
    return 0;
}

void pp_snapshot_free(struct pp_snapshot *snapshot)
{
    free(snapshot->pools);
    *snapshot = (struct pp_snapshot){0};
}

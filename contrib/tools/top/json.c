/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sample for programs. Its keys are listed in pinpool-top(1), and may only be added to.
 *
 * jansson encodes all text from outside. The numbers are printed here: a crowded node has tens of
 * thousands, and building a tree of them would take a third of the whole run.
 */
#include "contrib/tools/common/output.h"
#include "contrib/tools/top/figures.h"
#include "contrib/tools/top/sample.h"
#include "opal/util/compiler.h"

#include <inttypes.h>
#include <stdlib.h>

/* An object or an array that is being printed. */
struct list {
    FILE *out;
    bool is_empty;
};

/* key is NULL in an array, whose items get a line each. */
static void start_item(struct list *list, const char *key)
{
    if (!list->is_empty)
        (void)fputs_unlocked(key ? ", " : ",", list->out);
    list->is_empty = false;
    (void)fputs_unlocked(key ? "\"" : "\n  ", list->out);
    if (key) {
        (void)fputs_unlocked(key, list->out);
        (void)fputs_unlocked("\": ", list->out);
    }
}

static void put_literal(struct list *list, const char *key, const char *literal)
{
    start_item(list, key);
    (void)fputs_unlocked(literal, list->out);
}

static struct list open_list(struct list *parent, const char *key, const char *bracket)
{
    put_literal(parent, key, bracket);
    return (struct list){parent->out, true};
}

static void close_list(const struct list *list, const char *bracket)
{
    (void)fputs_unlocked(bracket, list->out);
}

/* null for NULL. */
static void put_text(struct list *list, const char *key, const char *text)
{
    json_t *value = pp_json_text(text);
    char *encoded = pp_need(json_dumps(value, JSON_ENCODE_ANY));

    put_literal(list, key, encoded);
    free(encoded);
    json_decref(value);
}

static void put_amount(struct list *list, const char *key, uint64_t amount)
{
    put_literal(list, key, amount == UINT64_MAX ? "\"unlimited\"" : "");
    if (amount != UINT64_MAX)
        (void)fprintf(list->out, "%" PRIu64, PP_MIN(amount, (uint64_t)INT64_MAX));
}

static void put_real(struct list *list, const char *key, double number)
{
    start_item(list, key);
    (void)fprintf(list->out, "%.9g", number);
}

static void put_figures(struct list *object, const struct pp_pool_snapshot *pool,
                        const struct figure *figures)
{
    for (const struct figure *figure = figures; figure->name; figure++) {
        if (figure->kind == NANOSECONDS)
            put_real(object, figure->name, (double)figure_of(pool, figure) / 1e9);
        else
            put_amount(object, figure->name, figure_of(pool, figure));
    }
}

static void put_remedy(struct list *parent, const struct pp_pool_snapshot *pool)
{
    struct pp_remedy remedy = pp_snapshot_remedy(pool);
    struct list object = open_list(parent, "remedy", remedy.ceiling ? "{" : "null");

    if (!remedy.ceiling)
        return;
    put_text(&object, "ceiling", remedy.ceiling);
    put_text(&object, "unit", remedy.counts_bytes ? "bytes" : "objects");
    put_amount(&object, "present", remedy.present);
    put_amount(&object, "suggested", remedy.suggested);
    close_list(&object, "}");
}

static void put_refusal(struct list *parent, const struct pp_pool_snapshot *pool)
{
    struct list object =
        open_list(parent, "last_refusal", pool->record.refusal_time ? "{" : "null");

    if (!pool->record.refusal_time)
        return;
    put_text(&object, "text", pool->record.refusal);
    put_real(&object, "seconds_ago", pool->seconds_since_refusal);
    put_amount(&object, "bytes", pool->record.counters.refused_bytes);
    put_amount(&object, "device_errno", (uint32_t)pool->record.counters.refused_errno);
    close_list(&object, "}");
}

static void put_pool(struct list *pools, const struct pp_pool_snapshot *pool)
{
    const struct pp_live_pool *record = &pool->record;
    struct list object = open_list(pools, NULL, "  {");

    put_amount(&object, "number", record->head.pool);
    put_text(&object, "device", record->device);
    put_text(&object, "mpool", record->mpool);
    put_text(&object, "pin", *record->pin ? record->pin : NULL);
    put_literal(&object, "caching", record->caching ? "true" : "false");
    put_text(&object, "why_not_caching", *record->why_not_caching ? record->why_not_caching : NULL);
    put_text(&object, "state", pp_state_name(pool->state));
    put_figures(&object, pool, pool_figures);
    struct list reasons = open_list(&object, "misses_by_reason", "{");
    put_figures(&reasons, pool, miss_reasons);
    close_list(&reasons, "}");
    put_refusal(&object, pool);
    put_remedy(&object, pool);
    close_list(&object, "}");
}

static void put_counters(struct list *object, const struct process *process)
{
    put_amount(object, "hits", process->hits);
    put_amount(object, "misses", process->misses);
    put_amount(object, "evictions", process->evictions);
    if (process->hit_rate < 0)
        put_literal(object, "hit_rate", "null");
    else
        put_real(object, "hit_rate", process->hit_rate);
    put_real(object, "misses_per_second", process->misses_per_second);
    put_real(object, "evictions_per_second", process->evictions_per_second);
    struct list pools = open_list(object, "pools", "[");
    for (size_t i = 0; i < process->snapshot.pool_count; i++)
        put_pool(&pools, &process->snapshot.pools[i]);
    close_list(&pools, "]");
}

static void put_process(struct list *processes, const struct process *process)
{
    const char *has_pool = process->snapshot.pool_count ? "true" : "false";
    struct list object = open_list(processes, NULL, "{");

    put_amount(&object, "pid", (uint64_t)process->pid);
    put_amount(&object, "uid", process->uid);
    put_text(&object, "user", process->user);
    put_text(&object, "command", process->command);
    put_text(&object, "device", *process->devices ? process->devices : NULL);
    put_amount(&object, "pinned_bytes", process->pinned_bytes);
    put_amount(&object, "locked_bytes", process->locked_bytes);
    put_amount(&object, "limit_bytes", process->limit_bytes);
    put_text(&object, "state", pp_state_name(process->state));
    put_literal(&object, "uses_pinpool", process->counters_error ? "null" : has_pool);
    if (process->snapshot.pool_count)
        put_counters(&object, process);
    close_list(&object, "}");
}

static void put_ceiling(struct list *ceilings, const struct ceiling *ceiling)
{
    struct list object = open_list(ceilings, NULL, "{");

    put_text(&object, "ceiling", ceiling->key);
    put_text(&object, "of", *ceiling->subject ? ceiling->subject : NULL);
    put_text(&object, "unit", ceiling->counts_bytes ? "bytes" : "objects");
    put_amount(&object, "used", ceiling->used);
    put_amount(&object, "limit", ceiling->limit);
    close_list(&object, "}");
}

void print_json(FILE *out, const struct sample *sample)
{
    struct list document = {out, true};

    (void)fputs("{", out);
    put_amount(&document, "format", 1);
    put_text(&document, "hostname", sample->hostname);
    struct list array = open_list(&document, "ceilings", "[");
    for (size_t i = 0; i < sample->ceiling_count; i++)
        put_ceiling(&array, &sample->ceilings[i]);
    close_list(&array, "\n]");
    array = open_list(&document, "processes", "[");
    for (size_t i = 0; i < sample->process_count; i++)
        put_process(&array, &sample->processes[i]);
    close_list(&array, "\n]");
    array = open_list(&document, "not_seen", "[");
    for (size_t i = 0; i < sample->gap_count; i++)
        put_text(&array, NULL, sample->gaps[i]);
    close_list(&array, "\n]");
    close_list(&document, "}\n");
}

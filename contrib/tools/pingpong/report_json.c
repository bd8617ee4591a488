/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys are never renamed or taken away. A listener knows its own tally only, so the rest is null.
 */
#include "contrib/tools/pingpong/report.h"
#include "opal/util/text.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_VERSION 1
#define SIGNIFICANT_DIGITS 6

static json_t *text(const char *raw)
{
    char valid[FAILURE_MAX];

    if (!raw || !*raw)
        return json_null();
    pp_escape(valid, sizeof valid, raw);
    return json_string(valid);
}

static json_t *count(uint64_t value)
{
    return value > INT64_MAX ? json_string("unlimited") : json_integer((json_int_t)value);
}

static json_t *with_tally(json_t *object, const struct tally *tally)
{
    json_object_set_new(object, "verified_bytes", count(tally->verified_bytes));
    json_object_set_new(object, "wrong_bytes", count(tally->wrong_bytes));
    json_object_set_new(object, "hits", count(tally->hits));
    json_object_set_new(object, "misses", count(tally->misses));
    json_object_set_new(object, "evictions", count(tally->evictions));
    json_object_set_new(object, "invalidations", count(tally->invalidations));
    json_object_set_new(object, "split", count(tally->split));
    json_object_set_new(object, "bounced", count(tally->bounced));
    json_object_set_new(object, "reused_addresses", count(tally->reused_addresses));
    return object;
}

static json_t *monitors_json(const char *list)
{
    json_t *names = json_array();

    while (*list) {
        char name[FAILURE_MAX];
        size_t length = strcspn(list, ",");
        (void)snprintf(name, sizeof name, "%.*s", (int)length, list);
        json_array_append_new(names, text(name));
        list += length + (list[length] == ',');
    }
    return names;
}

static json_t *setup_json(const struct results *results)
{
    const struct setup *setup = &results->setup;
    json_t *object = json_object();

    json_object_set_new(object, "mpool", text(setup->mpool));
    json_object_set_new(object, "pin", text(setup->pin));
    json_object_set_new(object, "device", text(setup->device));
    json_object_set_new(object, "monitors", monitors_json(setup->monitors));
    json_object_set_new(object, "leave_pinned", json_boolean(setup->caching));
    json_object_set_new(object, "limit_bytes", count(setup->limit_bytes));
    json_object_set_new(object, "limit_registrations", count(setup->limit_registrations));
    json_object_set_new(object, "transport", text(setup->transport));
    json_object_set_new(object, "pairs", count(results->options->pairs));
    json_object_set_new(object, "buffers", count(results->options->buffers));
    json_object_set_new(object, "churn", json_boolean(results->options->churn));
    return object;
}

static json_t *result_json(const struct result *result)
{
    json_t *object = json_object();

    json_object_set_new(object, "iterations", count(result->rounds));
    json_object_set_new(object, "latency_us", json_real(result->latency_us));
    json_object_set_new(object, "bytes_per_second", json_real(result->bytes_per_second));
    json_object_set_new(object, "hit_rate", json_real(hit_rate(&result->tally)));
    return with_tally(object, &result->tally);
}

static json_t *row_json(const struct options *options, const struct row *row)
{
    json_t *object = json_object();

    json_object_set_new(object, "size", count(row->size));
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        json_object_set_new(object, mode_names[mode],
                            row->modes[mode].rounds ? result_json(&row->modes[mode]) : json_null());
    json_object_set_new(object, "gain",
                        compares_modes(options) ? json_real(gain(row)) : json_null());
    return object;
}

static void print_document(const struct results *results, const char *failed)
{
    json_t *document = json_object();
    json_t *rows = json_array();

    for (size_t i = 0; i < results->row_count; i++)
        json_array_append_new(rows, row_json(results->options, &results->rows[i]));
    json_object_set_new(document, "format", count(FORMAT_VERSION));
    json_object_set_new(document, "ok", json_boolean(!failed));
    json_object_set_new(document, "error", text(failed));
    json_object_set_new(document, "setup", results->has_setup ? setup_json(results) : json_null());
    json_object_set_new(document, "rows", rows);
    json_object_set_new(document, "late_peers", count(results->late_peers));
    json_object_set_new(document, "late_peers_with_full_cache",
                        count(results->late_peers_with_full_cache));
    json_object_set_new(document, "total", with_tally(json_object(), &results->total));
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    putchar('\n');
    json_decref(document);
}

const struct report json_report = {.end = print_document};

/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/sweep.h"

#include "contrib/tools/pingpong/crew.h"
#include "opal/util/compiler.h"

#include <stdio.h>

static void add_pair(struct result *result, const struct measurement *pair, uint64_t size,
                     uint64_t pairs)
{
    double one_way_ns = (double)PP_MAX(pair->nanoseconds, 1) / (double)(2 * pair->rounds);

    result->rounds += pair->rounds;
    result->latency_us += one_way_ns / 1e3 / (double)pairs;
    result->bytes_per_second += (double)size / one_way_ns * 1e9;
    tally_add(&result->tally, &pair->tally);
}

static int measure_row(struct crew *crew, struct row *row, struct tally *total)
{
    const struct options *options = crew->options;

    for (enum mode mode = options->first_mode; mode <= options->last_mode; mode++) {
        for (size_t i = 0; i < options->pairs; i++)
            crew_order(crew->initiators[i], (struct order){ORDER_MEASURE, mode, row->size});
        for (size_t i = 0; i < options->pairs; i++) {
            struct reply reply;
            int error = crew_await_reply(crew, crew->initiators[i], &reply);
            if (error)
                return error;
            add_pair(&row->modes[mode], &reply.measurement, row->size, options->pairs);
        }
        tally_add(total, &row->modes[mode].tally);
    }
    return 0;
}

static int measure_rows(struct crew *crew, struct results *results, const struct report *report)
{
    uint64_t last = crew->options->last_size;

    for (uint64_t size = crew->options->first_size;; size = PP_MIN(2 * size, last)) {
        struct row *row = &results->rows[results->row_count];
        row->size = size;
        int error = measure_row(crew, row, &results->total);
        if (error)
            return error;
        results->row_count++;
        if (report->row)
            report->row(results, row);
        if (ferror(stdout))
            return fail_to("write the results");
        if (size == last)
            return 0;
    }
}

static int await_connections(struct crew *crew, struct results *results)
{
    for (size_t i = 0; i < crew->options->pairs; i++) {
        struct reply reply;
        int error = crew_await_reply(crew, crew->initiators[i], &reply);
        if (error)
            return error;
        results->setup = reply.setup;
    }
    results->has_setup = true;
    return 0;
}

static int meet_late_peers(struct crew *crew, struct results *results)
{
    const struct options *options = crew->options;

    while (results->late_peers < options->late_peers) {
        struct reply reply;
        crew_order(crew->initiators[0],
                   (struct order){ORDER_CONTACT, options->first_mode, options->last_size});
        int error = crew_await_reply(crew, crew->initiators[0], &reply);
        if (error)
            return error;
        results->late_peers++;
        results->late_peers_with_full_cache += reply.cache_was_full;
        tally_add(&results->total, &reply.measurement.tally);
    }
    return 0;
}

int sweep(struct results *results, const struct report *report, int remote_fd)
{
    struct crew crew;
    int error = crew_start(&crew, results->options, remote_fd);

    if (!error)
        error = await_connections(&crew, results);
    if (!error && report->setup)
        report->setup(results);
    if (!error)
        error = measure_rows(&crew, results, report);
    if (!error)
        error = meet_late_peers(&crew, results);
    if (!error)
        error = crew_finish(&crew);
    crew_end(&crew);
    return error;
}

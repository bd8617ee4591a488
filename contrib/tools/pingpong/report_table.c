/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/report.h"
#include "opal/util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *explain_transport(const struct results *results)
{
    bool here = results->options->action == RUN_HERE;

    if (strcmp(results->setup.transport, "rdma") == 0)
        return "RDMA writes over a reliable connection";
    if (strcmp(results->setup.transport, "io_uring") == 0)
        return here ? "fixed reads and writes on a Unix socket" : "fixed reads and writes on TCP";
    return here ? "a plain Unix socket" : "plain TCP";
}

static void print_pool(const struct setup *setup)
{
    char raw[512];
    char line[sizeof raw];

    (void)snprintf(raw, sizeof raw, "mpool %s, pin %s%s%s, monitor %s, leave_pinned %s",
                   setup->mpool, setup->pin, *setup->device ? " on " : "", setup->device,
                   *setup->monitors ? setup->monitors : "none", setup->caching ? "on" : "off");
    pp_escape(line, sizeof line, raw);
    printf("Pool:      %s\n", line);
    printf("Budget:    %s for this side", PP_SIZE(setup->limit_bytes));
    if (setup->limit_registrations != UINT64_MAX)
        printf(", in at most %" PRIu64 " registrations", setup->limit_registrations);
    putchar('\n');
}

static void print_setup(const struct results *results)
{
    const struct options *options = results->options;

    print_pool(&results->setup);
    printf("Transport: %s\n", explain_transport(results));
    if (options->pairs > 1)
        printf("Pairs:     %" PRIu64 ", whose bandwidths are added up\n", options->pairs);
    printf("\n%9s %10s %9s %5s", "", "latency", mode_names[options->first_mode], "hit");
    if (compares_modes(options))
        printf(" %9s %6s %9s", "uncached", "", "copied");
    printf("\n%9s %10s %9s %5s", "size", "us", "MB/s", "rate");
    if (compares_modes(options))
        printf(" %9s %6s %9s", "MB/s", "gain", "MB/s");
    printf(" %9s\n", "evictions");
    (void)fflush(stdout);
}

static void print_bandwidth(const struct result *result)
{
    double megabytes = result->bytes_per_second / 1e6;

    printf(" %9.*f", megabytes < 10 ? 3 : 1, megabytes);
}

static void print_remarks(const struct row *row, const struct tally *shown)
{
    uint64_t wrong = 0;

    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        wrong += row->modes[mode].tally.wrong_bytes;
    if (shown->split)
        printf("  %" PRIu64 " split", shown->split);
    if (shown->bounced)
        printf("  %" PRIu64 " bounced", shown->bounced);
    if (wrong)
        printf("  %" PRIu64 " WRONG BYTES", wrong);
}

static void print_row(const struct results *results, const struct row *row)
{
    const struct result *shown = &row->modes[results->options->first_mode];

    printf("%9s %10.2f", PP_SIZE(row->size), shown->latency_us);
    print_bandwidth(shown);
    printf(" %4.0f%%", 100 * hit_rate(&shown->tally));
    if (compares_modes(results->options)) {
        print_bandwidth(&row->modes[MODE_UNCACHED]);
        printf(" %5.2fx", gain(row));
        print_bandwidth(&row->modes[MODE_COPIED]);
    }
    printf(" %9" PRIu64, shown->tally.evictions);
    print_remarks(row, &shown->tally);
    putchar('\n');
    (void)fflush(stdout);
}

static void print_notes(const struct results *results)
{
    const struct tally *total = &results->total;

    putchar('\n');
    if (compares_modes(results->options))
        puts(
            "The gain is that of caching over leave_pinned off, which registers for each message.");
    if (total->split || total->bounced)
        printf("Registration was refused in %" PRIu64 " transfers: %" PRIu64 " were split into "
               "pieces, %" PRIu64 " bounced (copied).\n",
               total->split + total->bounced, total->split, total->bounced);
    if (results->options->churn)
        printf("Churn: %" PRIu64 " buffers came back at their old address; %" PRIu64
               " registrations were invalidated.\n",
               total->reused_addresses, total->invalidations);
    if (results->late_peers)
        printf("Late peers: %" PRIu64 " connected, %" PRIu64 " of them with the cache full.\n",
               results->late_peers, results->late_peers_with_full_cache);
    if (results->late_peers_with_full_cache < results->late_peers)
        puts(
            "To fill the cache, it must be on and small: try --mca mpool_base_max_registered 64m.");
}

static void print_end(const struct results *results, const char *failed)
{
    if (results->row_count)
        print_notes(results);
    if (!failed)
        printf("Verified %s: every byte was right.\n", PP_SIZE(results->total.verified_bytes));
}

const struct report table_report = {print_setup, print_row, print_end};

/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool-top: who pins memory on this node, and how their caches fare. */
#include "contrib/tools/common/output.h"
#include "contrib/tools/top/page.h"
#include "contrib/tools/top/screen.h"

#include <getopt.h>
#include <stdlib.h>

enum { CARRY_ON = -1 };
enum output { SCREEN, ONCE, JSON, PROMETHEUS };

struct options {
    enum output output;
    pid_t pid; /* 0 if none is named */
};

static const char usage[] =
    "Usage: pinpool-top [--once | --json | --prometheus] [--pid PID]\n"
    "Shows every process on this node that pins memory, and the ceilings that they share.\n"
    "In a terminal it refreshes each second; q ends it, and the last line names the sort keys.\n"
    "\n"
    "  --once        print one sample as a table\n"
    "  --json        print one sample as JSON\n"
    "  --prometheus  print one sample for node_exporter's text files\n"
    "  --pid PID     explain that process alone\n"
    "  --help, --version";

static int take_option(int option, const char *typed, struct options *options)
{
    switch (option) {
    case ONCE:
    case JSON:
    case PROMETHEUS:
        if (options->output != SCREEN && options->output != (enum output)option)
            return pp_complain("give only one of --once, --json and --prometheus");
        options->output = (enum output)option;
        return CARRY_ON;
    case 'p':
        if ((options->pid = pp_pid_from(pp_span_of(optarg))) <= 0)
            return pp_complain("--pid needs a process id, not \"%s\"", optarg);
        return CARRY_ON;
    default:
        return pp_answer_option(option, typed, "pinpool-top", usage);
    }
}

static int parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"once", no_argument, NULL, ONCE},
        {"json", no_argument, NULL, JSON},
        {"prometheus", no_argument, NULL, PROMETHEUS},
        {"pid", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    int status = CARRY_ON;

    while (status == CARRY_ON && optind < argc) {
        const char *typed = argv[optind];
        int option = getopt_long(argc, argv, "+:h", known, NULL);
        if (option == -1)
            return pp_complain("unexpected argument \"%s\"; a process is named with --pid", typed);
        status = take_option(option, typed, options);
    }
    return status;
}

static void print_page(struct sample *sample, bool of_one_process)
{
    struct page page = {.width = USUAL_WIDTH};

    if (of_one_process)
        page_of_process(&page, sample);
    else
        page_of_table(&page, sample, orders[0][0], SIZE_MAX);
    for (size_t i = 0; i < page.count; i++)
        (void)puts(page.lines[i].text);
    page_free(&page);
}

static int run(const struct options *options)
{
    struct sample sample;
    int status = EXIT_SUCCESS;

    sample_take(options->pid, &sample);
    if (options->pid && !sample.process_count)
        status = pp_complain("there is no process %d, or it is hidden", (int)options->pid);
    else if (options->output == JSON)
        print_json(stdout, &sample);
    else if (options->output == PROMETHEUS)
        print_prometheus(stdout, &sample);
    else if (options->output == ONCE || !run_screen(options->pid))
        print_page(&sample, options->pid != 0);
    sample_free(&sample);
    return status;
}

int main(int argc, char **argv)
{
    struct options options = {0};
    int status = parse_options(argc, argv, &options);

    return pp_output_finish(status == CARRY_ON ? run(&options) : status);
}

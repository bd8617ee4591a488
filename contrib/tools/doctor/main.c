/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool-doctor: why a process cannot register memory. */
#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/output.h"
#include "contrib/tools/common/procfs.h"
#include "contrib/tools/doctor/diagnose.h"
#include "contrib/tools/doctor/processes.h"
#include "contrib/tools/doctor/record.h"
#include "opal/util/pages.h"
#include "opal/util/parse/value.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { CARRY_ON = -1 };

struct options {
    pid_t pid;     /* 0 if none is named */
    uint64_t need; /* likewise */
    const char *root;
    const char *save;
    bool json;
};

static const char usage[] =
    "Usage: pinpool-doctor [--pid PID] [--need SIZE] [--root DIR] [--save DIR] [--json]\n"
    "Says how much memory a process can register for RDMA, what limits it, and how to fix that.\n"
    "\n"
    "  --pid PID    examine that process, instead of what the calling shell would start\n"
    "  --need SIZE  say whether that much more can be registered, as in --need 40G\n"
    "  --root DIR   read a recorded machine, instead of this one\n"
    "  --save DIR   record what the diagnosis used, for a bug report\n"
    "  --json       print JSON\n"
    "  --help, --version\n"
    "\n"
    "Exit status: 0 for no problem, 1 for a problem, 2 if it could not examine.";

static int take_option(int option, const char *typed, struct options *options)
{
    switch (option) {
    case 'p':
        if ((options->pid = pp_pid_from(pp_span_of(optarg))) <= 0)
            return pp_complain("--pid needs a process id, not \"%s\"", optarg);
        return CARRY_ON;
    case 'n':
        if (pp_parse_size(optarg, &options->need) || !options->need || options->need == UINT64_MAX)
            return pp_complain("--need needs a size such as 700M or 1.5G, not \"%s\"", optarg);
        return CARRY_ON;
    case 'r':
        options->root = optarg;
        return CARRY_ON;
    case 's':
        options->save = optarg;
        return CARRY_ON;
    case 'j':
        options->json = true;
        return CARRY_ON;
    default:
        return pp_answer_option(option, typed, "pinpool-doctor", usage);
    }
}

static int parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},  {"need", required_argument, NULL, 'n'},
        {"root", required_argument, NULL, 'r'}, {"save", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},       {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},    {0},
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

/* The report also holds what a recording cannot replay: the trials, and what was unreadable. */
static void record_report(struct exam *exam)
{
    json_t *report = report_as_json(exam);

    /* People attach recordings to public reports. */
    (void)json_object_set_new(report, "hostname", json_null());
    char *text = pp_need(json_dumps(report, JSON_INDENT(2)));

    record_file(exam->recorder, RECORD_EXTRAS "/report.json", pp_span_of(text), NULL);
    free(text);
    json_decref(report);
}

/* Without --pid, the tool examines itself: it has just what any program started here would have. */
static int examine(struct exam *exam, const struct options *options)
{
    pid_t pid = options->pid ? options->pid : default_pid(exam);
    const char *machine = options->root ? options->root : "";

    exam->need = (options->need + pp_page_size - 1) / pp_page_size * pp_page_size;
    exam->is_of_caller = !options->pid && !options->root;
    if (pid < 0)
        return pp_complain(
            options->root
                ? "%s/proc has no self, and not just one chain of processes; name one with --pid"
                : "%s/proc is not mounted",
            machine);
    if (!diagnose(exam, pid))
        return pp_complain("there is no process %d in %s/proc, or it is hidden", (int)pid, machine);
    if (options->json)
        pp_json_print(report_as_json(exam));
    else
        print_report(exam);
    if (exam->recorder)
        record_report(exam);
    return outcome_of(exam);
}

static int run(const struct options *options)
{
    struct pp_root root = pp_root_of_recording(-1); /* this machine, unless --root is given */
    struct recorder recorder;

    if (options->root && (root.fd = open(options->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return pp_complain("cannot read the machine in %s: %s", options->root, strerror(errno));
    int error = options->save ? record_open(&recorder, options->save) : 0;
    if (error)
        return pp_complain("cannot save in %s: %s", options->save, strerror(-error));
    struct exam *exam = exam_open(&root, options->save ? &recorder : NULL);
    int status = examine(exam, options);
    if (options->save && (error = record_close(&recorder, exam->chain[0].process.pid)))
        status = pp_complain("cannot save in %s: %s", options->save, strerror(-error));
    exam_close(exam);
    return status;
}

int main(int argc, char **argv)
{
    struct options options = {0};
    int status = parse_options(argc, argv, &options);

    return pp_output_finish(status == CARRY_ON ? run(&options) : status);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool-run: prepares the environment, and then becomes the program. */
#include "contrib/tools/run/go.h"
#include "contrib/tools/run/handover.h"
#include "contrib/tools/run/program.h"
#include "opal/util/text.h"

#include <errno.h>
#include <getopt.h>
#include <pinpool.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The last two are the shell's. */
enum { EXIT_TROUBLE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char usage[] =
    "Usage: pinpool-run [--mca NAME VALUE]... [--cache auto|none|local|all] [--report]\n"
    "                   [--] PROGRAM [ARGUMENT...]\n"
    "       pinpool-run [OPTION]... --print-env\n"
    "Runs an unchanged verbs program with pinpool's budget, diagnosis and cache.\n"
    "\n"
    "  --mca NAME VALUE  set a parameter; pinpool-info --all lists them\n"
    "  --cache auto      keep what the capped cache of UCX or libfabric evicts (the default)\n"
    "  --cache none      keep no region after ibv_dereg_mr\n"
    "  --cache local     keep those that have no remote right\n"
    "  --cache all       keep all; a peer's keys then outlive ibv_dereg_mr\n"
    "  --report          at the end, say what was registered and what a cache would gain\n"
    "  --print-env       print shell lines that do the same for every later program\n"
    "  --help, --version\n";

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct options {
    const char **params;
    size_t param_count;
    bool report, print_env;
};

static void say(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
static void say(const char *format, va_list arguments)
{
    char raw[1024], line[sizeof raw];

    (void)vsnprintf(raw, sizeof raw, format, arguments);
    pp_escape(line, sizeof line, raw);
    (void)fprintf(stderr, "pinpool-run: %s\n", line);
}

__attribute__((format(printf, 1, 2))) static void warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 2, 3))) static _Noreturn void quit(int status, const char *format,
                                                                 ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(status);
}

static _Noreturn void print_and_exit(const char *first, const char *second, const char *third)
{
    if (printf("%s%s%s", first, second, third) < 0 || fflush(stdout) != 0)
        quit(EXIT_TROUBLE, "cannot write: %s", strerror(errno));
    exit(EXIT_SUCCESS);
}

static const char *check_cache(const char *word)
{
    for (enum pp_run_cache cache = 0; cache <= PP_RUN_AUTO; cache++) {
        if (strcmp(word, pp_run_cache_name(cache)) == 0)
            return word;
    }
    quit(EXIT_TROUBLE, "--cache takes auto, none, local or all, not \"%s\"", word);
}

static void add_param(struct options *options, const char *name, const char *value)
{
    char *setting;

    if (!name || !value || !*name || strchr(name, '='))
        quit(EXIT_TROUBLE, "--mca needs a name and a value, as two words");
    if (name[strspn(name, NAME_CHARACTERS)])
        quit(EXIT_TROUBLE, "--mca: a name has only letters, digits and _, unlike \"%s\"", name);
    if (asprintf(&setting, "%s=%s", name, value) < 0)
        quit(EXIT_TROUBLE, "out of memory");
    options->params[options->param_count++] = setting;
}

/* Returns the program and its arguments. */
static char **parse(struct options *options, int argc, char **argv)
{
    static const struct option known[] = {{"mca", required_argument, NULL, 'm'},
                                          {"cache", required_argument, NULL, 'c'},
                                          {"report", no_argument, NULL, 'r'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"print-env", no_argument, NULL, 'p'},
                                          {0}};

    for (int word = optind, code; (code = getopt_long(argc, argv, "+:h", known, NULL)) != -1;
         word = optind) {
        if (code == 'm')
            add_param(options, optarg, argv[optind++]);
        else if (code == 'c')
            add_param(options, PP_RUN_CACHE_PARAM, check_cache(optarg));
        else if (code == 'p')
            options->print_env = true;
        else if (code == 'r')
            options->report = true;
        else if (code == 'h')
            print_and_exit(usage, "", "");
        else if (code == 'v')
            print_and_exit("pinpool-run ", pinpool_version(), "\n");
        else if (code != ':')
            quit(EXIT_TROUBLE, "unknown option %s (see --help)", argv[word]);
        else if (optopt == 'm')
            add_param(options, NULL, NULL);
        else
            quit(EXIT_TROUBLE, "--cache needs auto, none, local or all");
    }
    if (options->print_env && optind < argc)
        quit(EXIT_TROUBLE, "--print-env runs no program, but %s was named", argv[optind]);
    if (!options->print_env && optind >= argc)
        quit(EXIT_TROUBLE, "no program to run (see --help)");
    return argv + optind;
}

static void prepare_report(const char *program, char *setting, size_t size)
{
    char file[64] = "";

    if (program && pp_run_is_go(program) && pp_run_fork_reporter(program, file, sizeof file) != 0)
        quit(EXIT_TROUBLE, "cannot start a process for the report: %s", strerror(errno));
    (void)snprintf(setting, size, "%ld%s%s", program ? (long)getpid() : 0, *file ? " " : "", file);
}

int main(int argc, char **argv)
{
    static struct options options;
    char report[96];

    options.params = calloc((size_t)argc + 1, sizeof *options.params);
    if (!options.params)
        quit(EXIT_TROUBLE, "out of memory");
    char **command = parse(&options, argc, argv);
    if (options.report)
        prepare_report(*command, report, sizeof report);
    if (pp_run_hand_over(&(struct pp_run_handover){options.params, options.report ? report : NULL,
                                                   options.print_env}) != 0)
        quit(EXIT_TROUBLE, "%s", pinpool_last_error());
    if (!*command)
        print_and_exit("", "", "");
    /* The program still runs: the caps apply to it, and its children may be within reach. */
    const char *obstacle = pp_run_obstacle(*command);
    if (obstacle)
        warn("%s %s; its verbs calls are not reached", *command, obstacle);
    execvp(*command, command);
    quit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s", *command,
         strerror(errno));
}

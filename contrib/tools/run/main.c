/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool-run: prepares the environment, and then becomes the program. */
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
    "Usage: pinpool-run [--mca NAME VALUE]... [--cache none|local|all] [--report]\n"
    "                   [--] PROGRAM [ARGUMENT...]\n"
    "Runs an unchanged verbs program with pinpool's budget, diagnosis and cache.\n"
    "\n"
    "  --mca NAME VALUE  set a parameter; pinpool-info --all lists them\n"
    "  --cache none      keep no region after ibv_dereg_mr\n"
    "  --cache local     keep those that have no remote right (the default)\n"
    "  --cache all       keep all; a peer's keys then outlive ibv_dereg_mr\n"
    "  --report          at the end, say what was registered and what a cache would gain\n"
    "  --help, --version\n";

struct options {
    const char **params;
    size_t param_count;
    enum pp_run_cache cache;
    bool report;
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

static enum pp_run_cache parse_cache(const char *word)
{
    for (enum pp_run_cache cache = 0; cache < PP_RUN_CACHES; cache++) {
        if (strcmp(word, pp_run_cache_name(cache)) == 0)
            return cache;
    }
    quit(EXIT_TROUBLE, "--cache takes none, local or all, not \"%s\"", word);
}

static void add_param(struct options *options, const char *name, const char *value)
{
    char *setting;

    if (!name || !value || !*name || strchr(name, '='))
        quit(EXIT_TROUBLE, "--mca needs a name and a value, as two words");
    if (asprintf(&setting, "%s=%s", name, value) < 0)
        quit(EXIT_TROUBLE, "out of memory");
    options->params[options->param_count++] = setting;
}

/* Returns the program and its arguments. */
static char **parse(struct options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"mca", required_argument, NULL, 'm'}, {"cache", required_argument, NULL, 'c'},
        {"report", no_argument, NULL, 'r'},    {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},   {0}};

    for (int word = optind, code; (code = getopt_long(argc, argv, "+:h", known, NULL)) != -1;
         word = optind) {
        if (code == 'm')
            add_param(options, optarg, argv[optind++]);
        else if (code == 'c')
            options->cache = parse_cache(optarg);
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
            quit(EXIT_TROUBLE, "--cache needs none, local or all");
    }
    if (optind >= argc)
        quit(EXIT_TROUBLE, "no program to run (see --help)");
    return argv + optind;
}

/* The program still runs: the caps apply to it, and its children may be within reach. */
static void warn_of_what_is_lost(const char *program, bool capped)
{
    const char *obstacle = pp_run_obstacle(program);

    if (obstacle)
        warn("%s %s; its verbs calls are not reached", program, obstacle);
    if (capped && pp_run_starts_ranks(program))
        warn("each rank will inherit caps that were chosen for one process; put pinpool-run after "
             "%s, just before the program",
             program);
}

int main(int argc, char **argv)
{
    static struct options options = {.cache = PP_RUN_LOCAL};
    bool capped;

    options.params = calloc((size_t)argc + 1, sizeof *options.params);
    if (!options.params)
        quit(EXIT_TROUBLE, "out of memory");
    char **command = parse(&options, argc, argv);
    if (pp_run_hand_over_limits(options.params, &capped) != 0 ||
        pp_run_hand_over_preload(options.cache, options.report) != 0)
        quit(EXIT_TROUBLE, "%s", pinpool_last_error());
    warn_of_what_is_lost(*command, capped);
    execvp(*command, command);
    quit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s", *command,
         strerror(errno));
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/openmpi/pingpong/pingpong.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NAME "mpi-pingpong"
#define EXIT_USAGE 2
#define LARGEST_NUMBER (1UL << 30)

_Noreturn void give_up(const char *why)
{
    fprintf(stderr, NAME ": %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static _Noreturn void usage(FILE *out, int status)
{
    fputs("usage: mpirun -n 2 " NAME " [--size BYTES] [--buffers N] [--iterations N]\n"
          "                                [--threads N] PATTERN...\n\n"
          "Pairs each rank of the first half with one of the second, and checks what they\n"
          "exchange. Each rank prints a line for each pattern, with pinpool's counters.\n"
          "Defaults: 262144 bytes, 4 buffers, 20 iterations, 4 threads. Patterns:\n",
          out);
    for (const struct pattern *pattern = patterns; pattern->name; pattern++)
        fprintf(out, "  %-9s %s\n", pattern->name, pattern->help);
    exit(status);
}

static size_t number_for(const char *option, size_t unit)
{
    char *end;
    unsigned long number = strtoul(optarg, &end, 10);

    if (*end || number == 0 || number > LARGEST_NUMBER || number % unit) {
        fprintf(stderr, NAME ": --%s takes a multiple of %zu, from %zu to %lu\n", option, unit,
                unit, LARGEST_NUMBER);
        exit(EXIT_USAGE);
    }
    return number;
}

static void read_options(int argc, char **argv, struct job *job)
{
    static const struct option options[] = {
        {"size", required_argument, NULL, 's'},
        {"buffers", required_argument, NULL, 'b'},
        {"iterations", required_argument, NULL, 'i'},
        {"threads", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 's')
            job->size = number_for("size", sizeof(uint64_t));
        else if (option == 'b')
            job->buffers = number_for("buffers", 1);
        else if (option == 'i')
            job->iterations = number_for("iterations", 1);
        else if (option == 't')
            job->threads = number_for("threads", 1);
        else if (option == 'h')
            usage(stdout, EXIT_SUCCESS);
        else
            usage(stderr, EXIT_USAGE);
    }
}

static const struct pattern *pattern_named(const char *name)
{
    for (const struct pattern *pattern = patterns; pattern->name; pattern++)
        if (strcmp(pattern->name, name) == 0)
            return pattern;
    usage(stderr, EXIT_USAGE);
}

/* Only the pattern that needs it gets MPI_THREAD_MULTIPLE, as Open MPI then takes other paths. */
static int thread_level_for(char **names)
{
    int level = MPI_THREAD_SINGLE;

    for (; *names; names++)
        if (strcmp(pattern_named(*names)->name, "threads") == 0)
            level = MPI_THREAD_MULTIPLE;
    return level;
}

/* Written at once, so that the lines of different ranks do not mix. */
static void report(const char *pattern, struct outcome outcome)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    int rank, length;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Get_processor_name(host, &length);
    printf("%s rank=%d host=%s wrong=%" PRIu64, pattern, rank, host, outcome.wrong_words);
    if (outcome.round_trip_seconds > 0)
        printf(" round_trip_ns=%.0f", outcome.round_trip_seconds * 1e9);
    counters_print(stdout);
    putchar('\n');
    fflush(stdout);
}

static void pair_up(struct job *job)
{
    int rank, size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size % 2)
        give_up("the number of ranks must be even");
    MPI_Comm_split(MPI_COMM_WORLD, rank % (size / 2), rank, &job->pair);
    MPI_Comm_rank(job->pair, &job->side);
}

int main(int argc, char **argv)
{
    struct job job = {.size = 262144, .buffers = 4, .iterations = 20, .threads = 4};
    int provided, status = EXIT_SUCCESS;

    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    read_options(argc, argv, &job);
    char **names = argv + optind;
    if (!*names)
        usage(stderr, EXIT_USAGE);

    int level = thread_level_for(names);
    MPI_Init_thread(NULL, NULL, level, &provided);
    if (provided < level)
        give_up("this MPI lacks MPI_THREAD_MULTIPLE");
    pair_up(&job);
    counters_open();
    for (; *names; names++) {
        struct outcome outcome = pattern_named(*names)->run(&job);

        report(*names, outcome);
        if (outcome.wrong_words)
            status = EXIT_FAILURE;
    }
    counters_close();
    MPI_Comm_free(&job.pair);
    MPI_Finalize();
    return status;
}

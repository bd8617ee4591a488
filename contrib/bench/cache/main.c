/* SPDX-License-Identifier: BSD-3-Clause */
/* PROGRAM WORKLOAD COUNT: prints the contender's name once set up, then a sample for each line of
   input. That lets the driver take samples of several contenders back to back. */
#include "contrib/bench/cache/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *workload_argument;

void die(const char *what)
{
    (void)fprintf(stderr, "%s failed: %s\n", contender_name(), what);
    _Exit(1);
}

void open_cache(struct cache_options options)
{
    device_open(&options);
    contender_open(&options);
}

double time_loop(loop_fn *loop, const void *subject)
{
    static size_t rounds = 1;

    /* The other contenders have run in between, so the processor's caches are theirs. */
    loop(subject, rounds);
    for (;; rounds *= 2) {
        double start = now_ns();
        loop(subject, rounds);
        double elapsed = now_ns() - start;
        if (elapsed >= SAMPLE_NS / 2)
            return elapsed / (double)rounds;
    }
}

static const struct workload *find_workload(const char *name)
{
    const struct workload *const tables[] = {lookup_workloads, mapping_workloads, policy_workloads,
                                             replay_workloads, thread_workloads};

    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        for (const struct workload *workload = tables[i]; workload->name; workload++) {
            if (strcmp(workload->name, name) == 0)
                return workload;
        }
    }
    die("there is no such workload");
}

int main(int argc, char **argv)
{
    char line[16];

    if (argc != 3)
        die("usage: PROGRAM WORKLOAD COUNT");
    const struct workload *workload = find_workload(argv[1]);
    workload_argument = argv[2];
    workload->set_up(strtoul(argv[2], NULL, 10));
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    puts(contender_name());
    while (fgets(line, sizeof line, stdin))
        printf("%f\n", workload->sample());
    contender_close();
    return 0;
}

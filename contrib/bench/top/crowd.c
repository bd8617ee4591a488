/* SPDX-License-Identifier: BSD-3-Clause */
/* crowd TOP [PROCESSES]: how long pinpool-top takes over that many processes [1000], each of which
   has a pool and a pinned page. The peer is ps, which reads each process's status too. */
#include "contrib/bench/measure.h"

#include <fcntl.h>
#include <pinpool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define RUNS 9

/* Answers on one pipe, and lasts until the other is closed. */
static void be_member(int answers, int lifeline)
{
    static const char *const params[] = {"pin=mlock", "mpi_leave_pinned=true", "mpool=rdma", NULL};
    static char memory[1];
    pinpool_t *pool;
    pinpool_reg_t *reg;
    char failed = (char)(pinpool_open(NULL, params, &pool) ||
                         pinpool_register(pool, memory, sizeof memory, 0, &reg));

    if (failed)
        (void)fprintf(stderr, "%s\n", pinpool_last_error());
    _exit(write(answers, &failed, 1) != 1 || read(lifeline, &failed, 1) != 0);
}

static int start_members(long count, const int lifeline[2])
{
    int answers[2];
    char failed = (char)(pipe(answers) != 0);

    for (long i = 0; i < count && !failed; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            close(lifeline[1]);
            be_member(answers[1], lifeline[0]);
        }
        if (pid < 0 || read(answers[0], &failed, 1) != 1)
            return -1;
    }
    return -failed;
}

static double in_ms(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static int measure(const char *name, const char *program, const char *option)
{
    double elapsed[RUNS], processor[RUNS];
    struct rusage usage;
    int status;

    for (int run = 0; run < RUNS; run++) {
        double start = now_ns();
        pid_t pid = fork();
        if (pid == 0) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            _exit(execlp(program, program, option, NULL));
        }
        if (pid < 0 || wait4(pid, &status, 0, &usage) != pid || status != 0)
            return printf("| `%s %s` | failed | | |\n", name, option);
        elapsed[run] = (now_ns() - start) / 1e6;
        processor[run] = in_ms(usage.ru_utime) + in_ms(usage.ru_stime);
    }
    double middle = median(elapsed, RUNS); /* which sorts them */
    (void)printf("| `%s %s` | %.0f | %.0f | %.0f |\n", name, option, middle, elapsed[0],
                 median(processor, RUNS));
    return 0;
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1000;
    int lifeline[2];

    if (argc < 2 || pipe(lifeline) != 0 || start_members(count, lifeline) != 0) {
        (void)fprintf(stderr, "usage: crowd TOP [PROCESSES], with room for that many\n");
        return 2;
    }
    (void)printf(
        "| %ld processes | Median, ms | Fastest, ms | Processor, ms |\n|---|---|---|---|\n", count);
    int failed = measure("pinpool-top", argv[1], "--once") |
                 measure("pinpool-top", argv[1], "--json") |
                 measure("pinpool-top", argv[1], "--prometheus");
    (void)measure("ps", "ps", "aux");
    close(lifeline[1]);
    while (wait(NULL) > 0)
        ;
    return failed != 0;
}

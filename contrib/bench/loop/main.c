/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * bench-loop [SECONDS]: how long the library's calls hold up an event loop, with the blocking calls
 * and with a channel and deferred unpins. Each of the six runs takes SECONDS, by default 7.
 *
 *   slow device    a stand-in that sleeps 10 ms in each call
 *   stopped peer   the same, and one request needs room that a stopped process has cached
 *   large region   real pins, and 1 GiB is registered and released over and over. This needs root,
 *                  or "ulimit -l unlimited"
 *
 * The goal is that no kind of call takes more than a hundredth of the slow device's 10 ms at the
 * 99.9th percentile. The times include any for which the kernel ran another thread in its place.
 */
#include "contrib/bench/loop/bench.h"

#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DEVICE_NS (10 * NS_PER_MS)
#define GOAL_NS (DEVICE_NS / 100)
/* Of the node's 256 MiB, an eighth is the reserve. */
#define PEER_MIB 170
#define MORE_THAN_THE_PEER_LEAVES (80 * MIB)

struct scene {
    const char *name;
    bool has_real_pins;
    bool has_stopped_peer;
    struct load load;
};

static atomic_bool device_is_slow;
static char device_name[32];

static int slow_deregister(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base, (void)length, (void)handle;
    if (device_is_slow)
        nanosleep(&(struct timespec){.tv_nsec = DEVICE_NS}, NULL);
    return 0;
}

static int slow_register(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    (void)flags;
    return slow_deregister(context, base, length, handle);
}

static pinpool_t *open_pool(const struct scene *scene, bool defers)
{
    const struct pinpool_device slow = {.struct_size = sizeof slow,
                                        .name = device_name,
                                        .register_mem = slow_register,
                                        .deregister_mem = slow_deregister};
    const char *params[] = {defers ? "mpool_base_defer_unpin=true" : "mpool_base_defer_unpin=false",
                            "mpool_base_trusted_peers=true",
                            scene->has_stopped_peer ? "mpool=grdma" : NULL,
                            "mpool_base_max_registered=256m",
                            "mpool_base_local_size=2",
                            NULL};
    pinpool_t *pool;

    check(pinpool_open(scene->has_real_pins ? NULL : &slow, params, &pool));
    return pool;
}

static _Noreturn void be_the_peer(const struct scene *scene)
{
    char *bytes =
        mmap(NULL, PEER_MIB * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pinpool_t *pool = open_pool(scene, false);
    pinpool_reg_t *reg;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 0; i < PEER_MIB; i++) {
        check(pinpool_register(pool, bytes + i * MIB, MIB, 0, &reg));
        check(pinpool_deregister(reg));
    }
    (void)raise(SIGSTOP);
    _exit(pinpool_close(pool) != 0);
}

static pid_t start_stopped_peer(const struct scene *scene)
{
    int status = 0;

    pid_t peer = fork();
    if (peer == 0)
        be_the_peer(scene);
    if (peer < 0 || waitpid(peer, &status, WUNTRACED) != peer || !WIFSTOPPED(status))
        errx(EXIT_FAILURE, "cannot start the peer");
    return peer;
}

/* Returns the worst 99.9th percentile. */
static uint64_t run(const struct scene *scene, bool through_a_channel, struct outcome *outcome)
{
    pid_t peer = scene->has_stopped_peer ? start_stopped_peer(scene) : 0;
    pinpool_t *pool = open_pool(scene, through_a_channel);

    server_start(pool);
    device_is_slow = true;
    *outcome = server_run(pool, &scene->load, through_a_channel);
    device_is_slow = false;
    check(pinpool_close(pool));
    server_stop();
    if (peer && kill(peer, SIGCONT) == 0)
        waitpid(peer, NULL, 0);
    return timings_print(scene->name, through_a_channel ? "channel" : "blocking");
}

static bool fits_the_limit(const struct scene *scene)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};
    pinpool_t *pool = open_pool(scene, false);

    check(pinpool_get_stats(pool, &stats));
    check(pinpool_close(pool));
    return !scene->has_real_pins || stats.limit_bytes >= 2 * scene->load.large_bytes;
}

static void compare(const struct scene *scene, FILE *summary)
{
    struct outcome blocking;
    struct outcome channel;

    if (!fits_the_limit(scene)) {
        (void)fprintf(summary, "- %s: not run, since this process may not pin 2 GiB.\n",
                      scene->name);
        return;
    }
    uint64_t blocking_ns = run(scene, false, &blocking);
    uint64_t channel_ns = run(scene, true, &channel);

    (void)fprintf(
        summary,
        "- %s: the worst 99.9th percentile is %.1f us, and %.0f us when blocking; the goal of "
        "%" PRIu64 " us is %s. Refused requests: %" PRIu64 " (%" PRIu64 " when blocking).",
        scene->name, (double)channel_ns / 1e3, (double)blocking_ns / 1e3, GOAL_NS / 1000,
        channel_ns <= GOAL_NS ? "met" : "MISSED", channel.refused, blocking.refused);
    if (scene->load.large_uses)
        (void)fprintf(summary, " The large request took up to %" PRIu64 " ms (%" PRIu64 ").",
                      channel.longest_large_ns / NS_PER_MS, blocking.longest_large_ns / NS_PER_MS);
    (void)fputc('\n', summary);
}

static void ignore_log(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level, (void)message;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long seconds = argc == 2 ? strtol(argv[1], &end, 10) : 7;
    char *summary_text;
    size_t summary_size;

    if (argc > 2 || seconds < 1 || seconds > 3600 || (end && *end))
        errx(2, "usage: bench-loop [SECONDS], with 1 to 3600 seconds");
    FILE *summary = open_memstream(&summary_text, &summary_size);
    if (!summary)
        err(EXIT_FAILURE, "cannot keep the summary");
    const struct scene scenes[] = {
        {"slow device", false, false, {seconds, 0, 0}},
        {"stopped peer", false, true, {seconds, MORE_THAN_THE_PEER_LEAVES, 1}},
        {"large region", true, false, {seconds, 1024 * MIB, UINT_MAX}},
    };

    (void)snprintf(device_name, sizeof device_name, "bench-loop-%d", getpid());
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    pinpool_set_log_handler(ignore_log, NULL);
    puts("| Scene        | Way      | Call           |   Calls | Median us | 99.9% us | Longest us "
         "|\n"
         "|---|---|---|--:|--:|--:|--:|");
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        compare(&scenes[i], summary);
    (void)fclose(summary);
    printf("\n%s", summary_text);
    free(summary_text);
    return EXIT_SUCCESS;
}

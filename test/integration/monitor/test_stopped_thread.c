/* SPDX-License-Identifier: BSD-3-Clause */
/* As a garbage collector does: stop another thread with a signal, wherever it is, and change
   mappings before resuming it. Here that thread is nearly always inside the library. */
#include "test/integration/monitor/fixture.h"
#include "test/support/fake_device.h"

#include <semaphore.h>
#include <signal.h>

#define MORE_THAN_THE_BACKLOG_HOLDS 5000

static sem_t answered;
static sem_t may_resume;
static pinpool_t *victims_pool;

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void stay_stopped(int signal_number)
{
    int saved_errno = errno;

    (void)signal_number;
    sem_post(&answered);
    await(&may_resume);
    errno = saved_errno;
}

static _Atomic unsigned victims_steps;

/* A miss in a new mapping, an unmap, and many calls that do little but take the locks. */
static bool use_the_library(void)
{
    char *buffer = mmap(NULL, PAGE, READ_WRITE, ANONYMOUS, -1, 0);
    pinpool_reg_t *reg;
    bool right =
        pinpool_register(victims_pool, buffer, 1, 0, &reg) == 0 && pinpool_deregister(reg) == 0;

    for (int i = 0; i < 100; i++) {
        pinpool_notify_release(buffer, 1);
        stats_of(victims_pool);
    }
    victims_steps++;
    return munmap(buffer, PAGE) == 0 && right;
}

static bool change_mappings(char *buffer, unsigned turn)
{
    bool done = ROUTED(mremap, buffer, LENGTH, LENGTH, 0) != -1;

    if (turn % 3 == 0)
        return done && ROUTED(madvise, buffer, LENGTH, MADV_DONTNEED) == 0;
    if (turn % 3 == 1)
        return done && ROUTED(mmap, buffer, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1) != -1;
    return done && ROUTED(munmap, buffer, LENGTH) == 0 && map_again(buffer, LENGTH);
}

/* The buffer is changed last, so that its report may be one that overflows the backlog. */
static void stop_the_world(int stops, int unrelated_releases)
{
    char *buffer = map_private(LENGTH);
    char *unrelated = fresh_place();
    struct fake_device fake;
    struct crew crew;

    fake_device_init(&fake, "stopped");
    assert_ok(pinpool_open(&fake.device, params_with("mpool=rdma"), &victims_pool));
    crew_start(&crew, 1, use_the_library);
    alarm(200);
    for (int turn = 0; turn < stops; turn++) {
        route = turn / 3 % VIA_INLINE;
        crew.failures += oracle_try(oracle, buffer, LENGTH, 0) != ORACLE_FRESH;
        for (unsigned seen = victims_steps; victims_steps == seen;)
            usleep(50);
        pthread_kill(crew.threads[0], SIGUSR1);
        await(&answered);
        for (int i = 0; i < unrelated_releases; i++)
            munmap(unrelated, PAGE);
        crew.failures += !change_mappings(buffer, turn);
        sem_post(&may_resume);
    }
    crew.failures += oracle_try(oracle, buffer, LENGTH, 0) != ORACLE_FRESH;
    crew_stop(&crew);
    alarm(0);
    assert_ok(pinpool_close(victims_pool));
}

TEST(mapping_calls_do_not_wait_for_a_stopped_thread)
{
    stop_the_world(scaled(180), 1);
}

TEST(nor_do_more_of_them_than_can_be_queued)
{
    stop_the_world(1 + scaled(8), MORE_THAN_THE_BACKLOG_HOLDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PINS(mapping_calls_do_not_wait_for_a_stopped_thread),
        ON_PINS(nor_do_more_of_them_than_can_be_queued),
    };

    sem_init(&answered, 0, 0);
    sem_init(&may_resume, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_stopped, .sa_flags = SA_RESTART},
              NULL);
    return run_under_each_setting(tests, sizeof tests / sizeof *tests);
}

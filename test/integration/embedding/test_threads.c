/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's thread: what it takes from the program, and that it holds up no other device's. */
#include "test/integration/embedding/peer.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct fake_device fake;
static sem_t was_called;
static long opener;
/* glibc takes this out of every thread's stack. */
static _Thread_local volatile char much_storage[2 * MIB];

static void look_around(struct fake_device *device)
{
    volatile char deep[256 * KIB];
    sigset_t blocked;

    (void)device;
    for (size_t at = sizeof deep; at; at -= KIB)
        deep[at - 1] = much_storage[at];
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    require(syscall(SYS_gettid) != opener && sched_getscheduler(0) == SCHED_OTHER);
    require(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGRTMAX));
    sem_post(&was_called);
}

/* Without CAP_SYS_NICE, the opener stays an ordinary thread. */
static void unpin_on_the_devices_thread(int unused)
{
    char *memory = program_map(KIB);
    pinpool_t *pool;

    (void)unused;
    opener = syscall(SYS_gettid);
    if (prctl(PR_GET_SECCOMP) == 0)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    fake_device_init(&fake, "threads");
    require(sem_init(&was_called, 0, 0) == 0 && pinpool_open(&fake.device, NULL, &pool) == 0);
    require(program_touch(pool, memory, KIB) == 0);
    fake.on_call = look_around;
    require(munmap(memory, KIB) == 0 && sem_wait(&was_called) == 0 && pinpool_close(pool) == 0);
}

TEST(it_has_room_for_a_callback_takes_no_signal_and_is_not_real_time)
{
    program_run(unpin_on_the_devices_thread, 0);
}

static sem_t unpinning;
static sem_t may_go_on;

static void stall(struct fake_device *device)
{
    (void)device;
    sem_post(&unpinning);
    sem_wait(&may_go_on);
    sem_post(&may_go_on);
}

static void answer_beside_a_stalled_device(int unused)
{
    static struct fake_device slow;
    struct peer slow_peer = peer_start("slow");
    struct peer quick_peer = peer_start("quick");
    pinpool_t *slow_pool = member_open(&slow, "slow");
    pinpool_t *quick_pool = member_open(&fake, "quick");

    (void)unused;
    require(sem_init(&unpinning, 0, 0) == 0 && sem_init(&may_go_on, 0, 0) == 0);
    member_fill_cache(slow_pool, program_map(7 * MIB));
    member_fill_cache(quick_pool, program_map(7 * MIB));
    slow.on_call = stall;
    peer_let_ask(slow_peer);
    sem_wait(&unpinning);
    peer_require_served(quick_peer);
    sem_post(&may_go_on);
    peer_require_served(slow_peer);
    require(pinpool_close(slow_pool) == 0 && pinpool_close(quick_pool) == 0);
}

TEST(a_stalled_device_holds_up_no_answer_for_another)
{
    program_run(answer_beside_a_stalled_device, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_has_room_for_a_callback_takes_no_signal_and_is_not_real_time),
        cmocka_unit_test(a_stalled_device_holds_up_no_answer_for_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A long-lived member, and the processes that it starts. */
#include "test/integration/grdma/scene.h"
#include "test/support/fake_device.h"
#include "test/support/footprint/footprint.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOBS 1000
#define WARM_UP_JOBS 20
/* Of 56 MiB between two, all but the other's floor. */
#define LENDABLE (49 * MIB)

static struct fake_device fake;
static char *memory;

static pinpool_t *open_pool_on(struct fake_device *device)
{
    pinpool_t *pool;

    fake_device_init(device, "daemon");
    return pinpool_open(&device->device,
                        PARAMS(scene.directory_param, SCENE_LONG_DEADLINE,
                               "mpool_base_max_registered=64m", "mpool_base_local_size=2"),
                        &pool)
               ? NULL
               : pool;
}

static pinpool_t *open_pool(void)
{
    return open_pool_on(&fake);
}

static bool borrows_everything(pinpool_t *pool)
{
    pinpool_reg_t *reg;

    return pool && pinpool_register(pool, memory, LENDABLE, 0, &reg) == 0 &&
           pinpool_deregister(reg) == 0;
}

/* Every job takes the daemon's cache away. A third close their pool, a third exit, a third die. */
static void run_job(int number)
{
    pid_t job = scene_fork();

    if (!job) {
        pinpool_t *pool = open_pool();
        child_require(borrows_everything(pool) && scene.warnings == 0);
        if (number % 3 == 0)
            child_require(pinpool_close(pool) == 0);
        if (number % 3 == 1)
            (void)raise(SIGKILL);
        _exit(0);
    }
    assert_int_equal(scene_wait(job), number % 3 == 1 ? SIGKILL : 0);
    assert_int_equal(scene_count_segments(job), 0);
}

TEST(a_thousand_short_jobs_leave_no_trace)
{
    pinpool_t *pool = open_pool();
    struct footprint before;

    for (int number = 0; number < WARM_UP_JOBS + JOBS; number++) {
        /* Not after each, so that some jobs find their dead forerunner's slot still taken. */
        if (number % 2 == 0)
            assert_true(borrows_everything(pool));
        if (number == WARM_UP_JOBS)
            before = footprint_take(NULL);
        run_job(number);
        assert_in_range(scene_count_files(), 3, 4);
    }
    assert_true(borrows_everything(pool));
    assert_true(footprint_is_flat(&before, NULL, 64 * KIB));
    assert_int_equal(scene_count_files(), 3);
    assert_int_equal(fake.registered, (WARM_UP_JOBS + JOBS) / 2 + 1);
    assert_ok(pinpool_close(pool));
    assert_int_equal(scene_count_segments(getpid()), 0);
    assert_int_equal(scene.warnings, 0);
}

static struct fake_device *other_device;

/* The device has one registration for the whole node, which the estimate does not know. */
static void refuse_while_the_other_has_one(struct fake_device *own)
{
    own->register_error = other_device->live ? -ENOMEM : 0;
}

TEST(a_refusal_by_the_device_reaches_a_sleeping_member)
{
    pinpool_reg_t *reg;

    other_device =
        mmap(NULL, sizeof fake, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t sleeper = scene_fork();
    if (!sleeper) {
        child_require(borrows_everything(open_pool_on(other_device)));
        pause();
    }
    assert_eventually(other_device->live);
    pinpool_t *pool = open_pool();
    fake.on_call = refuse_while_the_other_has_one;
    assert_eventually(pinpool_register(pool, memory, MIB, 0, &reg) == 0);
    scene_kill(sleeper);
    assert_ok(pinpool_close_force(pool));
}

static bool has_a_descriptor_in_the_directory(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    bool found = false;

    for (struct dirent *entry; (entry = readdir(descriptors));) {
        char target[256] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0)
            found |= strstr(target, scene.directory) != NULL;
    }
    closedir(descriptors);
    return found;
}

TEST(the_child_of_a_dead_member_keeps_nothing_of_it_alive)
{
    int lifeline[2], ready[2];
    char byte;

    assert_int_equal(pipe(lifeline) | pipe(ready), 0);
    pid_t member = scene_fork();
    if (!member) {
        pinpool_reg_t *reg;
        child_require(pinpool_register(open_pool(), memory, LENDABLE, 0, &reg) == 0);
        child_require(has_a_descriptor_in_the_directory());
        if (fork() == 0) {
            close(lifeline[1]);
            child_require(!has_a_descriptor_in_the_directory() && write(ready[1], "", 1) == 1);
            _exit(read(lifeline[0], &byte, 1) != 0);
        }
        close(ready[1]);
        pause();
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 1);
    assert_int_equal(scene_count_segments(member), 1);
    scene_kill(member);
    assert_int_equal(scene_count_segments(member), 0);

    pinpool_t *pool = open_pool();
    assert_true(borrows_everything(pool));
    assert_ok(pinpool_close(pool));
    close(lifeline[0]), close(lifeline[1]), close(ready[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_thousand_short_jobs_leave_no_trace),
        SCENE_TEST(a_refusal_by_the_device_reaches_a_sleeping_member),
        SCENE_TEST(the_child_of_a_dead_member_keeps_nothing_of_it_alive),
    };

    memory = mmap(NULL, LENDABLE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

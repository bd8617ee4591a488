/* SPDX-License-Identifier: BSD-3-Clause */
/* Watching must not hang, crash or burden the program. Where a test needs more registrations or
   pools than io_uring gives in good time, the device is a fake: the hooks are real all the same.
 */
#include "test/integration/monitor/fixture.h"
#include "test/support/fake_device.h"
#include "test/support/footprint/footprint.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { GUARD_INSTALL = 102, GUARD_REMOVE = 103 }; /* advice from Linux 6.13 */

static struct fake_device fake;

static pinpool_t *open_fake(void)
{
    pinpool_t *pool;

    fake_device_init(&fake, "side-effects");
    assert_ok(pinpool_open(&fake.device, params_with("mpool=rdma"), &pool));
    return pool;
}

static bool touch(pinpool_t *pool, void *buffer)
{
    pinpool_reg_t *reg;

    *(char *)buffer = 1;
    return pinpool_register(pool, buffer, 1, 0, &reg) == 0 && pinpool_deregister(reg) == 0;
}

static bool send_from_new_mapping(void)
{
    char *buffer = mmap(NULL, LENGTH, READ_WRITE, ANONYMOUS, -1, 0);

    return oracle_try(oracle, buffer, LENGTH, 0) == ORACLE_FRESH && munmap(buffer, LENGTH) == 0;
}

static void churn_in_callback(struct fake_device *device)
{
    void *volatile block = malloc(4 * MIB);

    free(block);
    device->misuses += !send_from_new_mapping();
}

TEST(callbacks_may_allocate_free_and_unmap)
{
    pinpool_t *pool = open_fake();

    fake.on_call = churn_in_callback;
    for (int i = 0; i < scaled(100); i++) {
        char *buffer = map_private(LENGTH);

        assert_true(touch(pool, buffer));
        assert_ok(munmap(buffer, LENGTH));
    }
    assert_ok(pinpool_close(pool));
    assert_int_equal(fake.live + fake.misuses, 0);
}

#define LANES 64
static char *lanes;

static bool churn_a_lane(void)
{
    static _Atomic unsigned turn;
    char *lane = lanes + (1 + turn++ % (LANES - 1)) * LENGTH;

    usleep(50);
    return madvise(lane, LENGTH, MADV_DONTNEED) == 0 &&
           mmap(lane, LENGTH, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == lane &&
           munmap(mmap(NULL, LENGTH, READ_WRITE, ANONYMOUS, -1, 0), LENGTH) == 0;
}

static void open_and_close_among_threads(int rounds)
{
    struct crew crew;

    lanes = map_private(LANES * LENGTH);
    crew_start(&crew, 2, churn_a_lane);
    for (int i = 0; i < rounds; i++) {
        pinpool_t *pool = open_fake();

        crew.failures += !touch(pool, lanes) + (pinpool_close(pool) != 0);
    }
    crew_stop(&crew);
    assert_ok(munmap(lanes, LANES * LENGTH));
}

TEST(pools_open_and_close_while_threads_unmap)
{
    struct footprint idle = footprint_take(NULL);

    open_and_close_among_threads(10);
    struct footprint warm = footprint_take(NULL);
    warm.threads = idle.threads;
    warm.descriptors = idle.descriptors;
    warm.mappings += 8; /* an arena and a cached stack may come late */
    warm.virtual_bytes += 256 * MIB;
    open_and_close_among_threads(scaled(setting->params[0] ? 100 : 1000));
    assert_true(footprint_is_flat(&warm, NULL, 512 * KIB));
}

static bool send_from_a_lane(void)
{
    static _Atomic unsigned threads;
    static _Thread_local unsigned first, turn;

    if (turn++ == 0)
        first = threads++ % 4 * (LANES / 4);
    char *lane = lanes + (first + turn % (LANES / 4)) * LENGTH;
    return oracle_try(oracle, lane, LENGTH, 0) == ORACLE_FRESH &&
           (turn % 7 || madvise(lane, LENGTH, MADV_DONTNEED) == 0);
}

TEST(four_threads_share_a_cache_that_evicts)
{
    struct crew crew;

    assert_ok(setenv("PINPOOL_MCA_mpool_rdma_rcache_count_limit", "24", 1));
    assert_ok(oracle_open(params_with("mpool=rdma"), &oracle));
    unsetenv("PINPOOL_MCA_mpool_rdma_rcache_count_limit");
    lanes = map_private(LANES * LENGTH);
    crew_start(&crew, 4, send_from_a_lane);
    for (struct pinpool_stats stats = {0};
         !crew.failures && (caches() ? stats.evictions : stats.misses) < (unsigned)scaled(400);
         usleep(1000))
        stats = stats_of(oracle_pool(oracle));
    crew_stop(&crew);
}

/* Were mremap to fail, realloc would copy. */
TEST(a_partly_registered_block_is_remapped_in_one_piece)
{
    char *block = mmap(NULL, 64 * MIB, READ_WRITE, ANONYMOUS, -1, 0);

    assert_sends(block + MIB, caches());
    char *grown = mremap(block, 64 * MIB, 128 * MIB, MREMAP_MAYMOVE);
    assert_ptr_not_equal(grown, MAP_FAILED);
    assert_sends(grown + MIB, caches());
    assert_ok(munmap(grown, 128 * MIB));
}

static bool map_at(char *start, size_t length, int rights, int flags)
{
    return mmap(start, length, rights, ANONYMOUS | flags, -1, 0) == start;
}

/* Each step leaves one mapping in a process without pinpool, as mremap needs. */
TEST(a_mapping_that_was_patched_up_can_be_remapped)
{
    char *area = map_private(8 * LENGTH);

    assert_sends(area, caches());
    assert_true(map_at(area + LENGTH, 4 * LENGTH, READ_WRITE, MAP_FIXED));
    memset(area, 1, 8 * LENGTH);
    assert_true(map_at(area + 2 * LENGTH, LENGTH, PROT_NONE, MAP_FIXED));
    assert_ok(mprotect(area + 2 * LENGTH, LENGTH, READ_WRITE));
    memset(area, 1, 8 * LENGTH);
    assert_ok(munmap(area + 6 * LENGTH, LENGTH));
    assert_true(map_at(area + 6 * LENGTH, LENGTH, READ_WRITE, 0));
    assert_true(map_at(area + 8 * LENGTH, LENGTH, READ_WRITE, MAP_POPULATE));
    if (madvise(area + 7 * LENGTH, PAGE, GUARD_INSTALL) == 0)
        assert_ok(madvise(area + 7 * LENGTH, PAGE, GUARD_REMOVE));
    memset(area, 1, 9 * LENGTH);
    assert_sends(area + 2 * LENGTH, caches());
    char *grown = mremap(area, 9 * LENGTH, 64 * LENGTH, MREMAP_MAYMOVE);
    assert_ptr_not_equal(grown, MAP_FAILED);
    assert_sends(grown + 6 * LENGTH, caches());
}

static bool use_a_pool_of_the_childs_own(void)
{
    bool works = munmap(lanes, LENGTH) == 0 && open_oracle(NULL) == 0;

    for (int i = 0; works && i < 2; i++) {
        works = map_again(lanes, LENGTH) && oracle_try(oracle, lanes, LENGTH, 0) == ORACLE_FRESH &&
                oracle_try(oracle, lanes, LENGTH, 0) == ORACLE_FRESH && munmap(lanes, LENGTH) == 0;
    }
    return works && stats_of(oracle_pool(oracle)).hits == (caches() ? 2 : 0);
}

TEST(children_work_and_leave_the_parents_pins_right)
{
    char word[4] = "";

    lanes = map_private(LENGTH);
    assert_sends(lanes, caches());
    assert_in_child(use_a_pool_of_the_childs_own);
    assert_ok(system("true"));
    FILE *output = popen("echo hi", "r");
    assert_string_equal(fgets(word, sizeof word, output), "hi\n");
    assert_ok(pclose(output));
    assert_sends(lanes, caches());
    assert_int_equal(stats_of(oracle_pool(oracle)).invalidations, 0);
    assert_ok(madvise(lanes, LENGTH, MADV_DONTNEED));
    assert_sends(lanes, caches());
}

static pid_t fork_without_handlers(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static bool hold_the_locks(void)
{
    pinpool_notify_release(lanes, 1);
    return true;
}

TEST(a_child_without_fork_handlers_may_release)
{
    struct crew crew;
    int status;

    lanes = map_private(LENGTH);
    crew_start(&crew, 1, hold_the_locks);
    for (int i = 0; i < scaled(30); i++) {
        pid_t child = fork_without_handlers();

        if (child == 0) {
            alarm(60);
            pinpool_notify_release(lanes, LENGTH);
            _exit(munmap(lanes, LENGTH));
        }
        crew.failures += waitpid(child, &status, 0) != child || status != 0;
    }
    crew_stop(&crew);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PINS(callbacks_may_allocate_free_and_unmap),
        cmocka_unit_test(pools_open_and_close_while_threads_unmap),
        cmocka_unit_test_teardown(four_threads_share_a_cache_that_evicts, close_oracle),
        ON_PINS(a_partly_registered_block_is_remapped_in_one_piece),
        ON_PINS(a_mapping_that_was_patched_up_can_be_remapped),
        ON_PINS(children_work_and_leave_the_parents_pins_right),
        ON_PINS(a_child_without_fork_handlers_may_release),
    };

    /* A huge page in a thread's stack would look like growth. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    return run_under_each_setting(tests, sizeof tests / sizeof *tests);
}

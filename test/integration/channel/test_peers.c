/* SPDX-License-Identifier: BSD-3-Clause */
/* A request that needs the room of a stopped process, with real pins. */
#include "test/integration/channel/loop.h"
#include "test/integration/grdma/rank.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define UNIT RANK_SMALL_UNIT
#define LARGE (20 * UNIT)
#define LARGE_ONES 4

static uint64_t pinned_bytes(pinpool_t *pool)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    assert_ok(pinpool_get_stats(pool, &stats));
    return stats.pinned_bytes;
}

TEST(requests_that_wait_for_a_stopped_process_hold_up_no_other)
{
    const size_t length = LARGE_ONES * LARGE + UNIT;
    char *large = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *small = large + LARGE_ONES * LARGE;
    pinpool_t *pool;

    rank_unit = UNIT;
    struct rank peer = rank_start(NULL, NULL);
    assert_int_equal(rank_do(&peer, RANK_TOUCH, 40).result, 0);
    assert_ok(pinpool_open(NULL,
                           PARAMS(scene.directory_param, "pin=mlock", "mpi_leave_pinned=true",
                                  "mpool_base_max_registered=4m", "mpool_base_local_size=4",
                                  "mpool_grdma_deadline_ms=3600000", "mpool_base_defer_unpin=true"),
                           &pool));
    open_channel(pool);
    scene_stop(peer.pid);

    /* More of them than the channel has threads. */
    for (size_t i = 0; i < LARGE_ONES; i++)
        submit_miss(large + i * LARGE, LARGE, 0, large);
    for (int i = 0; i < 10; i++) {
        submit_miss(small, UNIT, PINPOOL_CACHE_BYPASS, small);
        struct pinpool_completion done = collect();
        assert_ptr_equal(done.context, small);
        assert_ok(pinpool_deregister(done.reg));
        assert_eventually(pinned_bytes(pool) == 0); /* the worker is free too */
    }

    kill(peer.pid, SIGCONT);
    for (size_t i = 0; i < LARGE_ONES; i++) {
        struct pinpool_completion done = collect();
        assert_ptr_equal(done.context, large);
        /* A later one may find no room while an earlier one is held. */
        assert_true(done.error == 0 || (i > 0 && done.error == -EAGAIN));
        if (done.reg)
            assert_ok(pinpool_deregister(done.reg));
    }
    close_channel();
    assert_ok(pinpool_close(pool));
    rank_close(&peer);
    munmap(large, length);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(requests_that_wait_for_a_stopped_process_hold_up_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* mpool_base_defer_unpin, and the loop's calls while the cache's mutex or the gate is not to be
   had. A call that waited for either would hang. */
#include "mca/rcache/internal.h"
#include "test/integration/channel/loop.h"
#include "test/integration/channel/slow.h"

#include <sys/mman.h>

#define DEFER "mpool_base_defer_unpin=true"

static pinpool_reg_t *made;
static pthread_t holder;
static atomic_bool is_held;

static void make_uncached(void)
{
    made = hold(buffer(0), page, PINPOOL_CACHE_BYPASS);
}

static void *hold_the_mutex(void *unused)
{
    pp_engine_lock();
    for (is_held = true; is_held;)
        sleep_ms(1);
    pp_engine_unlock();
    return unused;
}

static void take_mutex_away(void)
{
    assert_int_equal(pthread_create(&holder, NULL, hold_the_mutex, NULL), 0);
    assert_eventually(is_held);
}

static void give_mutex_back(void)
{
    is_held = false;
    pthread_join(holder, NULL);
}

TEST(the_worker_unpins_what_the_loop_releases)
{
    open_pool(PARAMS(DEFER));
    open_channel(pool);
    pinpool_reg_t *unmapped = obtain(buffer(1), page, 0);
    pinpool_reg_t *persistent = obtain(buffer(2), page, PINPOOL_PERSIST);
    pinpool_reg_t *by_handle = obtain(buffer(3), page, PINPOOL_CACHE_BYPASS);
    on_another_thread(make_uncached); /* whose view goes with this, its last lease */
    assert_int_equal(madvise(buffer(1), page, MADV_DONTNEED), 0);

    calls_to_block = 1;
    assert_ok(pinpool_deregister(unmapped));
    assert_eventually(blocked_calls == 1);
    assert_ok(pinpool_deregister(persistent));
    assert_ok(pinpool_deregister(made));
    assert_ok(pinpool_deregister_handle(pool, pinpool_reg_handle(by_handle)));
    assert_int_equal(fake.live, 4);
    let_calls_go();
    assert_eventually(fake.live == 0);
}

TEST(a_flush_or_close_straight_after_finds_the_release_done)
{
    leave_the_loop();
    open_pool(PARAMS(DEFER));
    for (int i = 0; i < 10000; i++) {
        if (i % 100)
            make_uncached();
        else
            on_another_thread(make_uncached);
        assert_ok(pinpool_deregister(made));
        assert_ok(pinpool_flush(pool, buffer(0), page));
        assert_int_equal(fake.live, 0);
    }
    on_another_thread(make_uncached);
    assert_ok(pinpool_deregister(made));
    assert_ok(pinpool_close(pool));
    pool = NULL;
}

TEST(an_owner_unpins_in_progress)
{
    leave_the_loop();
    open_pool(PARAMS(DEFER, "mpool_base_device_calls=owner"));
    make_uncached();
    assert_ok(pinpool_deregister(made));
    assert_int_equal(stats().registrations, 1);
    assert_ok(pinpool_progress(pool));
    assert_int_equal(fake.live, 0);
}

static void *release_one_more(void *reg)
{
    pinpool_deregister(reg);
    return NULL;
}

TEST(releases_beyond_those_that_can_be_posted_are_not_lost)
{
    enum { POSTED = 4096 };
    static pinpool_reg_t *held[POSTED + 1];
    pthread_t thread;

    leave_the_loop();
    open_pool(PARAMS(DEFER));
    for (size_t i = 0; i <= POSTED; i++)
        held[i] = hold(buffer(i), page, PINPOOL_CACHE_BYPASS);
    take_mutex_away();
    for (size_t i = 0; i < POSTED; i++)
        assert_ok(pinpool_deregister(held[i]));
    assert_int_equal(pthread_create(&thread, NULL, release_one_more, held[POSTED]), 0);
    give_mutex_back();
    pthread_join(thread, NULL);
    assert_eventually(fake.live == 0);
}

static bool is_a_hit(const void *address)
{
    int error = pinpool_submit(channel, address, page, 0, NULL, NULL);

    return !error || pinpool_cancel(channel, NULL) != 0;
}

static void cache_two_buffers(void)
{
    fill(2);
}

/* Buffers 0 and 1 are cached, and the first is in the channel's index. A completion for buffer 2 is
   ready. */
static void set_the_scene(unsigned flags)
{
    open_pool(PARAMS(DEFER));
    on_another_thread(cache_two_buffers);
    open_channel(pool);
    submit_miss(buffer(2), page, flags, buffer(2));
    await_readable();
    assert_eventually(is_a_hit(buffer(0)));
}

TEST(no_call_of_the_loop_waits_for_the_mutex)
{
    pinpool_reg_t *reg;

    set_the_scene(PINPOOL_CACHE_BYPASS);
    take_mutex_away();
    assert_ok(pinpool_submit(channel, buffer(0), page, 0, NULL, &reg));
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_deregister(collect().reg));
    submit_miss(buffer(1), page, 0, buffer(1));
    submit_miss(buffer(3), page, 0, buffer(3));
    assert_ok(pinpool_cancel(channel, buffer(3)));
    assert_int_equal(try_collect(), -EAGAIN);
    give_mutex_back();

    reg = collect().reg;
    assert_int_equal(handle_of(reg)->serial, 2);
    assert_ok(pinpool_deregister(reg));
}

TEST(nothing_is_handed_out_while_an_unmap_waits_at_the_gate)
{
    set_the_scene(0);
    take_mutex_away();
    assert_int_equal(madvise(buffer(0), 6 * page, MADV_DONTNEED), 0);
    submit_miss(buffer(0), page, 0, NULL);
    assert_int_equal(try_collect(), -EAGAIN);
    give_mutex_back();

    for (int i = 0; i < 2; i++) {
        pinpool_reg_t *reg = collect().reg;
        assert_true(handle_of(reg)->serial > 3);
        assert_ok(pinpool_deregister(reg));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SLOW_TEST(the_worker_unpins_what_the_loop_releases),
        SLOW_TEST(a_flush_or_close_straight_after_finds_the_release_done),
        SLOW_TEST(an_owner_unpins_in_progress),
        SLOW_TEST(releases_beyond_those_that_can_be_posted_are_not_lost),
        SLOW_TEST(no_call_of_the_loop_waits_for_the_mutex),
        SLOW_TEST(nothing_is_handed_out_while_an_unmap_waits_at_the_gate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

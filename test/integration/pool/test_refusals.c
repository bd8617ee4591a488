/* SPDX-License-Identifier: BSD-3-Clause */
/* What a pool makes of refusals at a limit that nobody declared, and of forks that are not safe. */
#include "test/integration/pool/fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(a_reserve_is_kept_below_the_level_of_a_refusal)
{
    fake.device.max_registrations = 1000;
    fake.capacity = 80; /* others hold the rest */
    open_pool(NULL);
    fill(500);
    assert_int_equal(fake.live, 70);
    assert_int_equal(stats().device_refusals, 1);
}

TEST(making_room_frees_more_with_each_attempt_and_then_explains)
{
    unsigned attempt = 0;

    open_pool(NULL);
    fill(160);
    hold(buffer(0), page, 0);
    assert_ok(pinpool_make_room(pool, ENOMEM, 0, attempt++));
    assert_int_equal(fake.live, 140);
    use(buffer(200), page, 0);
    assert_int_equal(fake.live, 140);
    while (pinpool_make_room(pool, ENOMEM, 0, attempt) == 0)
        assert_in_range(attempt++, 1, 11);
    assert_int_equal(fake.live, 1);
    assert_int_equal(pinpool_make_room(pool, EAGAIN, 0, 0), -EAGAIN);
    assert_contains(pinpool_last_error(), "the device refused");
}

TEST(an_error_that_does_not_mean_full_frees_nothing)
{
    open_pool(NULL);
    fill(10);
    assert_int_equal(pinpool_make_room(pool, EINVAL, 0, 0), -EINVAL);
    assert_int_equal(pinpool_make_room(pool, EPROTO, MIB, 0), -EPROTO);
    assert_int_equal(pinpool_make_room(pool, 0, 0, 0), -EINVAL);
    assert_int_equal(pinpool_make_room(NULL, ENOMEM, 0, 0), -EINVAL);
    assert_int_equal(fake.live, 10);
}

TEST(one_that_may_mean_it_never_empties_the_cache)
{
    fake.device.vague_errors = 1;
    open_pool(NULL);
    fill(100);
    assert_ok(pinpool_make_room(pool, EINVAL, 0, 0));
    assert_int_equal(pinpool_make_room(pool, EINVAL, 0, 1), -EINVAL);
    for (int i = 0; i < 100; i++)
        pinpool_make_room(pool, EINVAL, GIB, 0);
    assert_in_range(fake.live, 50, 96);
}

TEST(a_write_right_on_a_read_only_file_evicts_nothing)
{
    FILE *file = fopen("/proc/self/exe", "re");
    void *mapping = mmap(NULL, page, PROT_READ, MAP_SHARED, fileno(file), 0);

    open_pool(NULL);
    fill(3);
    fake.register_error = -ENOMEM;
    assert_int_equal(try_register(mapping, page, PINPOOL_LOCAL_WRITE), -EFAULT);
    assert_contains(pinpool_last_error(), "not writable");
    assert_int_equal(fake.live, 3);
    munmap(mapping, page);
    (void)fclose(file);
}

static enum pinpool_fork effect;

static enum pinpool_fork tell_effect(void *context)
{
    (void)context;
    return effect;
}

static void open_with_effect(enum pinpool_fork chosen)
{
    effect = chosen;
    fake.device.fork_effect = tell_effect;
    open_pool(NULL);
}

/* How many registrations there were at the instant of a fork. */
static int live_at_fork(void)
{
    int status;
    pid_t child = fork();

    if (child == 0)
        _exit((int)fake.live);
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

TEST(a_safe_fork_costs_the_cache_only_what_is_idle)
{
    open_with_effect(PINPOOL_FORK_SAFE);
    fill(5);
    pinpool_reg_t *held = hold(buffer(0), page, 0);
    assert_int_equal(live_at_fork(), 1);
    assert_ok(pinpool_deregister(held));
    assert_int_equal(use(buffer(0), page, 0), 1);
}

static pthread_mutex_t drivers_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_the_drivers_lock(__attribute__((unused)) struct fake_device *device)
{
    pthread_mutex_lock(&drivers_lock);
    pthread_mutex_unlock(&drivers_lock);
}

TEST(a_fork_under_the_drivers_lock_does_not_hang)
{
    open_with_effect(PINPOOL_FORK_SPOILS);
    fill(1);
    fake.on_call = take_the_drivers_lock;
    pthread_mutex_lock(&drivers_lock);
    assert_int_equal(live_at_fork(), 1);
    pthread_mutex_unlock(&drivers_lock);
    assert_int_equal(use(buffer(0), page, 0), 2);
}

static atomic_bool has_forked;

static void take_a_while(__attribute__((unused)) struct fake_device *device)
{
    sleep_ms(20);
}

static void *keep_missing(void *other)
{
    while (!has_forked)
        use_in(other, buffer(9), page, PINPOOL_CACHE_BYPASS);
    return NULL;
}

TEST(misses_on_another_device_do_not_end_the_wait_of_a_fork)
{
    struct fake_device quick;
    pinpool_t *other;
    pthread_t thread;

    fake_device_init(&quick, "quick");
    assert_ok(pinpool_open(&quick.device, NULL, &other));
    open_with_effect(PINPOOL_FORK_SAFE);
    fill(1);
    fake.on_call = take_a_while;
    assert_int_equal(pthread_create(&thread, NULL, keep_missing, other), 0);
    int live = live_at_fork();
    has_forked = true;
    pthread_join(thread, NULL);
    assert_ok(pinpool_close(other));
    assert_int_equal(live, 0);
}

TEST(nothing_pinned_before_an_unsafe_fork_serves_after_it)
{
    void *block;

    open_with_effect(PINPOOL_FORK_SPOILS);
    fill(5);
    pinpool_reg_t *held = hold(buffer(0), page, 0);
    assert_ok(pinpool_alloc(pool, 1, 0, &block));
    assert_int_equal(live_at_fork(), 1);
    assert_int_equal(use(buffer(0), page, 0), 7);
    assert_int_equal(use(block, 1, 0), 8);
    assert_int_equal(use(block, 1, 0), 8);
    assert_ok(pinpool_deregister(held));
    assert_int_equal(fake.live, 2);
}

TEST(hidden_ranges_leave_the_program_most_of_its_mappings)
{
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    char limit[32];

    assert_non_null(fgets(limit, sizeof limit, file));
    (void)fclose(file);
    uint64_t most = strtoull(limit, NULL, 10) / 8;
    open_with_effect(PINPOOL_FORK_HIDES);
    fill(BUFFERS);
    assert_int_equal(fake.live, most < BUFFERS ? most : BUFFERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_reserve_is_kept_below_the_level_of_a_refusal),
        POOL_TEST(making_room_frees_more_with_each_attempt_and_then_explains),
        POOL_TEST(an_error_that_does_not_mean_full_frees_nothing),
        POOL_TEST(one_that_may_mean_it_never_empties_the_cache),
        POOL_TEST(a_write_right_on_a_read_only_file_evicts_nothing),
        POOL_TEST(a_safe_fork_costs_the_cache_only_what_is_idle),
        POOL_TEST(a_fork_under_the_drivers_lock_does_not_hang),
        POOL_TEST(misses_on_another_device_do_not_end_the_wait_of_a_fork),
        POOL_TEST(nothing_pinned_before_an_unsafe_fork_serves_after_it),
        POOL_TEST(hidden_ranges_leave_the_program_most_of_its_mappings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

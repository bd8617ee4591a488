/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel's calls, on a device that blocks or fails. A call that waited for it would hang. */
#include "test/integration/channel/loop.h"
#include "test/integration/channel/slow.h"
#include "test/support/footprint/footprint.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void open_both(const char *const *params)
{
    open_pool(params);
    open_channel(pool);
}

static void submit_buffer(size_t number)
{
    submit_miss(buffer(number), page, 0, buffer(number));
}

/* Returns the context, which is the address that was asked for. */
static void *collect_and_release(void)
{
    struct pinpool_completion done = collect();

    assert_string_equal(done.message, "");
    assert_ptr_equal(handle_of(done.reg)->base, done.context);
    assert_ok(pinpool_deregister(done.reg));
    return done.context;
}

/* A hit goes to the channel's threads if one of the library's has the mutex just then. */
static bool is_served_at_once(const void *address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg;
    int error = pinpool_submit(channel, address, length, flags, &reg, &reg);

    assert_ok(error ? pinpool_cancel(channel, &reg) : pinpool_deregister(reg));
    return !error;
}

static bool is_pinned_ahead_at_once(const void *address)
{
    int error = pinpool_submit(channel, address, page, 0, NULL, NULL);

    return !error || pinpool_cancel(channel, NULL) != 0;
}

static void cache_buffer(size_t number)
{
    assert_ok(pinpool_deregister(obtain(buffer(number), page, 0)));
}

TEST(a_miss_completes_through_the_descriptor_and_is_a_hit_afterwards)
{
    open_both(NULL);
    calls_to_block = 1;
    submit_miss(buffer(0) + 8, 100, PINPOOL_REMOTE_READ, &fake);
    assert_eventually(blocked_calls == 1);
    assert_false(is_readable());
    assert_int_equal(try_collect(), -EAGAIN);

    let_calls_go();
    struct pinpool_completion done = collect();
    assert_ptr_equal(done.context, &fake);
    assert_int_equal(done.error, 0);
    assert_ptr_equal(handle_of(done.reg)->base, buffer(0));
    assert_int_equal(handle_of(done.reg)->rights, PINPOOL_REMOTE_READ);
    assert_ok(pinpool_deregister(done.reg));
    assert_int_equal(try_collect(), -EAGAIN);
    assert_false(is_readable());

    assert_eventually(is_served_at_once(buffer(0), page, PINPOOL_REMOTE_READ));
    assert_int_equal(fake.registered, 1);
    assert_int_equal(stats().misses, 1);
    assert_true(stats().hits >= 1);
    submit_miss(buffer(0), page, PINPOOL_REMOTE_WRITE, buffer(0));
    collect_and_release();
}

TEST(hits_and_other_misses_pass_a_pin_that_hangs)
{
    enum { SAME = 20 };

    open_both(NULL);
    cache_buffer(1);
    calls_to_block = 1;
    submit_buffer(0);
    assert_eventually(blocked_calls == 1);
    for (int i = 1; i < SAME; i++)
        submit_buffer(0);
    assert_eventually(is_served_at_once(buffer(1), page, 0));
    submit_buffer(2);
    assert_ptr_equal(collect_and_release(), buffer(2));

    let_calls_go();
    for (int i = 0; i < SAME; i++)
        assert_ptr_equal(collect_and_release(), buffer(0));
    assert_int_equal(fake.registered, 3);
}

static void *register_buffer_0(void *unused)
{
    use(buffer(0), page, 0);
    return unused;
}

TEST(another_threads_pending_pin_is_shared_without_a_wait)
{
    pthread_t thread;

    open_both(NULL);
    calls_to_block = 1;
    assert_int_equal(pthread_create(&thread, NULL, register_buffer_0, NULL), 0);
    assert_eventually(blocked_calls == 1);
    submit_buffer(0);
    let_calls_go();
    collect_and_release();
    pthread_join(thread, NULL);
    assert_int_equal(fake.registered, 1);
}

TEST(and_does_not_keep_the_channels_only_pinner)
{
    pthread_t thread;

    open_both(PARAMS("mpool_base_channel_threads=1"));
    calls_to_block = 1;
    assert_int_equal(pthread_create(&thread, NULL, register_buffer_0, NULL), 0);
    assert_eventually(blocked_calls == 1);
    submit_buffer(0);
    submit_buffer(1);
    assert_ptr_equal(collect_and_release(), buffer(1));
    let_calls_go();
    assert_ptr_equal(collect_and_release(), buffer(0));
    pthread_join(thread, NULL);
}

TEST(an_edge_triggered_loop_hears_of_every_completion)
{
    enum { COUNT = 1000 };
    struct pinpool_completion done = {.struct_size = sizeof done};
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    int epoll = epoll_create1(0);

    open_both(NULL);
    assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, channel_fd, &event), 0);
    for (size_t i = 0; i < COUNT; i++)
        submit_buffer(i);
    for (size_t left = COUNT; left;) {
        assert_int_equal(epoll_wait(epoll, &event, 1, 60000), 1);
        for (; pinpool_collect(channel, &done) == 0; left--) {
            assert_int_equal((*(char *)done.context)++, 0);
            assert_ok(pinpool_deregister(done.reg));
        }
    }
    close(epoll);
}

TEST(pinning_ahead_fills_the_cache_and_holds_nothing)
{
    open_both(NULL);
    assert_int_equal(pinpool_submit(channel, buffer(0), page, 0, &fake, NULL), -EINPROGRESS);
    struct pinpool_completion done = collect();
    assert_ptr_equal(done.context, &fake);
    assert_int_equal(done.error, 0);
    assert_null(done.reg);
    assert_eventually(is_pinned_ahead_at_once(buffer(0)));
    assert_int_equal(use(buffer(0), page, 0), 1);

    assert_int_equal(pinpool_submit(channel, buffer(1), page, PINPOOL_PERSIST, NULL, NULL),
                     -EINVAL);
    assert_contains(pinpool_last_error(), "cannot be pinned ahead");
    close_channel();
    leave_the_loop();
    assert_ok(pinpool_evict(pool));
}

TEST(a_failure_comes_with_its_sentence_and_the_devices_errno)
{
    open_both(PARAMS("mpool_grdma_rcache_size_limit=1m"));
    fake.register_error = -ENODEV;
    submit_buffer(0);
    struct pinpool_completion done = collect();
    assert_ptr_equal(done.context, buffer(0));
    assert_null(done.reg);
    assert_int_equal(done.error, -ENODEV);
    assert_int_equal(done.device_error, ENODEV);
    assert_contains(done.message, "No such device");

    fake.register_error = -ENOMEM;
    submit_buffer(0);
    done = collect();
    assert_int_equal(done.error, -EAGAIN);
    assert_int_equal(done.device_error, ENOMEM);

    fake.register_error = 0;
    submit_miss(buffer(0), 2 * MIB, 0, NULL);
    done = collect();
    assert_int_equal(done.error, -E2BIG);
    assert_int_equal(done.device_error, 0);
    assert_contains(done.message, "mpool_rdma_rcache_size_limit is 1 MiB");
    assert_int_equal(stats().misses, 3);
    assert_int_equal(stats().refusals, 2);

    submit_buffer(0);
    collect_and_release();
}

TEST(requests_are_bounded_and_hits_are_not)
{
    pinpool_reg_t *reg;

    open_both(PARAMS("mpool_base_channel_requests=3"));
    cache_buffer(9);
    assert_eventually(is_served_at_once(buffer(9), page, 0));
    calls_to_block = 100;
    for (size_t i = 0; i < 3; i++)
        submit_buffer(i);
    assert_eventually(blocked_calls == 2);
    assert_int_equal(pinpool_submit(channel, buffer(3), page, 0, NULL, &reg), -ENOBUFS);
    assert_contains(pinpool_last_error(), "mpool_base_channel_requests");
    assert_true(is_served_at_once(buffer(9), page, 0));

    /* Cancelling makes room at once, even of the two that the device has. */
    for (size_t i = 0; i < 3; i++)
        assert_ok(pinpool_cancel(channel, buffer(i)));
    for (size_t i = 3; i < 6; i++)
        submit_buffer(i);
    assert_int_equal(pinpool_submit(channel, buffer(6), page, 0, NULL, &reg), -ENOBUFS);
    let_calls_go();
    for (size_t i = 3; i < 6; i++)
        assert_true((char *)collect_and_release() >= buffer(3));
    submit_buffer(6);
}

TEST(a_request_can_be_cancelled_at_every_stage)
{
    int context;

    open_both(PARAMS("mpool_base_channel_threads=1"));
    submit_miss(buffer(0), page, PINPOOL_CACHE_BYPASS, &context);
    await_readable();
    calls_to_block = 1;
    submit_miss(buffer(1), page, PINPOOL_CACHE_BYPASS, &context);
    assert_eventually(blocked_calls == 1);
    submit_miss(buffer(2), page, PINPOOL_CACHE_BYPASS, &context);
    submit_buffer(3);

    assert_ok(pinpool_cancel(channel, &context));
    assert_int_equal(pinpool_cancel(channel, &context), -ENOENT);
    let_calls_go();
    assert_ptr_equal(collect_and_release(), buffer(3));
    assert_int_equal(try_collect(), -EAGAIN);
    assert_eventually(fake.live == 1);
    assert_int_equal(fake.registered, 3);
}

TEST(a_request_that_waits_for_a_cancelled_one_is_served)
{
    open_both(NULL);
    calls_to_block = 1;
    submit_miss(buffer(0), page, 0, &fake);
    assert_eventually(blocked_calls == 1);
    submit_buffer(0);
    submit_buffer(1);
    assert_ptr_equal(collect_and_release(), buffer(1));
    assert_ok(pinpool_cancel(channel, &fake));
    let_calls_go();
    assert_ptr_equal(collect_and_release(), buffer(0));
}

TEST(pages_replaced_during_the_pin_are_pinned_again)
{
    open_both(NULL);
    calls_to_block = 1;
    submit_buffer(0);
    assert_eventually(blocked_calls == 1);
    assert_int_equal(madvise(buffer(0), page, MADV_DONTNEED), 0);
    let_calls_go();
    struct pinpool_completion done = collect();
    assert_int_equal(handle_of(done.reg)->serial, 2);
    assert_ok(pinpool_deregister(done.reg));
    assert_eventually(fake.live == 1);
}

static void replace_buffer_0(struct fake_device *device)
{
    (void)device;
    pinpool_notify_release(buffer(0), page);
}

TEST(pages_that_keep_changing_fail_the_request)
{
    fake.on_call = replace_buffer_0;
    open_both(NULL);
    submit_buffer(0);
    struct pinpool_completion done = collect();
    assert_int_equal(done.error, -EBUSY);
    assert_contains(done.message, "pinned 16 times");
    assert_int_equal(fake.registered, 16);
    assert_eventually(fake.live == 0);
}

TEST(shared_memory_is_cached_and_checked_by_the_channels_threads)
{
    int file = memfd_create("channel", 0);

    assert_int_equal(ftruncate(file, (off_t)page), 0);
    char *shared = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    open_both(PARAMS("mpool_base_defer_unpin=true"));
    for (int i = 0; i < 4; i++)
        assert_ok(pinpool_deregister(obtain(shared, page, 0)));
    assert_int_equal(fake.registered, 1);

    assert_int_equal(ftruncate(file, 0) || ftruncate(file, (off_t)page), 0);
    assert_ok(pinpool_deregister(obtain(shared, page, 0)));
    assert_int_equal(fake.registered, 2);
    munmap(shared, page);
    close(file);
}

TEST(shared_memory_that_is_pinned_ahead_is_kept_at_once)
{
    char *shared = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    open_both(PARAMS("mpool_base_defer_unpin=true"));
    assert_int_equal(pinpool_submit(channel, shared, page, 0, NULL, NULL), -EINPROGRESS);
    assert_int_equal(collect().error, 0);
    assert_ok(pinpool_deregister(obtain(shared, page, 0)));
    assert_int_equal(fake.registered, 1);
    munmap(shared, page);
}

TEST(an_exact_registration_has_one_holder)
{
    open_both(NULL);
    pinpool_reg_t *first = obtain(buffer(0) + 1, 10, PINPOOL_EXACT);
    pinpool_reg_t *second = obtain(buffer(0) + 1, 10, PINPOOL_EXACT);
    assert_ptr_not_equal(handle_of(first), handle_of(second));
    assert_ptr_equal(pinpool_reg_base(first), buffer(0) + 1);
    assert_ok(pinpool_deregister(first));
    assert_eventually(is_served_at_once(buffer(0) + 1, 10, PINPOOL_EXACT));
    assert_ok(pinpool_deregister(second));
}

TEST(more_can_be_held_than_the_channels_tables_have_room_for)
{
    enum { COUNT = 25000 };
    static pinpool_reg_t *held[COUNT];

    leave_the_loop();
    open_both(NULL);
    fill(COUNT);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT; i++)
            held[i] = obtain(buffer(i), page, 0);
        for (size_t i = 0; i < COUNT; i++) {
            assert_int_equal(handle_of(held[i])->serial, i + 1);
            assert_ok(pinpool_deregister(held[i]));
        }
    }
    close_channel();
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
}

TEST(closing_a_channel_drops_its_requests_and_leaves_nothing)
{
    leave_the_loop();
    open_both(NULL);
    cache_buffer(0);
    close_channel();
    struct footprint before = footprint_take(NULL);

    open_channel(pool);
    pinpool_reg_t *kept = obtain(buffer(0), page, 0);
    for (size_t i = 1; i < 100; i++)
        submit_buffer(i);
    await_readable();
    assert_int_equal(pinpool_close(pool), -EBUSY);
    assert_contains(pinpool_last_error(), "a channel is still open");
    close_channel();
    assert_int_equal(fcntl(channel_fd, F_GETFD), -1);
    assert_int_equal(handle_of(kept)->serial, 1);
    assert_ok(pinpool_deregister(kept));
    assert_eventually(footprint_take(NULL).threads <= before.threads);
    assert_ok(pinpool_close(pool));
    pool = NULL;
}

static void *close_by_force(void *result)
{
    *(int *)result = pinpool_close_force(pool);
    return NULL;
}

TEST(a_forced_close_waits_for_the_pin_and_tells_the_loop)
{
    pinpool_reg_t *reg;
    pthread_t thread;
    int result = -1;

    open_both(PARAMS("mpool_base_channel_threads=1"));
    calls_to_block = 1;
    submit_buffer(0);
    submit_buffer(1);
    assert_eventually(blocked_calls == 1);
    assert_int_equal(pthread_create(&thread, NULL, close_by_force, &result), 0);
    assert_eventually(try_collect() == -ESHUTDOWN);
    let_calls_go();
    pthread_join(thread, NULL);
    pool = NULL;

    assert_int_equal(result, 0);
    assert_int_equal(fake.registered, 1);
    assert_true(is_readable());
    assert_int_equal(pinpool_submit(channel, buffer(0), page, 0, NULL, &reg), -ESHUTDOWN);
    assert_int_equal(pinpool_cancel(channel, buffer(1)), -ESHUTDOWN);
    assert_contains(pinpool_last_error(), "pool has been closed");
}

static void *let_calls_go_soon(void *unused)
{
    sleep_ms(50);
    let_calls_go();
    return unused;
}

TEST(the_loop_may_close_its_channel_during_a_forced_close)
{
    pthread_t closer;
    pthread_t device;
    int result = -1;

    open_both(NULL);
    calls_to_block = 1;
    submit_buffer(0);
    assert_eventually(blocked_calls == 1);
    assert_int_equal(pthread_create(&closer, NULL, close_by_force, &result), 0);
    assert_eventually(try_collect() == -ESHUTDOWN);
    assert_int_equal(pthread_create(&device, NULL, let_calls_go_soon, NULL), 0);
    close_channel();
    int still_blocked = blocked_calls;
    pthread_join(device, NULL);
    pthread_join(closer, NULL);
    pool = NULL;
    assert_int_equal(still_blocked, 0);
    assert_int_equal(result, 0);
}

static bool child_is_refused(void)
{
    pinpool_reg_t *reg;

    return fcntl(channel_fd, F_GETFD) == -1 && try_collect() == -ESTALE &&
           pinpool_submit(channel, buffer(0), page, 0, NULL, &reg) == -ESTALE &&
           pinpool_cancel(channel, buffer(0)) == -ESTALE && pinpool_channel_close(channel) == 0 &&
           pinpool_close(pool) == 0;
}

static void fork_and_wait(void)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0)
        _exit(!child_is_refused());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(a_fork_leaves_the_requests_to_the_parent)
{
    open_both(NULL);
    calls_to_block = 1;
    submit_buffer(0);
    assert_eventually(blocked_calls == 1);
    fork_and_wait();
    let_calls_go();
    collect_and_release();
    assert_int_equal(fake.registered, 1);
}

static enum pinpool_fork spoils(void *context)
{
    (void)context;
    return PINPOOL_FORK_SPOILS;
}

TEST(a_pin_that_a_fork_has_spoilt_is_made_again)
{
    fake.device.fork_effect = spoils;
    open_both(NULL);
    submit_buffer(0);
    await_readable();
    fork_and_wait();
    struct pinpool_completion done = collect();
    assert_int_equal(handle_of(done.reg)->serial, 2);
    assert_ok(pinpool_deregister(done.reg));
}

TEST(a_file_that_takes_the_descriptors_number_is_left_alone)
{
    struct pinpool_completion done = {.struct_size = sizeof done};
    int theirs = eventfd(5, EFD_NONBLOCK);
    eventfd_t count;

    open_both(NULL);
    assert_int_equal(dup2(theirs, channel_fd), channel_fd);
    assert_int_equal(try_collect(), -EBADF);
    submit_buffer(0);
    assert_eventually(log_lines == 1);
    assert_contains(last_log, "cannot announce its completions");
    assert_eventually(done.reg || pinpool_collect(channel, &done) == 0);
    assert_ok(pinpool_deregister(done.reg));

    close_channel();
    assert_int_equal(eventfd_read(channel_fd, &count), 0);
    assert_int_equal(count, 5);
    close(channel_fd);
    close(theirs);
}

static void assert_no_channel_with(const char *param, int error, const char *cause)
{
    open_pool(PARAMS(param));
    assert_int_equal(pinpool_channel_open(pool, &channel, &channel_fd), error);
    assert_contains(pinpool_last_error(), cause);
    assert_null(channel);
    assert_ok(pinpool_close(pool));
    pool = NULL;
}

TEST(bad_input_is_refused)
{
    pinpool_reg_t *reg;

    assert_no_channel_with("mpool_base_device_calls=owner", -EOPNOTSUPP, "device_calls=owner");
    assert_no_channel_with("mpool_base_channel_requests=0", -EINVAL, "requests must be from 1 to");
    assert_no_channel_with("mpool_base_channel_threads=65", -EINVAL,
                           "threads must be from 1 to 64");
    assert_int_equal(pinpool_channel_open(NULL, &channel, &channel_fd), -EINVAL);
    assert_int_equal(pinpool_submit(NULL, buffer(0), page, 0, NULL, &reg), -EINVAL);
    assert_int_equal(pinpool_cancel(NULL, NULL), -EINVAL);
    assert_int_equal(try_collect(), -EINVAL);

    open_both(NULL);
    assert_int_equal(pinpool_channel_open(pool, &channel, NULL), -EINVAL);
    assert_int_equal(pinpool_submit(channel, buffer(0), 0, 0, NULL, &reg), -EINVAL);
    assert_int_equal(pinpool_submit(channel, buffer(0), SIZE_MAX, 0, NULL, &reg), -EINVAL);
    assert_int_equal(pinpool_submit(channel, buffer(0), page, 0x200, NULL, &reg), -EINVAL);
    assert_int_equal(pinpool_collect(channel, NULL), -EINVAL);
    assert_int_equal(pinpool_collect(channel, &(struct pinpool_completion){0}), -EINVAL);
    assert_contains(pinpool_last_error(), "struct_size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SLOW_TEST(a_miss_completes_through_the_descriptor_and_is_a_hit_afterwards),
        SLOW_TEST(hits_and_other_misses_pass_a_pin_that_hangs),
        SLOW_TEST(another_threads_pending_pin_is_shared_without_a_wait),
        SLOW_TEST(and_does_not_keep_the_channels_only_pinner),
        SLOW_TEST(an_edge_triggered_loop_hears_of_every_completion),
        SLOW_TEST(pinning_ahead_fills_the_cache_and_holds_nothing),
        SLOW_TEST(a_failure_comes_with_its_sentence_and_the_devices_errno),
        SLOW_TEST(requests_are_bounded_and_hits_are_not),
        SLOW_TEST(a_request_can_be_cancelled_at_every_stage),
        SLOW_TEST(a_request_that_waits_for_a_cancelled_one_is_served),
        SLOW_TEST(pages_replaced_during_the_pin_are_pinned_again),
        SLOW_TEST(pages_that_keep_changing_fail_the_request),
        SLOW_TEST(shared_memory_is_cached_and_checked_by_the_channels_threads),
        SLOW_TEST(shared_memory_that_is_pinned_ahead_is_kept_at_once),
        SLOW_TEST(an_exact_registration_has_one_holder),
        SLOW_TEST(more_can_be_held_than_the_channels_tables_have_room_for),
        SLOW_TEST(closing_a_channel_drops_its_requests_and_leaves_nothing),
        SLOW_TEST(a_forced_close_waits_for_the_pin_and_tells_the_loop),
        SLOW_TEST(the_loop_may_close_its_channel_during_a_forced_close),
        SLOW_TEST(a_fork_leaves_the_requests_to_the_parent),
        SLOW_TEST(a_pin_that_a_fork_has_spoilt_is_made_again),
        SLOW_TEST(a_file_that_takes_the_descriptors_number_is_left_alone),
        SLOW_TEST(bad_input_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

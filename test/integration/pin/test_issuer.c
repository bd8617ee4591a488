/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool on a ring that only one thread may call. */
#include "test/integration/pin/issuer.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FEATURE_OF_LINUX_6_14 (1U << 16)

static struct io_uring ring;
static pinpool_t *pool;
static char *memory;
static pinpool_reg_t *reg;
static _Atomic unsigned calls_on_a_wrong_thread;
static long (*real_syscall)(long, ...);

/* Takes the place of the C library's, through which the pool calls the ring. */
__attribute__((visibility("default"))) long syscall(long number, ...)
{
    long with[6];
    va_list arguments;

    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        with[i] = va_arg(arguments, long);
    va_end(arguments);
    if (!real_syscall)
        *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
    long result = real_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
    if (number == SYS_io_uring_register && result < 0 && errno == EEXIST)
        calls_on_a_wrong_thread++;
    return result;
}

static void open_both(unsigned more_flags)
{
    open_issuers_ring(&ring, more_flags);
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    memory = map_memory(8 * BUFFER);
    calls_on_a_wrong_thread = 0;
}

static void close_both(void)
{
    assert_int_equal(stats_of(pool).failed_deregistrations, 0);
    assert_ok(pinpool_close(pool));
    assert_true(charged_becomes(0));
    assert_int_equal(io_uring_cq_ready(&ring), 0);
    io_uring_queue_exit(&ring);
}

static void assert_wrong_thread(int result)
{
    assert_int_equal(result, -EEXIST);
    assert_contains(pinpool_last_error(), "calls from one thread");
}

static void use_what_is_pinned(void)
{
    pinpool_reg_t *other;
    void *block;

    assert_ok(pinpool_deregister(hold(pool, memory, BUFFER)));
    assert_ok(pinpool_deregister(reg));
    assert_wrong_thread(pinpool_register(pool, memory + 4 * BUFFER, BUFFER, 0, &other));
    assert_wrong_thread(pinpool_alloc(pool, BUFFER, 0, &block));
    assert_wrong_thread(pinpool_flush(pool, memory, BUFFER));
    assert_wrong_thread(pinpool_flush_kind(pool, "shared"));
    assert_wrong_thread(pinpool_evict(pool));
    assert_wrong_thread(pinpool_reclaim(pool, FULL_LIMIT, 0));
    assert_wrong_thread(pinpool_make_room(pool, ENOMEM, 0, 0));
    assert_wrong_thread(pinpool_progress(pool));
    assert_wrong_thread(pinpool_close(pool));
    assert_return_code(munmap(memory + BUFFER, BUFFER), errno);
}

static void try_the_parents_pool(__attribute__((unused)) void *unused)
{
    assert_int_equal(pinpool_register(pool, memory, BUFFER, 0, &reg), -ESTALE);
    assert_ok(pinpool_close(pool));
}

TEST(what_other_threads_give_up_is_unpinned_by_the_rings_thread)
{
    open_both(0);
    assert_sends(pool, memory);
    assert_sends(pool, memory + BUFFER);
    assert_ok(pinpool_register(pool, memory + 2 * BUFFER, BUFFER, PINPOOL_CACHE_BYPASS, &reg));
    run_on_thread(use_what_is_pinned);
    assert_sends(pool, memory);
    assert_int_equal(stats_of(pool).invalidations, 1);
    assert_int_equal(charged(), 3 * BUFFER);

    assert_ok(pinpool_progress(pool));
    assert_true(charged_becomes(BUFFER));
    /* A late refund is credited without another call on the ring's thread. */
    for (int waits = 0; stats_of(pool).pinned_bytes != BUFFER; waits++, usleep(10000))
        assert_true(waits < 100 * PATIENCE_SECONDS);
    run_in_child(try_the_parents_pool, NULL);
    close_both();
    assert_int_equal(calls_on_a_wrong_thread, 0);
}

TEST(a_full_pool_evicts)
{
    set_memlock(3 * BUFFER);
    open_both(0);
    for (size_t i = 0; i < 3; i++)
        assert_sends(pool, memory + i * BUFFER);
    assert_int_equal(stats_of(pool).evictions, 1);
    close_both();
    assert_int_equal(calls_on_a_wrong_thread, 0);
}

/* Older kernels would not give up the table before the read ends, which takes this thread. */
TEST(closing_does_not_wait_for_pending_io)
{
    struct iovec buffer = {map_memory(BUFFER), BUFFER};
    int ends[2];

    open_both(0);
    assert_return_code(pipe(ends), errno);
    io_uring_prep_read_fixed(io_uring_get_sqe(&ring), ends[0], memory, 1, 0,
                             pinpool_uring_index(hold(pool, memory, 1)));
    assert_int_equal(io_uring_submit(&ring), 1);
    assert_ok(pinpool_close_force(pool));
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_int_equal(complete_one(&ring), 1);
    assert_int_equal(memory[0], 'x');
    assert_int_equal(io_uring_register_buffers(&ring, &buffer, 1),
                     ring.features & FEATURE_OF_LINUX_6_14 ? 0 : -EBUSY);
    close(ends[0]);
    close(ends[1]);
    io_uring_queue_exit(&ring);
}

static void enable_and_use(void)
{
    assert_int_equal(
        syscall(SYS_io_uring_register, ring.ring_fd, IORING_REGISTER_ENABLE_RINGS, 0, 0), 0);
    assert_sends(pool, memory);
    assert_sends(pool, memory + BUFFER);
    assert_int_equal(stats_of(pool).hits, 1);
}

static void miss(void)
{
    assert_wrong_thread(pinpool_register(pool, memory + 4 * BUFFER, BUFFER, 0, &reg));
}

TEST(a_disabled_ring_goes_to_the_thread_that_enables_it_and_outlasts_that)
{
    open_both(IORING_SETUP_R_DISABLED);
    walk(pool, memory, 1, BUFFER);
    run_on_thread(enable_and_use);
    miss();
    run_on_thread(miss); /* which has the pthread_t of the thread that has ended */
    assert_wrong_thread(pinpool_close(pool));
    assert_contains(pinpool_last_error(), "pinpool_close_force");

    assert_ok(pinpool_close_force(pool));
    assert_int_equal(calls_on_a_wrong_thread, 0);
    assert_int_equal(charged(), 2 * BUFFER);
    io_uring_queue_exit(&ring);
}

static void open_elsewhere(void)
{
    assert_int_equal(pinpool_uring_open(&ring, NULL, &pool), -EEXIST);
    assert_contains(pinpool_last_error(), "open the pool on that thread");
}

TEST(another_thread_cannot_open_the_pool)
{
    open_issuers_ring(&ring, 0);
    run_on_thread(open_elsewhere);
    assert_true(calls_on_a_wrong_thread > 0);
    io_uring_queue_exit(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(what_other_threads_give_up_is_unpinned_by_the_rings_thread),
        PIN_TEST(a_full_pool_evicts),
        PIN_TEST(closing_does_not_wait_for_pending_io),
        PIN_TEST(a_disabled_ring_goes_to_the_thread_that_enables_it_and_outlasts_that),
        PIN_TEST(another_thread_cannot_open_the_pool),
    };

    use_pin("pin=uring");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools on rings that only one thread may call: how they share a limit, and registered rings. */
#include "test/integration/pin/issuer.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define FEATURE_REGISTERED_RING (1U << 13) /* IORING_FEAT_REG_REG_RING, from Linux 6.3 */
#define BUFFERS 28                         /* fill the limit, but for the reserve */
#define WANTED 4

static struct io_uring ring;
static pinpool_t *pool;

static void open_a_full_pool(void)
{
    open_issuers_ring(&ring, 0);
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    walk(pool, map_memory(BUFFERS * BUFFER), BUFFERS, BUFFER);
    assert_int_equal(stats_of(pool).evictions, 0);
}

static void close_both(void)
{
    assert_int_equal(stats_of(pool).failed_deregistrations, 0);
    assert_ok(pinpool_close(pool));
    io_uring_queue_exit(&ring);
}

/* A request waits only briefly for a thread that may be slow to come, so it may have to be made
   again. */
static void borrow_with(int tries)
{
    char *memory = map_memory(WANTED * BUFFER);
    struct io_uring own_ring;
    pinpool_t *own_pool;
    pinpool_reg_t *reg;
    int result = -EAGAIN;

    open_issuers_ring(&own_ring, 0);
    assert_ok(pinpool_uring_open(&own_ring, PARAMS("monitor=hooks"), &own_pool));
    for (int left = tries; left && result == -EAGAIN; left--) {
        result = pinpool_register(own_pool, memory, WANTED * BUFFER, PINPOOL_LOCAL_WRITE, &reg);
        usleep(result ? 50000 : 0);
    }
    assert_ok(result);
    assert_sends(own_pool, memory);
    assert_ok(pinpool_close_force(own_pool));
    io_uring_queue_exit(&own_ring);
}

TEST(two_rings_of_one_thread_evict_for_each_other)
{
    open_a_full_pool();
    borrow_with(1);
    assert_true(stats_of(pool).evictions >= WANTED);
    close_both();
}

static void *borrow(__attribute__((unused)) void *unused)
{
    borrow_with(20 * PATIENCE_SECONDS);
    return NULL;
}

TEST(a_ring_of_another_thread_gets_room_through_progress)
{
    pthread_t thread;

    open_a_full_pool();
    assert_int_equal(pthread_create(&thread, NULL, borrow, NULL), 0);
    for (; pthread_tryjoin_np(thread, NULL) != 0; usleep(1000))
        assert_ok(pinpool_progress(pool));
    assert_in_range(stats_of(pool).evictions, WANTED, BUFFERS / 2);
    close_both();
}

static uint64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void be_refused(void)
{
    char *memory = map_memory(WANTED * BUFFER);
    pinpool_t *own_pool;
    pinpool_reg_t *reg;

    assert_ok(pinpool_open(NULL, PARAMS("pin=uring"), &own_pool));
    /* The later requests find the entries evicted already, and must still wait for their thread. */
    for (int i = 0; i < 3; i++) {
        uint64_t asked = now_ms();
        assert_int_equal(pinpool_register(own_pool, memory, WANTED * BUFFER, 0, &reg), -EAGAIN);
        assert_true(now_ms() - asked >= 100);
    }
    assert_ok(pinpool_close(own_pool));
}

TEST(a_thread_that_makes_no_progress_loses_only_what_was_asked_for)
{
    open_a_full_pool();
    run_on_thread(be_refused);
    assert_int_equal(stats_of(pool).evictions, WANTED);
    assert_int_equal(charged(), BUFFERS * BUFFER);
    assert_ok(pinpool_progress(pool));
    assert_true(charged_becomes((BUFFERS - WANTED) * BUFFER));
    close_both();
}

TEST(another_process_gets_room_through_progress)
{
    int status;

    (void)fflush(NULL);
    pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        assert_int_equal(raise(SIGSTOP), 0);
        borrow(NULL);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    open_a_full_pool(); /* after the fork, which would empty it */
    assert_return_code(kill(child, SIGCONT), errno);
    for (; waitpid(child, &status, WNOHANG) == 0; usleep(1000))
        assert_ok(pinpool_progress(pool));
    assert_int_equal(status, 0);
    assert_true(stats_of(pool).evictions >= WANTED);
    close_both();
}

static void miss(void)
{
    pinpool_reg_t *reg;

    assert_int_equal(pinpool_register(pool, map_memory(BUFFER), BUFFER, 0, &reg), -EEXIST);
}

/* As io_uring_close_ring_fd() does, from liburing 2.4. */
static void keep_only_the_registered_descriptor(void)
{
    if (io_uring_register_ring_fd(&ring) != 1 || !(ring.features & FEATURE_REGISTERED_RING)) {
        io_uring_queue_exit(&ring);
        print_message("skipped: needs Linux 6.3\n");
        skip();
    }
    close(ring.ring_fd);
    ring.ring_fd = -1;
}

static void use_the_registered_ring(void)
{
    assert_sends(pool, map_memory(BUFFER));
    run_on_thread(miss);
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    assert_true(charged_becomes(0));
    close_both();
}

TEST(the_ring_may_give_up_its_descriptor_for_a_registered_one)
{
    open_issuers_ring(&ring, 0);
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    if (ring.features & FEATURE_REGISTERED_RING)
        keep_only_the_registered_descriptor();
    else
        assert_int_equal(io_uring_register_ring_fd(&ring), 1);
    use_the_registered_ring();
}

TEST(a_ring_with_only_a_registered_descriptor_has_one_thread)
{
    assert_ok(pinpool_close(open_pool(NULL)));
    assert_int_equal(io_uring_queue_init(8, &ring, 0), 0);
    keep_only_the_registered_descriptor();
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    use_the_registered_ring();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(two_rings_of_one_thread_evict_for_each_other),
        PIN_TEST(a_ring_of_another_thread_gets_room_through_progress),
        PIN_TEST(another_process_gets_room_through_progress),
        PIN_TEST(a_thread_that_makes_no_progress_loses_only_what_was_asked_for),
        PIN_TEST(the_ring_may_give_up_its_descriptor_for_a_registered_one),
        PIN_TEST(a_ring_with_only_a_registered_descriptor_has_one_thread),
    };

    use_pin("pin=uring");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that come and go, and forks. */
#include "test/integration/pool/fixture.h"
#include "test/support/footprint/footprint.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pinpool_reg_t *passed;
static void *passed_handle;

static void use_first_buffer(void)
{
    use(buffer(0), page, 0);
}

static void hold_first_buffer(void)
{
    passed = hold(buffer(0), page, 0);
}

static void release_by_handle(void)
{
    assert_ok(pinpool_deregister_handle(pool, passed_handle));
}

TEST(a_registration_and_its_age_outlive_the_thread_that_used_it)
{
    open_pool(NULL);
    use(buffer(0), page, 0);
    use(buffer(1), page, 0);
    on_another_thread(use_first_buffer);
    assert_int_equal(stats().hits, 1);
    assert_ok(pinpool_evict(pool));
    assert_ptr_equal(fake.last_deregistered, buffer(1));
}

TEST(a_reference_outlives_the_thread_that_took_it)
{
    open_pool(NULL);
    on_another_thread(hold_first_buffer);
    assert_int_equal(pinpool_evict(pool), -ENOENT);
    assert_int_equal(handle_of(passed)->serial, 1);
    assert_ok(pinpool_deregister(passed));
    assert_int_equal(use(buffer(0), page, 0), 1);
    on_another_thread(hold_first_buffer); /* left for the forced close */
}

TEST(any_thread_can_release_by_handle)
{
    open_pool(NULL);
    passed_handle = pinpool_reg_handle(hold(buffer(0), page, 0));
    on_another_thread(hold_first_buffer);
    release_by_handle();
    assert_int_equal(pinpool_evict(pool), -ENOENT);
    release_by_handle();
    assert_int_equal(pinpool_deregister_handle(pool, passed_handle), -EINVAL);

    passed_handle = pinpool_reg_handle(hold(buffer(1), page, PINPOOL_CACHE_BYPASS));
    on_another_thread(release_by_handle);
    assert_int_equal(fake.live, 1);
}

static void be_slow(struct fake_device *device)
{
    (void)device;
    sleep_ms(50);
}

static void *use_first_buffer_at_once(void *barrier)
{
    pthread_barrier_wait(barrier);
    use_first_buffer();
    return NULL;
}

TEST(threads_that_miss_one_buffer_together_pin_it_once)
{
    pthread_t threads[8];
    pthread_barrier_t barrier;

    open_pool(NULL);
    fake.on_call = be_slow;
    pthread_barrier_init(&barrier, NULL, 8);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_first_buffer_at_once, &barrier), 0);
    for (size_t i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(fake.registered, 1);
}

static atomic_bool in_callback;

static void announce_and_be_slow(struct fake_device *device)
{
    device->on_call = NULL;
    in_callback = true;
    sleep_ms(100);
}

static void let_the_service_thread_start_unpinning(void)
{
    use(buffer(0), page, 0);
    in_callback = false;
    fake.on_call = announce_and_be_slow;
    pinpool_notify_release(buffer(0), page);
    assert_eventually(in_callback);
}

TEST(a_request_and_a_flush_wait_for_an_unpin_that_is_under_way)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=1"));
    let_the_service_thread_start_unpinning();
    use(buffer(1), page, 0);
    let_the_service_thread_start_unpinning();
    assert_ok(pinpool_flush(pool, buffer(0), page));
    assert_int_equal(fake.live, 0);
}

static int check_in_child(pinpool_reg_t *inherited, uint64_t descriptors_without_pool)
{
    pinpool_reg_t *reg;
    pinpool_t *own;
    uint64_t live = fake.live;

    if (footprint_take(NULL).descriptors != descriptors_without_pool)
        return 1;
    if (pinpool_register(pool, buffer(0), page, 0, &reg) != -ESTALE)
        return 2;
    if (pinpool_deregister_handle(pool, pinpool_reg_handle(inherited)) ||
        pinpool_deregister(inherited) || pinpool_close(pool) || fake.live != live)
        return 3;
    if (pinpool_open(&fake.device, NULL, &own) || pinpool_register(own, buffer(0), page, 0, &reg) ||
        pinpool_deregister(reg) || fake.live != live + 1)
        return 4;
    return pinpool_close(own) ? 5 : 0;
}

TEST(a_child_abandons_its_parents_pools_and_may_open_its_own)
{
    uint64_t descriptors = footprint_take(NULL).descriptors;
    int status = -1;

    open_pool(NULL);
    pinpool_reg_t *cached = hold(buffer(0), page, 0);
    pinpool_reg_t *held = hold(buffer(1), page, PINPOOL_CACHE_BYPASS);
    pid_t child = fork();
    if (child == 0)
        _exit(check_in_child(held, descriptors));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_ok(pinpool_deregister(cached));
    assert_int_equal(use(buffer(0), page, 0), 1);
}

static void test_for_cancellation(struct fake_device *device)
{
    (void)device;
    pthread_testcancel();
}

static void *work_while_cancelled(void *finished)
{
    void *block;

    pthread_cancel(pthread_self());
    use(buffer(0), page, 0);
    use(buffer(1), page, PINPOOL_CACHE_BYPASS);
    assert_ok(pinpool_alloc(pool, 1, 0, &block));
    assert_ok(pinpool_flush(pool, buffer(0), page));
    assert_ok(pinpool_close(pool));
    pool = NULL;
    *(bool *)finished = true;
    pthread_testcancel();
    return NULL;
}

TEST(a_thread_is_not_cancelled_inside_a_call)
{
    pthread_t thread;
    bool finished = false;
    void *result;

    open_pool(NULL);
    fake.on_call = test_for_cancellation;
    assert_int_equal(pthread_create(&thread, NULL, work_while_cancelled, &finished), 0);
    pthread_join(thread, &result);
    assert_ptr_equal(result, PTHREAD_CANCELED);
    pinpool_t *wedged = pool;
    pool = NULL; /* closing it would hang */
    assert_true(finished && !wedged);
}

static void be_a_little_slow(struct fake_device *device)
{
    (void)device;
    usleep(200);
}

static void *count_successful_flushes(void *count)
{
    for (int i = 0; i < 100; i++)
        *(_Atomic int *)count += pinpool_flush(pool, buffer(0), page) == 0;
    return NULL;
}

TEST(no_flush_succeeds_while_another_retries_a_failed_deregistration)
{
    pthread_t threads[3];
    _Atomic int successes = 0;

    open_pool(NULL);
    use(buffer(0), page, 0);
    fake.deregister_error = -EBUSY;
    fake.on_call = be_a_little_slow;
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_successful_flushes, &successes),
                         0);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    fake.deregister_error = 0;
    assert_int_equal(successes, 0);
}

static void miss_two_buffers(void)
{
    use(buffer(1), page, 0);
    use(buffer(2), page, 0);
}

TEST(many_hits_are_older_than_another_threads_later_misses)
{
    open_pool(NULL);
    for (int i = 0; i < 100; i++)
        use_first_buffer();
    on_another_thread(miss_two_buffers);
    assert_ok(pinpool_evict(pool));
    assert_ptr_equal(fake.last_deregistered, buffer(0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_thread_is_not_cancelled_inside_a_call),
        POOL_TEST(no_flush_succeeds_while_another_retries_a_failed_deregistration),
        POOL_TEST(many_hits_are_older_than_another_threads_later_misses),
        POOL_TEST(a_registration_and_its_age_outlive_the_thread_that_used_it),
        POOL_TEST(a_reference_outlives_the_thread_that_took_it),
        POOL_TEST(any_thread_can_release_by_handle),
        POOL_TEST(threads_that_miss_one_buffer_together_pin_it_once),
        POOL_TEST(a_request_and_a_flush_wait_for_an_unpin_that_is_under_way),
        POOL_TEST(a_child_abandons_its_parents_pools_and_may_open_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

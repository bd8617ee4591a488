/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices that fail or refund late, and addresses that are bad. */
#include "test/integration/pool/fixture.h"

#include <pthread.h>
#include <sys/mman.h>

TEST(a_bad_address_evicts_nothing)
{
    fake.device.memlock = PINPOOL_MEMLOCK_PINNED;
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=3"));
    fill(3);
    munmap(buffer(10), page);
    mprotect(buffer(20), page, PROT_NONE);
    mprotect(buffer(30), page, PROT_READ);
    assert_int_equal(try_register(buffer(9), 4 * page, 0), -EFAULT);
    assert_int_equal(try_register(buffer(20), page, 0), -EFAULT);
    assert_int_equal(try_register(buffer(30), page, PINPOOL_LOCAL_WRITE), -EFAULT);
    assert_int_equal(try_register(NULL, 1, 0), -EFAULT);
    assert_int_equal(fake.live, 3);
}

TEST(nor_does_one_that_the_device_calls_a_lack_of_memory)
{
    open_pool(NULL);
    fill(3);
    munmap(buffer(10), page);
    fake.register_error = -ENOMEM;
    assert_int_equal(try_register(buffer(10), page, 0), -EFAULT);
    assert_int_equal(fake.live, 3);
}

TEST(any_other_failure_evicts_nothing_and_costs_no_budget)
{
    open_pool(NULL);
    fill(3);
    fake.register_error = -EIO;
    assert_int_equal(try_register(buffer(0), 8 * page, 0), -EIO);
    assert_contains(pinpool_last_error(), strerror(EIO));
    assert_int_equal(fake.live, 3);
    assert_int_equal(stats().pinned_bytes, 3 * page);
}

TEST(a_failed_deregistration_stays_counted_and_is_retried_unprompted)
{
    open_pool(NULL);
    use(buffer(0), page, 0);
    fake.deregister_error = -EBUSY;
    assert_int_equal(pinpool_flush(pool, buffer(0), page), -EIO);
    assert_contains(last_log, "failed to deregister");
    assert_int_equal(stats().pinned_bytes, page);
    assert_eventually(stats().failed_deregistrations >= 3);
    fake.deregister_error = 0;
    assert_eventually(stats().pinned_bytes == 0);
    assert_int_equal(fake.live, 0);
}

TEST(one_that_never_succeeds_is_reported_at_close)
{
    open_pool(NULL);
    fake.deregister_error = -EBUSY;
    use(buffer(0), page, PINPOOL_CACHE_BYPASS);
    pinpool_t *closing = pool;
    pool = NULL;
    assert_int_equal(pinpool_close(closing), -EIO);
    assert_contains(last_log, "in 1 registration(s)");
    assert_int_equal(atomic_exchange(&fake.live, 0), 1);
}

static _Atomic int owed;
static _Atomic int settle_error;

static int deregister_late(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base, (void)length, (void)handle;
    owed++;
    return -EINPROGRESS;
}

static int settle(void *context)
{
    (void)context;
    if (!settle_error)
        fake.live -= (uint64_t)atomic_exchange(&owed, 0);
    return settle_error;
}

TEST(what_a_device_gives_back_late_counts_until_it_has)
{
    fake.device.deregister_mem = deregister_late;
    fake.device.settle = settle;
    fake.capacity = 4;
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=4"));
    fill(50);
    assert_int_equal(stats().device_refusals, 0);
    assert_int_equal(stats().evictions, 46);

    settle_error = -ETIMEDOUT;
    assert_int_equal(try_register(buffer(60), page, 0), -EAGAIN);
    assert_int_equal(stats().evictions, 47);
    assert_int_equal(stats().registrations, 4);
    settle_error = 0;
    assert_eventually(stats().registrations == 3);
}

TEST(one_wait_for_a_late_refund_serves_many_misses)
{
    fake.device.deregister_mem = deregister_late;
    fake.device.settle = settle;
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=80"));
    fill(82);
    assert_int_equal(stats().evictions, 1 + 10);
}

/* The pauses let the test's flush begin during the first call, and wake during the second. */
static int deregister_slowly(void *context, void *base, size_t length, void *handle)
{
    int result = deregister_late(context, base, length, handle);

    sleep_ms(50);
    return result;
}

static int settle_slowly(void *context)
{
    sleep_ms(50);
    return settle(context);
}

static void *flush_everything(void *unused)
{
    (void)unused;
    return (void *)(intptr_t)pinpool_flush(pool, NULL, SIZE_MAX);
}

TEST(a_flush_waits_for_a_refund_that_another_thread_is_collecting)
{
    pthread_t other;
    void *error_of_other;

    fake.device.deregister_mem = deregister_slowly;
    fake.device.settle = settle_slowly;
    open_pool(NULL);
    fill(1);
    assert_ok(pthread_create(&other, NULL, flush_everything, NULL));
    assert_eventually(owed || !fake.live);
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    uint64_t left = stats().registrations;

    pthread_join(other, &error_of_other);
    assert_null(error_of_other);
    assert_int_equal(left, 0);
}

static _Atomic int attempts, settles;

/* The first buffer fails once, and its retry takes longer than a call of settle_slowly(). */
static int fail_once_on_first_buffer(void *context, void *base, size_t length, void *handle)
{
    if (base == buffer(0) && attempts++ == 0)
        return -EIO;
    if (base == buffer(0))
        sleep_ms(100);
    return deregister_late(context, base, length, handle);
}

static int count_and_settle_slowly(void *context)
{
    settles++;
    return settle_slowly(context);
}

static void *flush_once_a_refund_is_collected(void *unused)
{
    while (!settles)
        sleep_ms(1);
    return flush_everything(unused);
}

TEST(a_flush_reports_its_failure_although_another_thread_then_retries)
{
    pthread_t other;

    fake.device.deregister_mem = fail_once_on_first_buffer;
    fake.device.settle = count_and_settle_slowly;
    open_pool(NULL);
    fill(2);
    assert_ok(pthread_create(&other, NULL, flush_once_a_refund_is_collected, NULL));
    int error = pinpool_flush(pool, NULL, SIZE_MAX);
    uint64_t left = stats().registrations;

    pthread_join(other, NULL);
    /* On a very slow machine, the worker's retry may come first. */
    assert_true(error == -EIO || (error == 0 && left == 0));
}

static _Atomic int callbacks_begun, flushes_done;

static void flush_beside_another_callback(struct fake_device *device)
{
    (void)device;
    for (callbacks_begun++; callbacks_begun < 2;)
        sleep_ms(1);
    flushes_done += pinpool_flush(pool, buffer(9), page) == 0;
}

static void *release(void *reg)
{
    return (void *)(intptr_t)pinpool_deregister(reg);
}

TEST(two_callbacks_that_flush_do_not_wait_for_each_other)
{
    pinpool_reg_t *regs[2];
    pthread_t threads[2];

    open_pool(NULL);
    for (size_t i = 0; i < 2; i++)
        assert_ok(pinpool_register(pool, buffer(i), page, PINPOOL_CACHE_BYPASS, &regs[i]));
    fake.on_call = flush_beside_another_callback;
    for (size_t i = 0; i < 2; i++)
        assert_ok(pthread_create(&threads[i], NULL, release, regs[i]));
    assert_eventually(flushes_done == 2);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static int nested_error;

static void allocate_from_own_pool(struct fake_device *device)
{
    void *block;

    device->on_call = NULL;
    nested_error = pinpool_alloc(pool, 1, 0, &block);
}

TEST(a_callback_that_makes_its_own_pool_grow_gets_an_error)
{
    void *block;

    open_pool(NULL);
    fake.on_call = allocate_from_own_pool;
    assert_ok(pinpool_alloc(pool, 1, 0, &block));
    assert_int_equal(nested_error, -EDEADLK);
}

TEST(a_pool_that_gets_no_refund_does_not_stop_its_siblings)
{
    struct pinpool_device late = fake.device;
    pinpool_t *sibling;

    late.max_registrations = fake.device.max_registrations = 8;
    late.deregister_mem = deregister_late;
    late.settle = settle;
    open_pool(NULL);
    assert_ok(pinpool_open(&late, NULL, &sibling));
    settle_error = -ETIMEDOUT;
    use_in(sibling, buffer(0), page, PINPOOL_CACHE_BYPASS);
    fill(20);
    settle_error = 0;
    assert_ok(pinpool_close(sibling));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_bad_address_evicts_nothing),
        POOL_TEST(nor_does_one_that_the_device_calls_a_lack_of_memory),
        POOL_TEST(any_other_failure_evicts_nothing_and_costs_no_budget),
        POOL_TEST(a_failed_deregistration_stays_counted_and_is_retried_unprompted),
        POOL_TEST(one_that_never_succeeds_is_reported_at_close),
        POOL_TEST(what_a_device_gives_back_late_counts_until_it_has),
        POOL_TEST(one_wait_for_a_late_refund_serves_many_misses),
        POOL_TEST(a_flush_waits_for_a_refund_that_another_thread_is_collecting),
        POOL_TEST(a_flush_reports_its_failure_although_another_thread_then_retries),
        POOL_TEST(two_callbacks_that_flush_do_not_wait_for_each_other),
        POOL_TEST(a_callback_that_makes_its_own_pool_grow_gets_an_error),
        POOL_TEST(a_pool_that_gets_no_refund_does_not_stop_its_siblings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

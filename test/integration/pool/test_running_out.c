/* SPDX-License-Identifier: BSD-3-Clause */
/* Limits and eviction. */
#include "test/integration/pool/fixture.h"
#include "test/support/random.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void walk_oldest_first(size_t capacity)
{
    for (size_t i = 0; i < BUFFERS; i++) {
        use(buffer(i), page, 0);
        assert_ptr_equal(fake.last_deregistered, i < capacity ? NULL : buffer(i - capacity));
    }
    for (size_t i = 0; i < capacity; i++)
        hold(buffer(i), page, 0);
    assert_int_equal(try_register(buffer(capacity), page, 0), -EAGAIN);
    assert_contains(pinpool_last_error(), "1024");
    assert_null(strstr(pinpool_last_error(), "MEMLOCK"));
}

TEST(a_device_that_runs_out_unannounced_evicts_oldest_first)
{
    fake.capacity = 1024;
    open_pool(NULL);
    walk_oldest_first(1024);
}

TEST(a_declared_count_is_never_passed)
{
    fake.device.max_registrations = 1024;
    open_pool(PARAMS("mpool_base_reserve=0"));
    walk_oldest_first(1024);
    assert_int_equal(stats().device_refusals, 0);
}

TEST(eviction_follows_the_exact_order_of_release)
{
    enum { CAPACITY = 16, DISTINCT = 40 };
    uint64_t released_at[DISTINCT] = {0}; /* 0: not cached */
    uint64_t random = random_seed();

    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=16"));
    for (uint64_t now = 1; now < 20000; now++) {
        size_t next = random_below(&random, 1 + random_below(&random, DISTINCT));
        size_t oldest = next;
        for (size_t i = 0; i < DISTINCT; i++) {
            if (released_at[i] && (!released_at[oldest] || released_at[i] < released_at[oldest]))
                oldest = i;
        }
        bool evicts = !released_at[next] && fake.live == CAPACITY;
        fake.last_deregistered = NULL;
        use(buffer(next), page, 0);
        assert_ptr_equal(fake.last_deregistered, evicts ? buffer(oldest) : NULL);
        released_at[oldest] = evicts ? 0 : released_at[oldest];
        released_at[next] = now;
    }
}

TEST(with_everything_held_one_release_is_enough)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=2"));
    pinpool_reg_t *first = hold(buffer(0), page, 0);
    hold(buffer(1), page, 0);
    assert_int_equal(try_register(buffer(2), page, 0), -EAGAIN);
    assert_contains(pinpool_last_error(), "mpool_rdma_rcache_count_limit is 2");
    assert_int_equal(try_register(buffer(2), page, 0), -EAGAIN);
    assert_int_equal(log_lines, 1);
    assert_string_equal(last_log, pinpool_last_error());
    assert_int_equal(stats().refusals, 2);
    assert_ok(pinpool_deregister(first));
    use(buffer(2), page, 0);
}

TEST(what_can_never_fit_evicts_nothing)
{
    fake.device.max_length = 2 * MIB;
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=1m"));
    fill(3);
    assert_int_equal(try_register(buffer(10), MIB + 1, 0), -E2BIG);
    assert_contains(pinpool_last_error(), "mpool_rdma_rcache_size_limit is 1 MiB");
    assert_int_equal(try_register(buffer(10), 2 * MIB + 1, 0), -E2BIG);
    assert_contains(pinpool_last_error(), "at most 2 MiB in one registration");
    assert_int_equal(fake.live, 3);
    assert_int_equal(fake.registered, 3);
}

TEST(a_sliding_window_registers_what_it_asks_for)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=8m", "mpool_base_merge=0"));
    for (size_t step = 0; step < 1000; step++)
        use(buffer(0) + step * 64 * KIB, MIB, 0);
    assert_int_equal(stats().peak_pinned_bytes, 8 * MIB);
    assert_int_equal(stats().registered_bytes, 1000 * MIB);
}

TEST(a_budget_for_idle_registrations_refuses_nothing)
{
    open_pool(PARAMS("mpool_base_max_registered=1m", "mpool_base_budget_binds=idle"));
    fill(3);
    use(buffer(10), 2 * MIB, 0);
    assert_int_equal(fake.live, 3);
    for (size_t i = 0; i < 2 * MIB / page; i++)
        hold(buffer(i), page, 0);
    assert_int_equal(stats().refusals, 0);
}

TEST(an_empty_chunk_is_given_back_when_its_room_is_needed)
{
    void *block;

    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=1m"));
    assert_ok(pinpool_alloc(pool, 100, 0, &block));
    assert_int_equal(try_register(buffer(0), MIB, 0), -EAGAIN);
    assert_ok(pinpool_free(pool, block));
    use(buffer(0), MIB, 0);
}

TEST(one_that_was_held_at_its_turn_is_evicted_once_it_is_the_only_idle_one)
{
    pinpool_reg_t *regs[100];

    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=100"));
    for (size_t i = 0; i < 100; i++)
        regs[i] = hold(buffer(i), page, 0);
    assert_int_equal(try_register(buffer(100), page, 0), -EAGAIN);
    assert_ok(pinpool_deregister(regs[70]));
    use(buffer(100), page, 0);
    assert_ptr_equal(fake.last_deregistered, buffer(70));

    /* Nor does it stay for ever beside others that come and go. */
    assert_ok(pinpool_deregister(regs[30]));
    for (size_t i = 0; i < 100; i++)
        use(buffer(200 + i), page, 0);
    assert_int_equal(pinpool_find(pool, buffer(30), page, 0, regs), -ENOENT);
}

TEST(a_chunk_with_a_discarded_page_becomes_ordinary_memory)
{
    char *block;

    open_pool(PARAMS("mpool_base_max_registered=8m"));
    assert_ok(pinpool_alloc(pool, 5 * MIB, page, (void **)&block));
    madvise(block + 5 * MIB - page, page, MADV_DONTNEED);
    assert_int_equal(use(block, 4 * MIB, 0), 2);
    assert_int_equal(use(block, 4 * MIB, 0), 2);
}

static atomic_bool keeps_refilling;
static int (*plain_register)(void *context, void *base, size_t length, unsigned flags,
                             void *handle);

static int refuse_large_slowly(void *context, void *base, size_t length, unsigned flags,
                               void *handle)
{
    if (length == page)
        return plain_register(context, base, length, flags, handle);
    sleep_ms(5);
    return -ENOMEM;
}

static void *refill(void *unused)
{
    pinpool_reg_t *reg;

    for (size_t i = 0; keeps_refilling; i++, usleep(100)) {
        if (pinpool_register(pool, buffer(i % 8), page, 0, &reg) == 0)
            pinpool_deregister(reg);
    }
    return unused;
}

TEST(a_hopeless_request_soon_stops_evicting_what_others_pin_again)
{
    pthread_t thread;

    plain_register = fake.device.register_mem;
    fake.device.register_mem = refuse_large_slowly;
    open_pool(NULL);
    fill(8);
    keeps_refilling = true;
    assert_int_equal(pthread_create(&thread, NULL, refill, NULL), 0);
    int error = try_register(buffer(100), 2 * page, 0);
    keeps_refilling = false;
    pthread_join(thread, NULL);
    assert_int_equal(error, -EAGAIN);
    assert_in_range(stats().evictions, 8, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_device_that_runs_out_unannounced_evicts_oldest_first),
        POOL_TEST(a_hopeless_request_soon_stops_evicting_what_others_pin_again),
        POOL_TEST(a_declared_count_is_never_passed),
        POOL_TEST(eviction_follows_the_exact_order_of_release),
        POOL_TEST(with_everything_held_one_release_is_enough),
        POOL_TEST(what_can_never_fit_evicts_nothing),
        POOL_TEST(a_sliding_window_registers_what_it_asks_for),
        POOL_TEST(a_budget_for_idle_registrations_refuses_nothing),
        POOL_TEST(an_empty_chunk_is_given_back_when_its_room_is_needed),
        POOL_TEST(one_that_was_held_at_its_turn_is_evicted_once_it_is_the_only_idle_one),
        POOL_TEST(a_chunk_with_a_discarded_page_becomes_ordinary_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Limits, eviction, the reserve, and devices that fail. */
#include "test/integration/pool/fixture.h"
#include "test/support/random.h"

#include <sys/mman.h>

#define RDMA "mpool=rdma"

static void fill(size_t count)
{
    for (size_t i = 0; i < count; i++)
        use(buffer(i), page, 0);
}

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

    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=16"));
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
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=2"));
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
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_size_limit=1m"));
    fill(3);
    assert_int_equal(try_register(buffer(10), MIB + 1, 0), -E2BIG);
    assert_contains(pinpool_last_error(), "mpool_rdma_rcache_size_limit is 1 MiB");
    assert_int_equal(try_register(buffer(10), 2 * MIB + 1, 0), -E2BIG);
    assert_contains(pinpool_last_error(), "at most 2 MiB in one registration");
    assert_int_equal(fake.live, 3);
    assert_int_equal(fake.registered, 3);
}

TEST(a_bad_address_evicts_nothing)
{
    fake.device.memlock = PINPOOL_MEMLOCK_PINNED;
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=3"));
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

TEST(a_sliding_window_registers_what_it_asks_for)
{
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_size_limit=8m"));
    for (size_t step = 0; step < 1000; step++)
        use(buffer(0) + step * 64 * KIB, MIB, 0);
    assert_int_equal(stats().peak_pinned_bytes, 8 * MIB);
    assert_int_equal(stats().registered_bytes, 1000 * MIB);
}

TEST(the_node_is_split_among_the_local_processes_after_the_reserve)
{
    open_pool(PARAMS(RDMA, "mpool_base_max_registered=64m", "mpool_base_local_size=4"));
    assert_int_equal(stats().limit_bytes, 14 * MIB);
    assert_int_equal(try_register(buffer(0), 14 * MIB + 1, 0), -E2BIG);
    assert_contains(pinpool_last_error(), "mpool_base_max_registered");
    use(buffer(0), 16 * MIB, PINPOOL_RESERVED);
    assert_int_equal(try_register(buffer(0), 16 * MIB + 1, PINPOOL_RESERVED), -E2BIG);
}

TEST(only_reserved_requests_draw_on_the_reserve_and_they_do_not_stay)
{
    fake.device.max_registrations = 8;
    open_pool(NULL);
    fill(20);
    assert_int_equal(fake.live, 7);
    use(buffer(30), page, PINPOOL_RESERVED); /* evicts rather than draws */
    assert_int_equal(fake.live, 7);

    for (size_t i = 0; i < 7; i++)
        hold(buffer(i), page, 0);
    assert_int_equal(try_register(buffer(7), page, 0), -EAGAIN);
    pinpool_reg_t *reg = hold(buffer(7), page, PINPOOL_RESERVED);
    assert_int_equal(try_register(buffer(8), page, PINPOOL_RESERVED), -EAGAIN);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(fake.live, 7);
    assert_int_equal(stats().uncached_over_budget, 1);
}

TEST(a_table_of_slots_has_a_reserve_too)
{
    fake.device.max_pool_registrations = 16;
    open_pool(NULL);
    for (size_t i = 0; i < 16; i++)
        assert_int_equal(try_register(buffer(i), page, 0), i < 14 ? 0 : -EAGAIN);
    assert_contains(pinpool_last_error(), "room for 16 registrations");
    hold(buffer(20), page, PINPOOL_RESERVED);
}

TEST(reclaim_frees_what_is_asked_and_no_more)
{
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=10"));
    fill(10);
    hold(buffer(9), page, 0);
    assert_ok(pinpool_reclaim(pool, 0, 3));
    assert_int_equal(fake.live, 7);
    assert_int_equal(pinpool_reclaim(pool, SIZE_MAX, SIZE_MAX), -EAGAIN);
    assert_int_equal(fake.live, 1);
}

/* Each connection takes three of the device's objects, which the pool does not see. */
static void connect_often(void)
{
    for (size_t connection = 0; connection < 15; connection++) {
        if (connection % 5 == 0)
            fill(100);
        assert_ok(pinpool_reclaim(pool, 0, 3));
        fake.capacity -= 3;
        assert_in_range(fake.live, 1, fake.capacity);
    }
}

TEST(reclaim_finds_room_after_connections_have_used_up_the_reserve)
{
    fake.capacity = fake.device.max_registrations = 60;
    open_pool(NULL);
    connect_often();
}

TEST(and_in_a_device_that_declares_no_limit)
{
    fake.capacity = 60;
    open_pool(NULL);
    connect_often();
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

    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_size_limit=1m"));
    assert_ok(pinpool_alloc(pool, 100, 0, &block));
    assert_int_equal(try_register(buffer(0), MIB, 0), -EAGAIN);
    assert_ok(pinpool_free(pool, block));
    use(buffer(0), MIB, 0);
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
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=4"));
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
    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=80"));
    fill(82);
    assert_int_equal(stats().evictions, 1 + 10);
}

TEST(one_that_was_held_at_its_turn_is_evicted_once_it_is_the_only_idle_one)
{
    pinpool_reg_t *regs[100];

    open_pool(PARAMS(RDMA, "mpool_rdma_rcache_count_limit=100"));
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

TEST(connections_that_come_and_go_do_not_cost_a_small_cache_anything)
{
    open_pool(PARAMS("mpool_base_max_registered=64m"));
    fill(100);
    for (int i = 0; i < 1000; i++)
        assert_ok(pinpool_reclaim(pool, MIB, 3));
    assert_int_equal(stats().evictions, 0);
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
        POOL_TEST(one_that_was_held_at_its_turn_is_evicted_once_it_is_the_only_idle_one),
        POOL_TEST(connections_that_come_and_go_do_not_cost_a_small_cache_anything),
        POOL_TEST(a_chunk_with_a_discarded_page_becomes_ordinary_memory),
        POOL_TEST(a_callback_that_makes_its_own_pool_grow_gets_an_error),
        POOL_TEST(a_pool_that_gets_no_refund_does_not_stop_its_siblings),
        POOL_TEST(a_device_that_runs_out_unannounced_evicts_oldest_first),
        POOL_TEST(a_declared_count_is_never_passed),
        POOL_TEST(eviction_follows_the_exact_order_of_release),
        POOL_TEST(with_everything_held_one_release_is_enough),
        POOL_TEST(what_can_never_fit_evicts_nothing),
        POOL_TEST(a_bad_address_evicts_nothing),
        POOL_TEST(nor_does_one_that_the_device_calls_a_lack_of_memory),
        POOL_TEST(any_other_failure_evicts_nothing_and_costs_no_budget),
        POOL_TEST(a_failed_deregistration_stays_counted_and_is_retried_unprompted),
        POOL_TEST(one_that_never_succeeds_is_reported_at_close),
        POOL_TEST(a_sliding_window_registers_what_it_asks_for),
        POOL_TEST(the_node_is_split_among_the_local_processes_after_the_reserve),
        POOL_TEST(only_reserved_requests_draw_on_the_reserve_and_they_do_not_stay),
        POOL_TEST(a_table_of_slots_has_a_reserve_too),
        POOL_TEST(reclaim_frees_what_is_asked_and_no_more),
        POOL_TEST(reclaim_finds_room_after_connections_have_used_up_the_reserve),
        POOL_TEST(and_in_a_device_that_declares_no_limit),
        POOL_TEST(a_budget_for_idle_registrations_refuses_nothing),
        POOL_TEST(an_empty_chunk_is_given_back_when_its_room_is_needed),
        POOL_TEST(what_a_device_gives_back_late_counts_until_it_has),
        POOL_TEST(one_wait_for_a_late_refund_serves_many_misses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

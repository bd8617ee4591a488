/* SPDX-License-Identifier: BSD-3-Clause */
/* The reserve, and reclaiming room for a connection. */
#include "test/integration/pool/fixture.h"

TEST(the_node_is_split_among_the_local_processes_after_the_reserve)
{
    open_pool(PARAMS("mpool=rdma", "mpool_base_max_registered=64m", "mpool_base_local_size=4"));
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
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=10"));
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

TEST(connections_that_come_and_go_do_not_cost_a_small_cache_anything)
{
    open_pool(PARAMS("mpool_base_max_registered=64m"));
    fill(100);
    for (int i = 0; i < 1000; i++)
        assert_ok(pinpool_reclaim(pool, MIB, 3));
    assert_int_equal(stats().evictions, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(the_node_is_split_among_the_local_processes_after_the_reserve),
        POOL_TEST(only_reserved_requests_draw_on_the_reserve_and_they_do_not_stay),
        POOL_TEST(a_table_of_slots_has_a_reserve_too),
        POOL_TEST(reclaim_frees_what_is_asked_and_no_more),
        POOL_TEST(reclaim_finds_room_after_connections_have_used_up_the_reserve),
        POOL_TEST(and_in_a_device_that_declares_no_limit),
        POOL_TEST(connections_that_come_and_go_do_not_cost_a_small_cache_anything),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

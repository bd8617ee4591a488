/* SPDX-License-Identifier: BSD-3-Clause */
/* What is a hit, and what is kept. */
#include "test/integration/pool/fixture.h"

TEST(a_released_registration_serves_any_part_of_its_pages)
{
    open_pool(NULL);
    pinpool_reg_t *reg = hold(buffer(0) + 100, 2 * page, 0);
    assert_ptr_equal(pinpool_reg_base(reg), buffer(0));
    assert_int_equal(pinpool_reg_length(reg), 3 * page);
    assert_int_equal((uintptr_t)pinpool_reg_handle(reg) % 16, 0);
    assert_ok(pinpool_deregister(reg));

    assert_int_equal(use(buffer(0), 3 * page, 0), 1);
    assert_int_equal(use(buffer(0) + 3 * page - 1, 1, 0), 1);
    assert_int_equal(use(buffer(0) + 3 * page - 1, 2, 0), 2);
    assert_int_equal(stats().hits, 2);
    assert_int_equal(stats().misses, 2);
    assert_int_equal(stats().pinned_bytes, 5 * page);
}

TEST(a_hit_needs_every_right)
{
    open_pool(NULL);
    assert_int_equal(use(buffer(0), 2 * page, PINPOOL_REMOTE_READ), 1);
    assert_int_equal(use(buffer(0), page, 0), 1);
    assert_int_equal(use(buffer(0), page, PINPOOL_REMOTE_WRITE), 2);
    assert_int_equal(use(buffer(0), page, 0x10000), 3);
    /* The remote write right did not spread to the second page. */
    assert_int_equal(use(buffer(0) + page, page, PINPOOL_REMOTE_WRITE), 4);
}

TEST(a_buffer_used_both_ways_ends_up_with_one_registration)
{
    open_pool(NULL);
    use(buffer(0), page, PINPOOL_REMOTE_READ);
    assert_int_equal(use(buffer(0), page, PINPOOL_LOCAL_WRITE), 2);
    assert_int_equal(use(buffer(0), page, PINPOOL_REMOTE_READ), 2);
    assert_int_equal(fake.live, 1);
}

static void refuse_once(struct fake_device *device)
{
    static bool refused;

    device->register_error = refused ? 0 : -EFAULT;
    refused = true;
}

TEST(rights_that_were_not_asked_for_never_fail_a_request)
{
    open_pool(NULL);
    use(buffer(0), page, PINPOOL_LOCAL_WRITE);
    fake.on_call = refuse_once;
    assert_int_equal(handle_of(hold(buffer(0), page, PINPOOL_REMOTE_READ))->rights,
                     PINPOOL_REMOTE_READ);
}

TEST(a_larger_registration_retires_the_idle_ones_inside_it)
{
    open_pool(NULL);
    use(buffer(0), page, 0);
    hold(buffer(1), page, 0);
    use(buffer(2), 3 * page, 0); /* sticks out */
    use(buffer(0), 6 * page, 0);
    assert_int_equal(fake.live, 3);
    assert_ptr_equal(fake.last_deregistered, buffer(0));
}

TEST(bypass_neither_finds_nor_is_found)
{
    open_pool(NULL);
    pinpool_reg_t *reg = hold(buffer(0), page, PINPOOL_CACHE_BYPASS);
    assert_int_equal(use(buffer(0), page, 0), 2);
    assert_int_equal(use(buffer(0), page, PINPOOL_CACHE_BYPASS), 3);
    assert_int_equal(use(buffer(0), page, PINPOOL_FOREIGN_MEMORY), 4);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(fake.live, 1);
}

static void check_persist(void)
{
    pinpool_reg_t *persistent = hold(buffer(0), 2 * page, PINPOOL_PERSIST);

    assert_int_equal(use(buffer(0) + page, 1, 0), 1);
    assert_int_equal(pinpool_evict(pool), -ENOENT);
    pinpool_reg_t *sharer = hold(buffer(0), 1, 0);
    assert_ok(pinpool_deregister(persistent));
    assert_int_equal(handle_of(sharer)->serial, 1);
    assert_ok(pinpool_deregister(sharer));
    assert_int_equal(fake.live, 0);
}

TEST(persist_serves_others_while_it_is_held)
{
    open_pool(NULL);
    check_persist();
}

TEST(persist_does_so_with_caching_off)
{
    open_pool(PARAMS("mpi_leave_pinned=off"));
    check_persist();
}

TEST(nothing_stays_with_leave_pinned_off)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    open_pool(PARAMS("mpi_leave_pinned=0"));
    assert_int_equal(use(buffer(0), page, 0), 1);
    assert_int_equal(fake.live, 0);
    assert_ok(pinpool_get_info(pool, &info));
    assert_false(info.caching);
    assert_int_equal(log_lines, 0);
}

TEST(leave_pinned_without_a_monitor_warns_and_does_not_cache)
{
    open_pool(PARAMS("mpi_leave_pinned=1", "monitor=none"));
    assert_contains(last_log, "no monitor is active");
    use(buffer(0), page, 0);
    assert_int_equal(fake.live, 0);
}

TEST(find_takes_a_reference_and_never_pins)
{
    pinpool_reg_t *reg = NULL;

    open_pool(NULL);
    assert_int_equal(pinpool_find(pool, buffer(0), page, 0, &reg), -ENOENT);
    use(buffer(0), page, 0);
    assert_int_equal(pinpool_find(pool, buffer(0), page, PINPOOL_LOCAL_WRITE, &reg), -ENOENT);
    assert_null(reg);
    assert_ok(pinpool_find(pool, buffer(0), page, 0, &reg));
    assert_int_equal(pinpool_evict(pool), -ENOENT);
    assert_int_equal(fake.registered, 1);
}

TEST(a_flushed_range_is_deregistered_when_the_call_returns)
{
    open_pool(NULL);
    for (size_t i = 0; i < 3; i++)
        use(buffer(i), page, 0);
    assert_ok(pinpool_flush(pool, buffer(1) + 5, 1));
    assert_int_equal(fake.live, 2);
    assert_ptr_equal(fake.last_deregistered, buffer(1));

    pinpool_reg_t *reg = hold(buffer(0), page, 0);
    assert_int_equal(pinpool_flush(pool, NULL, SIZE_MAX), -EBUSY);
    assert_int_equal(fake.live, 1);
    assert_int_equal(use(buffer(0), page, PINPOOL_CACHE_BYPASS), 4);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(fake.live, 0);
}

TEST(a_reported_release_retires_and_unpins_without_another_call)
{
    open_pool(PARAMS("monitor=manual"));
    use(buffer(0), page, 0);
    pinpool_reg_t *reg = hold(buffer(1), page, 0);
    pinpool_notify_release(buffer(0), 4 * page);
    assert_eventually(fake.live == 1);
    assert_int_equal(stats().invalidations, 2);
    assert_int_equal(handle_of(reg)->serial, 2);
    assert_int_equal(use(buffer(1), page, 0), 3);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(fake.live, 1);
}

static void release_first_buffer(struct fake_device *device)
{
    device->on_call = NULL;
    pinpool_notify_release(buffer(0), page);
}

TEST(memory_released_while_it_is_being_pinned_is_not_kept)
{
    open_pool(NULL);
    fake.on_call = release_first_buffer;
    use(buffer(0), page, 0);
    assert_int_equal(fake.live, 0);
}

TEST(a_block_of_the_pool_outlives_a_flush_and_an_empty_chunk_does_not)
{
    void *block;

    open_pool(NULL);
    assert_ok(pinpool_alloc(pool, 100, 0, &block));
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    assert_int_equal(use(block, 100, PINPOOL_ALL_RIGHTS), 1);
    assert_ok(pinpool_free(pool, block));
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    assert_int_equal(fake.live, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_released_registration_serves_any_part_of_its_pages),
        POOL_TEST(a_hit_needs_every_right),
        POOL_TEST(a_buffer_used_both_ways_ends_up_with_one_registration),
        POOL_TEST(rights_that_were_not_asked_for_never_fail_a_request),
        POOL_TEST(a_larger_registration_retires_the_idle_ones_inside_it),
        POOL_TEST(bypass_neither_finds_nor_is_found),
        POOL_TEST(persist_serves_others_while_it_is_held),
        POOL_TEST(persist_does_so_with_caching_off),
        POOL_TEST(nothing_stays_with_leave_pinned_off),
        POOL_TEST(leave_pinned_without_a_monitor_warns_and_does_not_cache),
        POOL_TEST(find_takes_a_reference_and_never_pins),
        POOL_TEST(a_flushed_range_is_deregistered_when_the_call_returns),
        POOL_TEST(a_reported_release_retires_and_unpins_without_another_call),
        POOL_TEST(memory_released_while_it_is_being_pinned_is_not_kept),
        POOL_TEST(a_block_of_the_pool_outlives_a_flush_and_an_empty_chunk_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Merging overlapping requests, and evicting in a cycle. Costs are counted, not timed. */
#include "test/integration/pool/fixture.h"
#include "test/support/random.h"

#include <stdio.h>
#include <sys/mman.h>

static void read_ranges(size_t blob, size_t count)
{
    uint64_t random = random_seed();

    for (; count; count--) {
        size_t length = 16 * KIB + random_below(&random, 500 * KIB);
        use(buffer(0) + random_below(&random, blob - length), length, PINPOOL_REMOTE_READ);
    }
}

TEST(range_reads_in_a_blob_that_fits_become_hits)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=96m"));
    read_ranges(64 * MIB, 100000);
    assert_in_range(stats().misses, 1, 1500);
    assert_in_range(stats().registered_bytes, 1, GIB);
    assert_in_range(stats().peak_pinned_bytes, 1, 96 * MIB);
}

TEST(a_parameter_turns_merging_off)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=96m", "mpool_base_merge=false"));
    read_ranges(64 * MIB, 5000);
    assert_in_range(stats().registered_bytes, 1, stats().misses * (516 * KIB + 2 * page));
}

TEST(a_sliding_window_registers_little_more_than_it_asks_for)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=64m"));
    for (size_t step = 0; step < 4000; step++)
        use(buffer(0) + step * 64 * KIB, MIB, 0);
    assert_in_range(stats().registered_bytes, 4000 * MIB, 4000 * MIB * 5 / 2);
}

/* Pages 0 to 16 are an entry that has paid its rent. */
static void prepare_a_merge(unsigned rights)
{
    use(buffer(0), 16 * page, rights);
    use(buffer(0) + 14 * page, 3 * page, rights);
}

static void *base_of_the_next_miss(unsigned rights)
{
    return pinpool_reg_base(hold(buffer(0) + 12 * page, 8 * page, rights));
}

TEST(the_second_miss_on_an_entry_takes_it_in)
{
    open_pool(NULL);
    prepare_a_merge(0);
    assert_ptr_equal(base_of_the_next_miss(0), buffer(0));
    assert_int_equal(fake.live, 1);
}

TEST(but_not_if_that_would_give_a_page_a_new_right)
{
    open_pool(NULL);
    prepare_a_merge(PINPOOL_REMOTE_READ);
    assert_ptr_equal(base_of_the_next_miss(PINPOOL_REMOTE_WRITE), buffer(6));
}

TEST(nor_beyond_what_the_device_takes)
{
    fake.device.max_length = 18 * page;
    open_pool(NULL);
    prepare_a_merge(0);
    assert_ptr_equal(base_of_the_next_miss(0), buffer(6));
}

static void fail_once(struct fake_device *device)
{
    static bool failed;

    /* The first two calls unpin the entries that the merge takes in. */
    device->register_error = device->live == 0 && !failed ? -EFAULT : 0;
    failed |= device->register_error != 0;
}

TEST(a_merge_that_fails_is_followed_by_the_bare_request)
{
    open_pool(NULL);
    prepare_a_merge(0);
    fake.on_call = fail_once;
    assert_ptr_equal(base_of_the_next_miss(0), buffer(6));
}

TEST(neighbours_that_share_one_page_stay_apart)
{
    open_pool(NULL);
    for (size_t i = 0; i < 300; i++)
        use(buffer(0) + 100 + i * 7 % 100 * 4 * page, 4 * page, 0);
    assert_int_equal(fake.live, 100);
}

TEST(two_short_slices_in_a_row_are_merged_but_no_more)
{
    open_pool(NULL);
    for (size_t i = 0; i < 6; i++)
        use(buffer(0) + 100 + i * 2 * page, 2 * page, 0);
    assert_int_equal(fake.live, 3);
    use(buffer(0) + 200, 3 * page, 0);
    assert_int_equal(stats().hits, 1);
}

static uint64_t misses_in_passes(size_t first, size_t count, size_t passes)
{
    uint64_t before = stats().misses;

    for (size_t i = 0; i < count * passes; i++) {
        use(buffer(first + i % count), page, 0);
        use(buffer(first + i % count), page, 0); /* received, and sent on */
    }
    return stats().misses - before;
}

TEST(most_of_a_cycle_that_is_too_large_stays)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=100"));
    misses_in_passes(0, 110, 5);
    assert_in_range(misses_in_passes(0, 110, 100), 1000, 1500);
}

TEST(also_with_mixed_sizes)
{
    char limit[64];

    (void)snprintf(limit, sizeof limit, "mpool_rdma_rcache_size_limit=%zu", 4608 * page);
    open_pool(PARAMS("mpool=rdma", limit));
    for (size_t i = 0; i < (size_t)600 * 40; i++) /* about 5,100 pages in all */
        use(buffer(i % 600 * 16), (1 + i % 600 * 7 % 16) * page, 0);
    assert_in_range(stats().misses, 600, 600 * 40 / 4);
}

TEST(a_working_set_that_moves_on_is_taken_up_at_once)
{
    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=100"));
    for (size_t size = 2; size <= 100; size += 14) {
        misses_in_passes(0, 110, 20);
        assert_in_range(misses_in_passes(200 * size, size, 50), size, 2 * size + 30);
    }
}

TEST(pinpool_evict_takes_the_oldest_even_in_a_cycle)
{
    pinpool_reg_t *reg;
    size_t oldest = 0;

    open_pool(PARAMS("mpool=rdma", "mpool_rdma_rcache_count_limit=100"));
    misses_in_passes(0, 110, 20);
    assert_ok(pinpool_evict(pool));
    while (buffer(oldest) != fake.last_deregistered)
        assert_int_equal(pinpool_find(pool, buffer(oldest++), page, 0, &reg), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(range_reads_in_a_blob_that_fits_become_hits),
        POOL_TEST(a_parameter_turns_merging_off),
        POOL_TEST(a_sliding_window_registers_little_more_than_it_asks_for),
        POOL_TEST(the_second_miss_on_an_entry_takes_it_in),
        POOL_TEST(but_not_if_that_would_give_a_page_a_new_right),
        POOL_TEST(nor_beyond_what_the_device_takes),
        POOL_TEST(a_merge_that_fails_is_followed_by_the_bare_request),
        POOL_TEST(neighbours_that_share_one_page_stay_apart),
        POOL_TEST(two_short_slices_in_a_row_are_merged_but_no_more),
        POOL_TEST(most_of_a_cycle_that_is_too_large_stays),
        POOL_TEST(also_with_mixed_sizes),
        POOL_TEST(a_working_set_that_moves_on_is_taken_up_at_once),
        POOL_TEST(pinpool_evict_takes_the_oldest_even_in_a_cycle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

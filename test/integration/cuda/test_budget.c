/* SPDX-License-Identifier: BSD-3-Clause */
/* Each GPU's budget, the sweep and the flush. On a stand-in for libcuda, not on a GPU. */
#include "test/integration/cuda/fixture.h"

#include <sys/mman.h>

static pp_cu_address host_buffer(size_t size)
{
    return (pp_cu_address)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                               0);
}

static void use_new_ones(int gpu, size_t size, pp_cu_address *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        addresses[i] = allocate_on(gpu, size);
        use(addresses[i], size);
    }
}

TEST(the_oldest_without_a_hit_go_to_keep_the_limit)
{
    pp_cu_address addresses[4];

    open_pool(PARAMS("kind_cuda_size_limit=192K"));
    card.bar1_size = 3 * GRANULE;
    use_new_ones(0, GRANULE, addresses, 3);
    use(addresses[0], GRANULE);
    use_new_ones(0, GRANULE, addresses + 3, 1);
    assert_false(is_cached(addresses[1], GRANULE));
    assert_true(is_cached(addresses[0], GRANULE) && is_cached(addresses[2], GRANULE) &&
                is_cached(addresses[3], GRANULE));
    assert_int_equal(card.refused, 0);
}

TEST(each_gpu_has_its_own_budget)
{
    pp_cu_address first[2], second[6];

    open_pool(PARAMS("kind_cuda_size_limit=128K"));
    use_new_ones(0, GRANULE, first, 2);
    use_new_ones(1, GRANULE, second, 6);
    assert_true(is_cached(first[0], GRANULE) && is_cached(first[1], GRANULE));
    assert_true(is_cached(second[4], GRANULE) && is_cached(second[5], GRANULE));
    assert_eventually(card.live == 4);
}

TEST(a_small_allocation_counts_as_a_granule)
{
    pp_cu_address addresses[5];

    open_pool(PARAMS("kind_cuda_size_limit=128K"));
    use_new_ones(0, 100, addresses, 5);
    assert_eventually(card.live == 2);
    assert_true(is_cached(addresses[3], 100) && is_cached(addresses[4], 100));
}

TEST(the_count_is_limited_too)
{
    pp_cu_address addresses[5];

    open_pool(PARAMS("kind_cuda_count_limit=3", "kind_cuda_size_limit=unlimited"));
    use_new_ones(0, 100, addresses, 5);
    assert_eventually(card.live == 3);
    assert_true(is_cached(addresses[2], 100));
}

TEST(a_limit_of_zero_keeps_nothing)
{
    pinpool_t *other = open_another_pool(PARAMS("kind_cuda_count_limit=0"));
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(PARAMS("kind_cuda_size_limit=0"));
    use(address, GRANULE);
    use_in(other, address, GRANULE, 0);
    assert_int_equal(card.live, 0);
    assert_ok(pinpool_close(other));
}

TEST(two_pools_share_a_gpus_budget)
{
    pinpool_t *other = open_another_pool(PARAMS("kind_cuda_size_limit=128K"));
    pp_cu_address addresses[2];

    open_pool(PARAMS("kind_cuda_size_limit=128K"));
    use_new_ones(0, GRANULE, addresses, 2);
    use_in(other, addresses[0], GRANULE, 0);
    assert_eventually(card.live == 2);
    assert_ok(pinpool_close(other));
}

TEST(what_does_not_fit_is_registered_but_not_kept)
{
    pp_cu_address small = allocate(SORT_PLAIN, GRANULE);
    pp_cu_address large = allocate(SORT_PLAIN, 3 * GRANULE);

    open_pool(PARAMS("kind_cuda_size_limit=128K"));
    use(small, GRANULE);
    assert_int_equal(use(large, 3 * GRANULE), 2);
    assert_int_equal(card.live, 1);
    assert_true(is_cached(small, GRANULE));

    pinpool_reg_t *held = hold(large, 2 * GRANULE, 0);
    assert_int_equal(use(small, GRANULE), 4);
    assert_false(is_cached(small, GRANULE));
    assert_ok(pinpool_deregister(held));
}

/* By dma-buf, which pins nothing here. The stand-in's BAR1 is not known, so it counts as 256 MiB.
 */
TEST(the_default_is_a_quarter_of_bar1_and_half_of_that_is_registered_whole)
{
    pp_cu_address addresses[3];
    pp_cu_address larger = allocate(SORT_PLAIN, 32 * MIB + 1);

    card_take_dmabufs();
    open_pool(NULL);
    for (size_t i = 0; i < 3; i++) {
        addresses[i] = allocate(SORT_PLAIN, 32 * MIB);
        use(addresses[i], 1);
    }
    assert_eventually(card.bar1_used == 64 * MIB);
    use(larger, 1);
    assert_eventually(card.bar1_used == 32 * MIB + GRANULE);
}

TEST(no_more_than_a_tenth_of_the_gpu_is_registered_whole)
{
    card_take_dmabufs();
    open_pool(PARAMS("kind_cuda_size_limit=unlimited"));
    use(allocate(SORT_PLAIN, STAND_IN_MEMORY / 10 + 1), 1);
    assert_int_equal(card.bar1_used, GRANULE);
}

TEST(the_hosts_entries_are_left_alone)
{
    pp_cu_address host = host_buffer(GRANULE);
    pp_cu_address addresses[3];

    open_pool(PARAMS("mpool_rdma_rcache_size_limit=64K", "kind_cuda_size_limit=256K"));
    assert_int_equal(use(host, GRANULE), 1);
    use_new_ones(0, 2 * GRANULE, addresses, 3);
    use(allocate(SORT_STREAM_ORDERED, 2 * GRANULE), 2 * GRANULE);
    use_in(pool, addresses[0], 2 * GRANULE, PINPOOL_CACHE_BYPASS);
    use_in(pool, addresses[0], 2 * GRANULE, PINPOOL_FOREIGN_MEMORY);
    assert_int_equal(use(host, GRANULE), 1);
}

TEST(a_lack_of_host_bytes_leaves_the_gpus_entries_alone)
{
    pp_cu_address address;

    open_pool(PARAMS("mpool_rdma_rcache_size_limit=64K"));
    use_new_ones(0, GRANULE, &address, 1);
    for (int i = 0; i < 3; i++)
        use(host_buffer(GRANULE), GRANULE);
    assert_int_equal(use(address, GRANULE), 1);
}

static void fill_bar1(void)
{
    pp_cu_address host = host_buffer(GRANULE);
    pp_cu_address other_gpu, addresses[5];

    open_pool(NULL);
    card.bar1_size = 3 * GRANULE;
    use(host, GRANULE);
    use_new_ones(1, GRANULE, &other_gpu, 1);
    use_new_ones(0, GRANULE, addresses, 5);
    assert_true(card.refused > 0);
    assert_true(is_cached(addresses[4], GRANULE));
    assert_int_equal(use(host, GRANULE), 1);
    assert_int_equal(use(other_gpu, GRANULE), 2);
}

TEST(a_full_bar1_that_says_efault_evicts_that_gpus_entries)
{
    fill_bar1();
}

TEST(so_does_one_that_says_enomem_to_a_dmabuf)
{
    card_take_dmabufs();
    fill_bar1();
}

TEST(a_bar1_full_of_held_registrations_fails_the_request)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    pp_cu_address host = host_buffer(GRANULE);

    open_pool(NULL);
    card.bar1_size = GRANULE;
    use(host, GRANULE);
    pinpool_reg_t *held = hold(allocate(SORT_PLAIN, GRANULE), GRANULE, 0);
    int error = try_register(address, GRANULE);
    assert_ok(pinpool_deregister(held));
    assert_int_equal(error, -EFAULT);
    assert_int_equal(use(address, GRANULE), 3);
    assert_int_equal(use(host, GRANULE), 1);
}

TEST(a_request_that_fits_in_bar1_is_served_though_its_allocation_does_not)
{
    open_pool(NULL);
    card.bar1_size = GRANULE;
    assert_int_equal(use(allocate(SORT_PLAIN, 4 * GRANULE), 100), 1);
}

TEST(the_sweep_deregisters_freed_memory_without_a_call)
{
    pp_cu_address large[2], small[2];

    open_pool(PARAMS("kind_cuda_sweep_ms=5"));
    use_new_ones(0, GRANULE, large, 2);
    use_new_ones(1, 100, small, 2);
    MUST(cu.cuMemFree(large[0]));
    MUST(cu.cuMemFree(small[0]));
    assert_eventually(card.live == 2);
    assert_int_equal(use(large[1], GRANULE), 2);
    assert_int_equal(use(small[1], 100), 4);
    MUST(cu.cuMemFree(large[1]));
    MUST(cu.cuMemFree(small[1]));
    assert_eventually(card.live == 0);

    use_new_ones(0, GRANULE, large, 1); /* the sweep starts again */
    MUST(cu.cuMemFree(large[0]));
    assert_eventually(card.live == 0);
}

TEST(the_sweep_leaves_a_held_registration_pinned)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    pp_cu_address idle;

    open_pool(PARAMS("kind_cuda_sweep_ms=5"));
    pinpool_reg_t *held = hold(address, GRANULE, 0);
    use_new_ones(0, GRANULE, &idle, 1);
    fill(address, 0xaa, GRANULE);
    MUST(cu.cuMemFree(address));
    MUST(cu.cuMemFree(idle));
    assert_eventually(card.live == 1);
    assert_int_equal(card_read(held, address), 0xaa);
    assert_ok(pinpool_deregister(held));
    assert_eventually(card.live == 0);
}

TEST(a_flush_of_the_kind_deregisters_before_it_returns)
{
    pp_cu_address host = host_buffer(GRANULE);
    pp_cu_address addresses[2];

    open_pool(NULL);
    use(host, GRANULE);
    use_new_ones(0, GRANULE, addresses, 1);
    use_new_ones(1, GRANULE, addresses + 1, 1);
    MUST(cu.cuMemFree(addresses[0]));
    assert_int_equal(card.bar1_used, 2 * GRANULE);
    assert_ok(pinpool_flush_kind(pool, "cuda"));
    assert_int_equal(card.bar1_used, 0);
    assert_int_equal(use(host, GRANULE), 1);
    assert_int_equal(use(addresses[1], GRANULE), 4);
}

TEST(a_flush_of_a_range_reaches_gpu_memory)
{
    pp_cu_address addresses[2];

    open_pool(NULL);
    use_new_ones(0, GRANULE, addresses, 2);
    assert_ok(pinpool_flush(pool, (void *)addresses[0], GRANULE));
    assert_int_equal(card.live, 1);
    assert_true(is_cached(addresses[1], GRANULE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(the_oldest_without_a_hit_go_to_keep_the_limit),
        CUDA_TEST(each_gpu_has_its_own_budget),
        CUDA_TEST(a_small_allocation_counts_as_a_granule),
        CUDA_TEST(the_count_is_limited_too),
        CUDA_TEST(a_limit_of_zero_keeps_nothing),
        CUDA_TEST(two_pools_share_a_gpus_budget),
        CUDA_TEST(what_does_not_fit_is_registered_but_not_kept),
        CUDA_TEST(the_default_is_a_quarter_of_bar1_and_half_of_that_is_registered_whole),
        CUDA_TEST(no_more_than_a_tenth_of_the_gpu_is_registered_whole),
        CUDA_TEST(the_hosts_entries_are_left_alone),
        CUDA_TEST(a_lack_of_host_bytes_leaves_the_gpus_entries_alone),
        CUDA_TEST(a_full_bar1_that_says_efault_evicts_that_gpus_entries),
        CUDA_TEST(so_does_one_that_says_enomem_to_a_dmabuf),
        CUDA_TEST(a_bar1_full_of_held_registrations_fails_the_request),
        CUDA_TEST(a_request_that_fits_in_bar1_is_served_though_its_allocation_does_not),
        CUDA_TEST(the_sweep_deregisters_freed_memory_without_a_call),
        CUDA_TEST(the_sweep_leaves_a_held_registration_pinned),
        CUDA_TEST(a_flush_of_the_kind_deregisters_before_it_returns),
        CUDA_TEST(a_flush_of_a_range_reaches_gpu_memory),
    };

    return cmocka_run_group_tests(tests, start_stand_in, NULL);
}

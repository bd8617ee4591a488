/* SPDX-License-Identifier: BSD-3-Clause */
/* GPU memory that the card gets as a dma-buf. On a stand-in for libcuda, not on a GPU. The exports
   are real dma-bufs only where /dev/udmabuf can be opened, and memfds elsewhere. */
#include "test/integration/cuda/fixture.h"

#include <dirent.h>

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void open_importing_pool(const char *const *params)
{
    card_take_dmabufs();
    open_pool(params);
}

TEST(an_allocation_is_exported_once_and_anew_after_a_free)
{
    pp_cu_address address = allocate(SORT_PLAIN, 2 * GRANULE);

    open_importing_pool(NULL);
    pinpool_reg_t *old = hold(address + GRANULE, 1, 0);
    assert_int_equal(use(address, 2 * GRANULE), 1);
    MUST(cu.cuMemFree(address));
    assert_int_equal(allocate(SORT_PLAIN, 2 * GRANULE), address);
    assert_false(is_fresh(old, address, 2 * GRANULE));
    assert_ok(pinpool_deregister(old));
    assert_int_equal(use(address, 2 * GRANULE), 2);
    assert_int_equal(card.imported, 2);
    assert_int_equal(driver->export_flags, 0);
}

TEST(a_part_has_the_right_offset)
{
    pp_cu_address address = allocate(SORT_PLAIN, 4 * GRANULE);

    open_importing_pool(PARAMS("kind_cuda_whole_limit=0"));
    use(address + 2 * GRANULE + 5001, 3);
    use_in(pool, address + GRANULE + 5001, 3, PINPOOL_EXACT);
    use_in(pool, address + 5001, 5000, PINPOOL_CACHE_BYPASS);
    assert_int_equal(card.imported, 3);
}

TEST(a_small_allocation_is_exported_though_its_page_starts_in_freed_memory)
{
    pp_cu_address first = allocate_on(1, 100);
    pp_cu_address second = allocate_on(1, 100);

    MUST(cu.cuMemFree(first));
    open_importing_pool(NULL);
    assert_int_equal(use(second, 100), 1);
    assert_int_equal(use(second, 100), 1);
    assert_int_equal(card.imported, 1);
}

static void use_a_granule(pp_cu_address address)
{
    use(address, GRANULE);
}

TEST(a_thread_without_a_context_exports_each_sort)
{
    pp_cu_context context;

    MUST(cu.cuCtxGetCurrent(&context));
    use_gpu(1);
    open_importing_pool(NULL);
    on_a_new_thread(use_a_granule, allocate(SORT_PLAIN, GRANULE));
    on_a_new_thread(use_a_granule, allocate(SORT_STREAM_ORDERED, GRANULE));
    on_a_new_thread(use_a_granule, allocate(SORT_MAPPED, GRANULE));
    MUST(cu.cuCtxSetCurrent(context));
    assert_int_equal(card.imported, 3);
    assert_int_equal(card.live, 1);
}

TEST(the_card_gets_the_address_if_either_side_lacks_dmabuf)
{
    open_importing_pool(NULL);
    driver->cannot_export = true;
    use_a_granule(allocate(SORT_PLAIN, GRANULE));
    driver->cannot_export = false;
    card.import_error = -EOPNOTSUPP;
    use_a_granule(allocate(SORT_PLAIN, GRANULE));
    assert_int_equal(card.live, 2);
    assert_int_equal(card.imported, 0);
    assert_int_equal(card_dmabufs_alive(), 0);
    assert_int_equal(warnings, 0);
}

TEST(no_descriptor_is_left_open)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    const int errors[] = {0, -ENOMEM, -EINVAL, -EOPNOTSUPP};

    open_importing_pool(NULL);
    use_a_granule(address); /* starts the library's threads */
    int before = open_descriptors();
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++) {
        assert_ok(pinpool_flush_kind(pool, "cuda"));
        card.import_error = errors[i];
        assert_int_equal(try_register(address, GRANULE) == 0,
                         errors[i] == 0 || errors[i] == -EOPNOTSUPP);
        assert_int_equal(open_descriptors(), before);
    }
}

TEST(the_sweep_lets_the_dmabuf_of_freed_memory_go)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    bool is_real = access("/dev/udmabuf", R_OK | W_OK) == 0;

    print_message("The exports are %s.\n", is_real ? "udmabufs" : "memfds");
    open_importing_pool(PARAMS("kind_cuda_sweep_ms=5"));
    use_a_granule(address);
    assert_int_equal(card_dmabufs_alive(), is_real);
    MUST(cu.cuMemFree(address));
    assert_eventually(card.live == 0 && card_dmabufs_alive() == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(an_allocation_is_exported_once_and_anew_after_a_free),
        CUDA_TEST(a_part_has_the_right_offset),
        CUDA_TEST(a_small_allocation_is_exported_though_its_page_starts_in_freed_memory),
        CUDA_TEST(a_thread_without_a_context_exports_each_sort),
        CUDA_TEST(the_card_gets_the_address_if_either_side_lacks_dmabuf),
        CUDA_TEST(no_descriptor_is_left_open),
        CUDA_TEST(the_sweep_lets_the_dmabuf_of_freed_memory_go),
    };

    return cmocka_run_group_tests(tests, start_stand_in, NULL);
}

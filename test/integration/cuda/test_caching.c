/* SPDX-License-Identifier: BSD-3-Clause */
/* What is cached of CUDA memory, and how it is checked. On a stand-in for libcuda, not on a GPU. */
#include "test/integration/cuda/fixture.h"

#include <pthread.h>
#include <sys/mman.h>

#define THREADS 3
#define ROUNDS 150

static void free_and_allocate_again(pp_cu_address address, size_t size)
{
    MUST(cu.cuMemFree(address));
    assert_int_equal(allocate(SORT_PLAIN, size), address);
}

TEST(the_stand_in_shows_stale_bytes)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    pinpool_reg_t *old = hold(address, GRANULE, 0);
    fill(address, 0xaa, GRANULE);
    free_and_allocate_again(address, GRANULE);
    fill(address, 0xbb, GRANULE);
    assert_int_equal(card_read(old, address), 0xaa);
    assert_false(is_fresh(old, address, GRANULE));
    assert_int_equal(use(address, GRANULE), 2);
    assert_ok(pinpool_deregister(old));
    assert_eventually(card.live == 1);
}

TEST(an_allocation_is_registered_once_and_whole)
{
    pp_cu_address address = allocate(SORT_PLAIN, 3 * GRANULE);

    open_pool(NULL);
    assert_int_equal(use(address + GRANULE + 7, 100), 1);
    assert_int_equal(use(address, 3 * GRANULE), 1);
    assert_int_equal(use(address + 3 * GRANULE - 1, 1), 1);
    assert_int_equal(stats().hits, 2);
    assert_int_equal(stats().misses, 1);
    assert_int_equal(warnings, 0);
}

TEST(a_stream_pins_each_allocation_and_copies_none)
{
    pp_cu_address first = allocate(SORT_PLAIN, GRANULE);
    pp_cu_address second = allocate(SORT_PLAIN, GRANULE);
    char header[] = "host";
    const struct iovec iov[] = {
        {header, sizeof header}, {(void *)(first + GRANULE - 100), 100}, {(void *)second, 100}};
    const struct pinpool_piece *piece;
    pinpool_stream_t *stream;

    assert_int_equal(second, first + GRANULE);
    open_pool(NULL);
    assert_ok(pinpool_stream_open(pool, iov, 3, PINPOOL_LOCAL_WRITE, &stream));
    assert_ok(pinpool_stream_next(stream, 0, &piece));
    assert_int_equal(piece->length, sizeof header);
    for (int i = 1; i < 3; i++) {
        assert_ok(pinpool_stream_next(stream, 0, &piece));
        assert_ptr_equal(piece->addr, iov[i].iov_base);
        assert_int_equal(piece->length, 100);
        assert_true(is_fresh(piece->reg, (pp_cu_address)piece->addr, 100));
    }
    assert_ok(pinpool_stream_close(stream));
    assert_true(is_cached(first, GRANULE) && is_cached(second, GRANULE));
}

TEST(a_hit_is_one_call_of_the_driver)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    use(address, GRANULE);
    unsigned calls = driver->calls;
    assert_int_equal(use(address + 1, 1), 1);
    assert_int_equal(driver->calls, calls + 1);
}

TEST(private_memory_never_enters_the_driver)
{
    void *host = mmap(NULL, GRANULE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    open_pool(NULL);
    use(allocate(SORT_PLAIN, GRANULE), GRANULE);
    unsigned calls = driver->calls;
    assert_int_equal(use((pp_cu_address)host, GRANULE), 2);
    assert_int_equal(use((pp_cu_address)host, GRANULE), 2);
    assert_int_equal(driver->calls, calls);
    munmap(host, GRANULE);
}

TEST(an_address_that_comes_back_is_registered_again)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    for (unsigned round = 1; round <= 4; round++) {
        assert_int_equal(use(address, GRANULE), round);
        assert_int_equal(use(address, GRANULE), round);
        free_and_allocate_again(address, GRANULE);
    }
    assert_false(is_cached(address, GRANULE));
    assert_int_equal(stats().invalidations, 4);
    assert_eventually(card.live == 0);
}

TEST(one_allocation_may_become_two_and_one_again)
{
    pp_cu_address address = allocate(SORT_PLAIN, 2 * GRANULE);

    open_pool(NULL);
    use(address, 2 * GRANULE);
    free_and_allocate_again(address, GRANULE);
    assert_int_equal(allocate(SORT_PLAIN, GRANULE), address + GRANULE);
    assert_int_equal(use(address + GRANULE, GRANULE), 2);
    assert_int_equal(use(address, GRANULE), 3);
    MUST(cu.cuMemFree(address + GRANULE));
    free_and_allocate_again(address, 2 * GRANULE);
    assert_int_equal(use(address, 2 * GRANULE), 4);
    assert_int_equal(use(address + GRANULE, 1), 4);
}

TEST(freed_memory_is_not_served)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    use(address, GRANULE);
    MUST(cu.cuMemFree(address));
    assert_int_equal(try_register(address, GRANULE), -EFAULT);
    assert_eventually(card.live == 0);
}

TEST(small_neighbours_in_one_page_are_kept_apart)
{
    pp_cu_address first = allocate(SORT_PLAIN, 300);
    pp_cu_address second = allocate(SORT_PLAIN, 300);

    assert_int_equal(second, first + 512);
    open_pool(NULL);
    for (int round = 0; round < 3; round++) {
        assert_int_equal(use(second, 300), 1);
        assert_int_equal(use(first, 300), 2);
    }
    free_and_allocate_again(first, 300);
    assert_int_equal(use(first, 300), 3);
    assert_int_equal(use(second, 300), 1);
    MUST(cu.cuMemFree(second));
    free_and_allocate_again(first, 1024);
    assert_int_equal(use(second, 300), 4);
    MUST(cu.cuMemFree(first));
}

TEST(a_request_across_two_allocations_is_not_cached)
{
    pp_cu_address first = allocate(SORT_PLAIN, GRANULE);
    pp_cu_address second = allocate(SORT_PLAIN, GRANULE);

    assert_int_equal(second, first + GRANULE);
    open_pool(NULL);
    assert_int_equal(use(first, GRANULE), 1);
    assert_int_equal(use(second, GRANULE), 2);
    assert_int_equal(use(second - 8, 16), 3);
    free_and_allocate_again(second, GRANULE);
    assert_int_equal(use(second - 8, 16), 4);
    assert_int_equal(use(first, GRANULE), 1);
}

TEST(of_a_large_allocation_only_granules_are_registered)
{
    pp_cu_address address = allocate(SORT_PLAIN, 4 * GRANULE + 100);

    open_pool(PARAMS("kind_cuda_whole_limit=256K"));
    assert_int_equal(use(address + GRANULE + 5000, 10), 1);
    assert_int_equal(card.bar1_used, GRANULE);
    assert_int_equal(use(address + GRANULE, GRANULE), 1);
    pinpool_reg_t *last = hold(address + 4 * GRANULE + 50, 10, 0);
    assert_int_equal(handle_of(last)->start, address + 4 * GRANULE);
    assert_int_equal(handle_of(last)->length, 100);
    assert_ok(pinpool_deregister(last));
    free_and_allocate_again(address, 4 * GRANULE + 100);
    assert_int_equal(use(address + GRANULE, GRANULE), 3);
    assert_int_equal(use(address + 4 * GRANULE, 100), 4);
}

TEST(an_exact_request_is_not_widened_but_is_checked)
{
    pp_cu_address address = allocate(SORT_PLAIN, 2 * GRANULE);

    open_pool(NULL);
    pinpool_reg_t *reg = hold(address + 100, 200, PINPOOL_EXACT);
    assert_int_equal(handle_of(reg)->start, address + 100);
    assert_int_equal(handle_of(reg)->length, 200);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(use_in(pool, address + 100, 200, PINPOOL_EXACT), 1);
    free_and_allocate_again(address, 2 * GRANULE);
    assert_int_equal(use_in(pool, address + 100, 200, PINPOOL_EXACT), 2);
}

TEST(more_rights_and_vouching_do_not_escape_the_check)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    const unsigned flags = PINPOOL_REMOTE_WRITE | PINPOOL_TRUST_MAPPING;

    open_pool(NULL);
    assert_int_equal(use(address, GRANULE), 1);
    assert_int_equal(use_in(pool, address, GRANULE, flags), 2);
    assert_int_equal(use_in(pool, address, GRANULE, flags), 2);
    free_and_allocate_again(address, GRANULE);
    assert_int_equal(use_in(pool, address, GRANULE, flags), 3);
}

TEST(foreign_memory_is_still_never_examined)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    unsigned calls = driver->calls;
    assert_int_equal(use_in(pool, address, GRANULE, PINPOOL_FOREIGN_MEMORY), 1);
    assert_int_equal(use_in(pool, address, GRANULE, PINPOOL_FOREIGN_MEMORY), 2);
    assert_int_equal(driver->calls, calls);
}

static unsigned syncs_memops(pp_cu_address address)
{
    unsigned on = 0;

    MUST(cu.cuPointerGetAttribute(&on, PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
    return on;
}

TEST(sync_memops_is_set_once_for_each_allocation_even_with_caching_off)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    unsigned calls = driver->sync_memops_calls;

    open_pool(PARAMS("mpi_leave_pinned=false"));
    assert_false(syncs_memops(address));
    assert_int_equal(use(address, 100), 1);
    assert_int_equal(use(address, 100), 2);
    assert_true(syncs_memops(address));
    assert_int_equal(driver->sync_memops_calls, calls + 1);
    free_and_allocate_again(address, GRANULE);
    use(address, 100);
    assert_true(syncs_memops(address));
}

TEST(chunks_that_refuse_sync_memops_get_one_warning)
{
    pp_cu_address address = allocate(SORT_MAPPED, GRANULE);

    open_pool(NULL);
    driver->context_flags = PP_CU_CTX_SYNC_MEMOPS;
    use(address, GRANULE);
    assert_int_equal(warnings, 0);
    driver->context_flags = 0;
    use(address, GRANULE);
    use(address, GRANULE);
    assert_int_equal(warnings, 1);
    assert_contains(last_warning, "(error 801)");
    assert_contains(last_warning, "CU_CTX_SYNC_MEMOPS");
}

static void replace_the_middle_chunk(void)
{
    pp_cu_address base = reserve(3 * GRANULE);
    unsigned serial = card.registered;

    for (size_t i = 0; i < 3; i++)
        map_new_chunk(base + i * GRANULE, GRANULE);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(use(base, 2 * GRANULE), ++serial);
        assert_int_equal(use(base + GRANULE, GRANULE), ++serial);
        MUST(cu.cuMemUnmap(base + GRANULE, GRANULE));
        map_new_chunk(base + GRANULE, GRANULE);
    }
    assert_int_equal(card.live, 0);
}

TEST(mapped_chunks_are_never_cached)
{
    open_pool(NULL);
    replace_the_middle_chunk();
    driver->chunks_have_a_context = true;
    replace_the_middle_chunk();
}

TEST(stream_ordered_memory_is_never_cached)
{
    pp_cu_address address = allocate(SORT_STREAM_ORDERED, GRANULE);

    open_pool(NULL);
    assert_int_equal(use(address, GRANULE), 1);
    assert_int_equal(card.live, 0);
    MUST(cu.cuMemFreeAsync(address, NULL));
    assert_int_equal(allocate(SORT_STREAM_ORDERED, GRANULE), address);
    assert_int_equal(use(address, GRANULE), 2);
}

TEST(managed_memory_is_refused)
{
    pp_cu_address address = allocate(SORT_MANAGED, GRANULE);

    open_pool(NULL);
    assert_int_equal(try_register(address + 100, 100), -EOPNOTSUPP);
    assert_contains(pinpool_last_error(), "CUDA managed memory");
    assert_int_equal(card.registered, 0);
}

TEST(pinned_host_memory_is_the_hosts)
{
    pp_cu_address address = allocate(SORT_HOST, GRANULE);

    open_pool(PARAMS("mpool_rdma_rcache_size_limit=32K"));
    assert_int_equal(try_register(address, GRANULE), -E2BIG);
    assert_false(syncs_memops(address));
}

static unsigned serials[2];
static pp_cu_context context_afterwards;

static void use_twice(pp_cu_address address)
{
    serials[0] = use(address, 100);
    serials[1] = use(address, GRANULE);
    MUST(cu.cuCtxGetCurrent(&context_afterwards));
}

TEST(a_thread_needs_no_context_and_is_left_without_one)
{
    pp_cu_address plain = allocate_on(1, 2 * GRANULE);
    pp_cu_address ordered = allocate(SORT_STREAM_ORDERED, GRANULE);

    open_pool(NULL);
    on_a_new_thread(use_twice, plain);
    assert_true(serials[0] == 1 && serials[1] == 1 && syncs_memops(plain));
    assert_null(context_afterwards);
    on_a_new_thread(use_twice, ordered);
    assert_true(serials[0] == 2 && serials[1] == 3 && syncs_memops(ordered));
    assert_null(context_afterwards);
}

TEST(a_thread_keeps_the_context_of_another_gpu)
{
    pp_cu_context before;

    MUST(cu.cuCtxGetCurrent(&before));
    open_pool(NULL);
    use_twice(allocate_on(1, GRANULE));
    assert_ptr_equal(context_afterwards, before);
}

TEST(no_context_is_created)
{
    pp_cu_context context;

    MUST(cu.cuCtxGetCurrent(&context));
    use_gpu(1);
    pp_cu_address address = allocate(SORT_MAPPED, GRANULE);
    MUST(cu.cuCtxSetCurrent(context));
    int references = atomic_exchange(&driver->context_references[1], 0);
    unsigned created = driver->contexts_created;
    open_pool(NULL);
    use(address, GRANULE);
    driver->context_references[1] = references;
    assert_int_equal(driver->contexts_created, created);
}

TEST(nothing_is_served_once_the_driver_has_shut_down)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    use(address, GRANULE);
    driver->error = PP_CUDA_ERROR_DEINITIALIZED;
    assert_false(is_cached(address, GRANULE));
    assert_eventually(card.live == 0);
}

static pp_cu_context main_context;

/* Gives the number of faults, since cmocka's assertions are for one thread. The threads take over
   each other's addresses. */
static void *churn(void *argument)
{
    uintptr_t faults = 0;

    MUST(cu.cuCtxSetCurrent(main_context));
    for (int round = 0; round < ROUNDS; round++) {
        pp_cu_address address = allocate_on((int)((uintptr_t)argument % STAND_IN_GPUS), 600);
        for (int again = 0; again < 2; again++) {
            pinpool_reg_t *reg;
            if (pinpool_register(pool, (void *)address, 600, PINPOOL_LOCAL_WRITE, &reg) != 0)
                return (void *)UINTPTR_MAX;
            faults += !is_fresh(reg, address, 600) + (pinpool_deregister(reg) != 0);
        }
        MUST(cu.cuMemFree(address));
    }
    return (void *)faults;
}

TEST(threads_free_and_allocate_beside_the_sweep)
{
    pthread_t threads[THREADS];
    void *faults[THREADS];

    MUST(cu.cuCtxGetCurrent(&main_context));
    open_pool(PARAMS("kind_cuda_sweep_ms=1", "kind_cuda_count_limit=2"));
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_ok(pthread_create(&threads[i], NULL, churn, (void *)i));
    for (size_t i = 0; i < THREADS; i++)
        assert_ok(pthread_join(threads[i], &faults[i]));
    for (size_t i = 0; i < THREADS; i++)
        assert_null(faults[i]);
    assert_true(stats().hits > 0);
    assert_eventually(card.live == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(the_stand_in_shows_stale_bytes),
        CUDA_TEST(an_allocation_is_registered_once_and_whole),
        CUDA_TEST(a_stream_pins_each_allocation_and_copies_none),
        CUDA_TEST(a_hit_is_one_call_of_the_driver),
        CUDA_TEST(private_memory_never_enters_the_driver),
        CUDA_TEST(an_address_that_comes_back_is_registered_again),
        CUDA_TEST(one_allocation_may_become_two_and_one_again),
        CUDA_TEST(freed_memory_is_not_served),
        CUDA_TEST(small_neighbours_in_one_page_are_kept_apart),
        CUDA_TEST(a_request_across_two_allocations_is_not_cached),
        CUDA_TEST(of_a_large_allocation_only_granules_are_registered),
        CUDA_TEST(an_exact_request_is_not_widened_but_is_checked),
        CUDA_TEST(more_rights_and_vouching_do_not_escape_the_check),
        CUDA_TEST(foreign_memory_is_still_never_examined),
        CUDA_TEST(sync_memops_is_set_once_for_each_allocation_even_with_caching_off),
        CUDA_TEST(chunks_that_refuse_sync_memops_get_one_warning),
        CUDA_TEST(mapped_chunks_are_never_cached),
        CUDA_TEST(stream_ordered_memory_is_never_cached),
        CUDA_TEST(managed_memory_is_refused),
        CUDA_TEST(pinned_host_memory_is_the_hosts),
        CUDA_TEST(a_thread_needs_no_context_and_is_left_without_one),
        CUDA_TEST(a_thread_keeps_the_context_of_another_gpu),
        CUDA_TEST(no_context_is_created),
        CUDA_TEST(nothing_is_served_once_the_driver_has_shut_down),
        CUDA_TEST(threads_free_and_allocate_beside_the_sweep),
    };

    return cmocka_run_group_tests(tests, start_stand_in, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* How the component comes by libcuda. On a stand-in for it, not on a GPU. The tests follow one
   program's life, so their order matters: not loaded, loaded, initialised, closed. */
#include "test/integration/cuda/fixture.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>

static _Atomic unsigned loader_calls, dlopens;
static void *library;

/* The library's calls come to these two. */
void *dlopen(const char *file, int mode)
{
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");

    loader_calls++;
    dlopens++;
    return real(file, mode);
}

int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    __typeof__(dl_iterate_phdr) *real = dlsym(RTLD_NEXT, "dl_iterate_phdr");

    loader_calls++;
    return real(callback, data);
}

/* The address looks like a GPU's, so the kind is asked. It declines, and the card then refuses. */
static void miss_in_reserved_memory(void)
{
    void *reserved = mmap(NULL, GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_int_equal(try_register((pp_cu_address)reserved, GRANULE), -EFAULT);
    munmap(reserved, GRANULE);
}

static void in_a_child(bool (*work)(void))
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1); /* or a failure would go on to the next test */
        bool passed = card_open() == 0;
        card.gpus = driver;
        open_pool(NULL);
        _exit(passed && work() ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(without_libcuda_nothing_is_loaded_or_said)
{
    open_pool(NULL);
    unsigned before = dlopens;
    miss_in_reserved_memory();
    assert_int_equal(dlopens, before);
    assert_int_equal(warnings, 0);
}

static bool old_driver_gets_one_warning(void)
{
    if (!dlopen(OLD_DRIVER_FILE, RTLD_LAZY))
        return false;
    miss_in_reserved_memory();
    miss_in_reserved_memory();
    return warnings == 1 && strstr(last_warning, "CUDA 11.7");
}

TEST(a_driver_that_is_too_old_is_reported)
{
    in_a_child(old_driver_gets_one_warning);
}

static bool starts_cuda_and_is_cached(void)
{
    MUST(cu.cuInit(0));
    use_gpu(0);
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    unsigned serial = use(address, GRANULE);
    return use(address, GRANULE) == serial;
}

static bool loads_cuda_after_the_first_miss(void)
{
    miss_in_reserved_memory();
    load_stand_in();
    return starts_cuda_and_is_cached();
}

TEST(libcuda_may_be_loaded_after_the_pool_was_opened)
{
    in_a_child(loads_cuda_after_the_first_miss);
}

TEST(the_driver_is_never_initialised)
{
    library = load_stand_in();
    open_pool(NULL);
    miss_in_reserved_memory();
    assert_true(driver->calls > 0);
    assert_int_equal(driver->inits, 0);
    assert_int_equal(warnings, 0);
}

TEST(a_stub_that_answers_error_34_does_no_harm)
{
    unsigned calls = driver->calls;

    driver->error = PP_CUDA_ERROR_STUB_LIBRARY;
    open_pool(NULL);
    miss_in_reserved_memory();
    assert_true(driver->calls > calls);
    assert_int_equal(warnings, 0);
}

TEST(a_child_may_start_a_driver_that_its_parent_only_loaded)
{
    in_a_child(starts_cuda_and_is_cached);
}

TEST(the_program_may_initialise_it_late)
{
    open_pool(NULL);
    miss_in_reserved_memory();
    assert_true(starts_cuda_and_is_cached());
}

TEST(the_kind_is_off_unless_named)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);
    unsigned calls = driver->calls;

    assert_ok(pinpool_open(&card.device, PARAMS("mpool=rdma"), &pool));
    assert_int_equal(use(address, GRANULE), 1);
    assert_int_equal(use(address, GRANULE), 2);
    assert_int_equal(driver->calls, calls);
}

TEST(neither_a_hit_nor_a_later_miss_calls_the_loader)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    use(address, GRANULE);
    unsigned before = loader_calls;
    assert_true(before > 0);
    assert_int_equal(use(address, GRANULE), 1);
    assert_int_equal(use(allocate(SORT_PLAIN, GRANULE), GRANULE), 2);
    assert_int_equal(loader_calls, before);
}

static bool leaves_the_driver_alone(void)
{
    unsigned calls = driver->calls;

    miss_in_reserved_memory();
    return driver->calls == calls;
}

TEST(a_child_never_enters_its_parents_driver)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    use(address, GRANULE);
    in_a_child(leaves_the_driver_alone);
    assert_int_equal(use(address, GRANULE), 1);
}

TEST(the_program_may_close_libcuda)
{
    pp_cu_address address = allocate(SORT_PLAIN, GRANULE);

    open_pool(NULL);
    use(address, GRANULE);
    assert_ok(dlclose(library));
    assert_int_equal(use(address, GRANULE), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(without_libcuda_nothing_is_loaded_or_said),
        CUDA_TEST(a_driver_that_is_too_old_is_reported),
        CUDA_TEST(libcuda_may_be_loaded_after_the_pool_was_opened),
        CUDA_TEST(the_driver_is_never_initialised),
        CUDA_TEST(a_stub_that_answers_error_34_does_no_harm),
        CUDA_TEST(a_child_may_start_a_driver_that_its_parent_only_loaded),
        CUDA_TEST(the_program_may_initialise_it_late),
        CUDA_TEST(the_kind_is_off_unless_named),
        CUDA_TEST(neither_a_hit_nor_a_later_miss_calls_the_loader),
        CUDA_TEST(a_child_never_enters_its_parents_driver),
        CUDA_TEST(the_program_may_close_libcuda),
    };

    print_message("These tests run on a stand-in for libcuda, not on a GPU.\n");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

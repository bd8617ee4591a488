/* SPDX-License-Identifier: BSD-3-Clause */
/* The method that this kernel gets, and the maps file behind it, give the same right answers. */
#include "opal/sys/mappings/mappings.h"
#include "opal/util/pages.h"
#include "test/support/testing.h"

#include <pinpool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define RESERVE_PAGES 1000

static enum pp_mappings_method methods[2] = {[1] = PP_MAPPINGS_READ};

static int open_methods(void **state)
{
    (void)state;
    return pp_mappings_open(&methods[0]);
}

/* With inaccessible memory on both sides, so that it merges with nothing. */
static char *map_alone(size_t pages, int rights, int flags, int fd)
{
    char *area = mmap(NULL, (2 + pages + RESERVE_PAGES) * pp_page_size, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = area + pp_page_size;

    assert_ptr_equal(mmap(start, pages * pp_page_size, rights, flags | MAP_FIXED, fd, 0), start);
    assert_ok(munmap(start + (pages + RESERVE_PAGES) * pp_page_size, pp_page_size));
    return start;
}

static void assert_found(const char *start, size_t pages, enum pp_backing backing, bool writable)
{
    const size_t tried[] = {0, pages / 3, pages - 1};

    for (size_t i = 0; i < 6; i++) {
        struct pp_mapping found;

        assert_true(
            pp_mapping_at(methods[i % 2], (uintptr_t)start + tried[i / 2] * pp_page_size, &found));
        assert_int_equal(found.start, start);
        assert_int_equal(found.end, start + pages * pp_page_size);
        assert_int_equal(found.backing, backing);
        if (backing == PP_BACKING_PRIVATE)
            assert_int_equal(found.writable, writable);
    }
}

TEST(the_guests_kernel_is_probed)
{
    if (getenv("PINPOOL_TEST_GUEST"))
        assert_int_not_equal(methods[0], PP_MAPPINGS_READ);
}

static void set_overcommit(const char *mode)
{
    FILE *file = fopen("/proc/sys/vm/overcommit_memory", "we");

    assert_non_null(file);
    assert_ok(fputs(mode, file) < 0 || fclose(file));
}

/* It changes a setting of the whole machine, so it runs in the guest only. */
TEST(strict_overcommit_rules_out_the_probe)
{
    enum pp_mappings_method strict;

    set_overcommit("2");
    int error = pp_mappings_open(&strict);
    set_overcommit("0");
    assert_ok(error);
    assert_int_not_equal(strict, PP_MAPPINGS_PROBE);
}

TEST(private_memory_of_any_size)
{
    const size_t sizes[] = {1, 2, 3, 4, 5, 64, 255, 256, 257, 10007};

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int rights = i % 3 ? READ_WRITE : PROT_READ;
        char *start = map_alone(sizes[i], rights, MAP_PRIVATE | MAP_ANONYMOUS, -1);

        assert_found(start, sizes[i], PP_BACKING_PRIVATE, rights == READ_WRITE);
    }
}

TEST(locked_memory)
{
    char *start = map_alone(2, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1);

    assert_found(start, 2, PP_BACKING_PRIVATE, true);
}

TEST(shared_memory_and_files)
{
    char name[200] = "";
    int file = memfd_create(memset(name, '\n', sizeof name - 1), 0);

    assert_ok(ftruncate(file, (off_t)(3 * pp_page_size)));
    assert_found(map_alone(3, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), 3, PP_BACKING_OTHER, 1);
    assert_found(map_alone(3, READ_WRITE, MAP_SHARED, file), 3, PP_BACKING_OTHER, true);
    assert_found(map_alone(3, READ_WRITE, MAP_PRIVATE, file), 3, PP_BACKING_OTHER, true);
}

TEST(a_sysv_segment)
{
    int segment = shmget(IPC_PRIVATE, 2 * pp_page_size, 0600);
    char *start = shmat(segment, NULL, 0);

    assert_ok(shmctl(segment, IPC_RMID, NULL));
    assert_found(start, 2, PP_BACKING_SYSV, true);
}

static void assert_backing(const void *address, enum pp_backing backing)
{
    struct pp_mapping found;

    for (size_t i = 0; i < 2; i++) {
        assert_true(pp_mapping_at(methods[i], pp_page_floor((uintptr_t)address), &found));
        assert_int_equal(found.backing, backing);
    }
}

TEST(the_programs_data_is_not_a_librarys)
{
    static char data[1] = {1};

    assert_backing(data, PP_BACKING_PROGRAM);
    assert_backing(__builtin_frame_address(0), PP_BACKING_PRIVATE);
    assert_backing(stdout, PP_BACKING_OTHER);
}

TEST(holes)
{
    uintptr_t start = (uintptr_t)map_alone(1, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    uintptr_t hole = start + (1 + RESERVE_PAGES) * pp_page_size;
    struct pp_mapping found;

    for (size_t i = 0; i < 2; i++) {
        assert_false(pp_mapping_at(methods[i], hole, &found));
        assert_false(pp_mapping_at(methods[i], pp_page_floor(UINTPTR_MAX), &found));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_guests_kernel_is_probed),
        cmocka_unit_test(private_memory_of_any_size),
        cmocka_unit_test(locked_memory),
        cmocka_unit_test(shared_memory_and_files),
        cmocka_unit_test(a_sysv_segment),
        cmocka_unit_test(the_programs_data_is_not_a_librarys),
        cmocka_unit_test(holes),
    };

    const struct CMUnitTest in_guest[] = {cmocka_unit_test(strict_overcommit_rules_out_the_probe)};
    int failures = cmocka_run_group_tests(tests, open_methods, NULL);

    if (getenv("PINPOOL_TEST_GUEST"))
        failures += cmocka_run_group_tests(in_guest, NULL, NULL);
    return failures != 0;
}

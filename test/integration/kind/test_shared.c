/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared mappings on real pins: when they are cached, and that the program does not notice. Each
   way of replacing their pages is a row of the table that monitor/test_matrix.sh checks. */
#include "test/support/oracle/oracle.h"
#include "test/support/random.h"
#include "test/support/testing.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define LENGTH (64 * KIB)
#define READ_WRITE (PROT_READ | PROT_WRITE)
/* More than a range can need to be cached, even after the longest pause between tries. */
#define MANY_SENDS 100

static struct oracle *oracle;
static int file = -1;

static void open_pool(const char *param)
{
    if (oracle_open(PARAMS(param), &oracle) != 0)
        skip_for_lack_of("io_uring");
}

static int close_pool(void **state)
{
    (void)state;
    close(file);
    file = -1;
    int error = oracle ? oracle_close(oracle) : 0;
    oracle = NULL;
    return error;
}

static struct pinpool_stats stats(void)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    assert_ok(pinpool_get_stats(oracle_pool(oracle), &stats));
    return stats;
}

static char *map_at(void *place, size_t length, off_t offset)
{
    char *buffer =
        mmap(place, length, READ_WRITE, MAP_SHARED | (place ? MAP_FIXED : 0), file, offset);

    assert_true(buffer != MAP_FAILED);
    return buffer;
}

static char *map_file(int descriptor, size_t length)
{
    close(file);
    file = descriptor;
    assert_ok(ftruncate(file, (off_t)length));
    return map_at(NULL, length, 0);
}

static char *map_memfd(size_t length)
{
    return map_file(memfd_create("shared", 0), length);
}

/* Sends the right bytes, and says whether that was a hit. */
static bool hits(char *buffer, size_t length)
{
    uint64_t before = stats().hits;

    assert_int_equal(oracle_try(oracle, buffer, length, 0), ORACLE_FRESH);
    return stats().hits > before;
}

static bool gets_cached(char *buffer, size_t length)
{
    for (int i = 0; i < MANY_SENDS; i++) {
        if (hits(buffer, length))
            return true;
    }
    return false;
}

static void punch(size_t offset)
{
    assert_ok(
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)PAGE));
}

static size_t count_twins(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    size_t count = 0;

    assert_non_null(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, " ---s ") != NULL;
    (void)fclose(maps);
    return count;
}

/* Which files io_uring pins depends on the kernel. */
static bool can_pin(char *buffer)
{
    return oracle_try(oracle, buffer, PAGE, PINPOOL_CACHE_BYPASS) == ORACLE_FRESH;
}

static void assert_cached_and_checked(char *buffer)
{
    assert_true(gets_cached(buffer, LENGTH));
    assert_true(hits(buffer + PAGE + 8, 64));
    if (file >= 0)
        punch(PAGE);
    else
        assert_ok(madvise(buffer + PAGE, PAGE, MADV_REMOVE));
    assert_false(hits(buffer, LENGTH));
    assert_true(gets_cached(buffer, LENGTH));
    assert_ok(munmap(buffer, LENGTH));
}

TEST(every_sort_of_shared_memory_is_cached)
{
    open_pool(NULL);
    assert_cached_and_checked(mmap(NULL, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    assert_cached_and_checked(map_memfd(LENGTH));
    assert_cached_and_checked(map_file(open("/dev/shm", O_TMPFILE | O_RDWR, 0600), LENGTH));
    char *elsewhere = map_file(open("/var/tmp", O_TMPFILE | O_RDWR, 0600), LENGTH);
    struct utsname system;
    assert_ok(uname(&system));
    if (!can_pin(elsewhere))
        return;
    if (strverscmp(system.release, "6.5") >= 0)
        assert_cached_and_checked(elsewhere);
    else /* it might be on a disk, which would not get the device's writes */
        assert_false(gets_cached(elsewhere, LENGTH));
}

TEST(a_buffer_that_is_used_once_gets_no_twin)
{
    open_pool(NULL);
    assert_false(hits(map_memfd(LENGTH), LENGTH));
    assert_int_equal(count_twins(), 0);
    assert_int_equal(stats().uncached_shared, 1);
}

TEST(only_the_pages_asked_for_are_checked)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    punch(LENGTH - PAGE);
    assert_true(hits(buffer, LENGTH - PAGE));
    assert_false(hits(buffer, LENGTH - PAGE + 8));
    assert_int_equal(stats().invalidations, 1);
}

TEST(find_checks_too_and_a_holder_keeps_its_pages)
{
    char *buffer = map_memfd(LENGTH);
    pinpool_reg_t *held;
    pinpool_reg_t *found = NULL;

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    assert_ok(pinpool_find(oracle_pool(oracle), buffer, LENGTH, 0, &held));
    punch(0);
    assert_int_equal(pinpool_find(oracle_pool(oracle), buffer, LENGTH, 0, &found), -ENOENT);
    assert_null(found);
    assert_int_equal(oracle_check(oracle, held, buffer, LENGTH), ORACLE_STALE);
    assert_ok(pinpool_deregister(held));
}

TEST(no_flag_gets_round_the_check)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    for (unsigned flag = 1; flag < 1U << 16; flag <<= 1) {
        assert_true(gets_cached(buffer, LENGTH));
        punch(0);
        int verdict = oracle_try(oracle, buffer, LENGTH, flag);
        assert_true(verdict == ORACLE_FRESH || verdict == -EINVAL || verdict == -EOPNOTSUPP);
        assert_ok(pinpool_flush(oracle_pool(oracle), NULL, SIZE_MAX));
    }
}

TEST(exact_registrations_are_checked)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    for (int i = 0; i < MANY_SENDS && !stats().hits; i++)
        assert_ok(oracle_try(oracle, buffer + 8, LENGTH - 16, PINPOOL_EXACT));
    assert_int_equal(stats().hits, 1);
    punch(LENGTH - PAGE);
    assert_ok(oracle_try(oracle, buffer + 8, LENGTH - 16, PINPOOL_EXACT));
}

TEST(a_truncated_file_gives_an_error_and_no_signal)
{
    char *buffer = map_memfd(LENGTH);
    pinpool_reg_t *reg;

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    assert_ok(ftruncate(file, (off_t)PAGE));
    for (int i = 0; i < 4; i++)
        assert_int_equal(pinpool_register(oracle_pool(oracle), buffer, LENGTH, 0, &reg), -EFAULT);
    assert_int_equal(count_twins(), 0);
}

TEST(a_split_mapping_is_cached_but_a_ring_buffer_is_not)
{
    char *buffer = map_memfd(2 * LENGTH);

    open_pool(NULL);
    assert_ok(madvise(buffer + PAGE, PAGE, MADV_DONTFORK));
    assert_true(gets_cached(buffer, 2 * LENGTH));
    map_at(buffer + LENGTH, LENGTH, 0); /* the same pages twice, so a twin would have others */
    pinpool_reg_t *reg;
    uint64_t before = stats().hits;
    for (int i = 0; i < MANY_SENDS; i++) {
        assert_ok(pinpool_register(oracle_pool(oracle), buffer, 2 * LENGTH, 0, &reg));
        assert_ok(pinpool_deregister(reg));
    }
    assert_int_equal(stats().hits, before);
}

TEST(a_twin_goes_with_its_mapping)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    assert_int_equal(count_twins(), 1);
    assert_ok(munmap(buffer, LENGTH));
    assert_ok(pinpool_flush(oracle_pool(oracle), NULL, SIZE_MAX));
    assert_int_equal(count_twins(), 0);
}

/* Under this setting no library thread unpins. The pins are mlock()'s, which an old kernel takes
   for a segment too. */
TEST(a_detached_segment_is_not_kept_alive)
{
    int segment = shmget(IPC_PRIVATE, LENGTH, 0600);
    char *buffer = shmat(segment, NULL, 0);
    struct shmid_ds status;
    pinpool_t *pool;
    pinpool_reg_t *reg;

    assert_ok(shmctl(segment, IPC_RMID, NULL));
    assert_ok(pinpool_open(
        NULL, PARAMS("pin=mlock", "mpi_leave_pinned=true", "mpool_base_device_calls=owner"),
        &pool));
    for (int i = 0; i < MANY_SENDS; i++) {
        assert_ok(pinpool_register(pool, buffer + i % 2 * LENGTH / 2, PAGE, 0, &reg));
        assert_ok(pinpool_deregister(reg));
    }
    assert_int_equal(count_twins(), 2);
    assert_ok(shmdt(buffer));
    int result = shmctl(segment, IPC_STAT, &status);
    /* A hook that finds the cache busy leaves the twins to the worker. */
    for (int waited_ms = 0; result == 0 && waited_ms < 20000; waited_ms++, usleep(1000))
        result = shmctl(segment, IPC_STAT, &status);
    assert_ok(pinpool_close(pool));
    assert_int_equal(result, -1);
}

TEST(twins_are_bounded_and_the_idle_ones_make_way)
{
    char *buffer = map_memfd(16 * PAGE);

    open_pool("kind_shared_max_mappings=3");
    for (size_t i = 0; i < 16; i += 2) {
        assert_true(gets_cached(buffer + i * PAGE, PAGE));
        assert_in_range(count_twins(), 1, 3);
    }
    assert_int_equal(stats().evictions, 5);
}

TEST(ranges_all_over_a_window_are_merged)
{
    char *window = map_memfd(MIB);
    uint64_t random = 1;
    size_t hit_count = 0;

    open_pool(NULL);
    for (int i = 0; i < 2000; i++) {
        size_t offset = 8 * (size_t)random_below(&random, (MIB - LENGTH) / 8);
        hit_count += hits(window + offset, LENGTH) && i >= 1900;
    }
    assert_in_range(hit_count, 90, 100);
    assert_in_range(count_twins(), 1, 12);
    for (size_t offset = 0; offset < MIB; offset += LENGTH) {
        punch(offset + LENGTH / 2);
        assert_false(hits(window + offset, LENGTH));
    }
}

TEST(a_request_that_cannot_fit_allocates_nothing)
{
    char *buffer = map_memfd(64 * MIB);
    pinpool_reg_t *reg;
    struct stat status;

    open_pool("mpool_base_max_registered=4m");
    for (int i = 0; i < 4; i++)
        assert_int_equal(pinpool_register(oracle_pool(oracle), buffer, 64 * MIB, 0, &reg), -E2BIG);
    assert_ok(fstat(file, &status));
    assert_int_equal(status.st_blocks, 0);
}

/* The program would supply the missing pages. Here it has faults in them fail, which shows as well
   whether the twin has filled them with zeros behind its back. */
TEST(holes_are_left_to_the_programs_own_userfaultfd)
{
    char *buffer = map_memfd(LENGTH);
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | 1 /* UFFD_USER_MODE_ONLY */);
    struct uffdio_register watch = {{(uintptr_t)buffer, LENGTH}, UFFDIO_REGISTER_MODE_MISSING, 0};
    pinpool_reg_t *reg;
    struct stat status;

    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0)
        skip_for_lack_of("userfaultfd");
    assert_ok(ioctl(faults, UFFDIO_REGISTER, &watch));
    open_pool("monitor=hooks");
    for (int i = 0; i < 8; i++)
        assert_int_equal(pinpool_register(oracle_pool(oracle), buffer, LENGTH, 0, &reg), -EFAULT);
    assert_ok(fstat(file, &status) || close(faults));
    assert_int_equal(status.st_blocks, 0);
}

TEST(a_child_has_no_twins)
{
    char *buffer = map_memfd(LENGTH);
    int status = -1;

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    pid_t child = fork();
    if (child == 0)
        _exit(count_twins() != 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(hits(buffer, LENGTH));
}

static size_t locked_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    size_t kib = SIZE_MAX;

    assert_non_null(status);
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmLck:", 6) == 0)
            kib = strtoul(line + 6, NULL, 10);
    }
    (void)fclose(status);
    return kib;
}

TEST(a_twin_of_locked_memory_is_not_locked)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    assert_ok(mlock(buffer, LENGTH));
    assert_true(gets_cached(buffer, LENGTH));
    assert_int_equal(locked_kib(), LENGTH / KIB);
    assert_ok(munmap(buffer, LENGTH));
}

/* As mlockall() would. */
static void lock_every_mapping_of_the_file(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    assert_non_null(maps);
    while (fgets(line, sizeof line, maps)) {
        if (strstr(line, "/memfd:shared"))
            (void)mlock((void *)strtoul(line, NULL, 16), PAGE);
    }
    (void)fclose(maps);
    assert_ok(munlockall());
}

TEST(locking_all_memory_does_not_hide_a_hole)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    punch(0);
    lock_every_mapping_of_the_file();
    assert_false(hits(buffer, LENGTH));
}

TEST(limited_address_space_is_left_to_the_program)
{
    struct rlimit before;

    open_pool(NULL);
    assert_ok(getrlimit(RLIMIT_AS, &before));
    assert_ok(setrlimit(RLIMIT_AS, &(struct rlimit){1024 * GIB, before.rlim_max}));
    bool cached = gets_cached(map_memfd(LENGTH), LENGTH);
    assert_ok(setrlimit(RLIMIT_AS, &before));
    assert_false(cached);
}

static int find_pagemap(void)
{
    for (int fd = 3; fd < 4096; fd++) {
        char path[64];
        char target[128] = "";

        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/pagemap"))
            return fd;
    }
    return -1;
}

/* Read as a page table, the program's file would say in half the cases that a page is present. */
TEST(a_file_in_place_of_our_descriptor_is_not_believed)
{
    char *buffer = map_memfd(LENGTH);

    open_pool(NULL);
    assert_true(gets_cached(buffer, LENGTH));
    int ours = find_pagemap();
    int random = open("/dev/urandom", O_RDONLY);
    assert_int_equal(dup2(random, ours), ours);
    punch(0);
    assert_false(gets_cached(buffer, PAGE));
    assert_ok(close_pool(NULL));
    assert_ok(close(ours) || close(random));
}

TEST(a_parameter_vouches_for_all_shared_memory)
{
    char *buffer = map_memfd(LENGTH);
    char *private_view = mmap(NULL, LENGTH, READ_WRITE, MAP_PRIVATE, file, 0);

    open_pool("kind_shared_vouch=1");
    assert_false(hits(buffer, LENGTH));
    assert_true(hits(buffer, LENGTH));
    assert_int_equal(count_twins(), 0);
    if (can_pin(private_view))
        assert_false(gets_cached(private_view, LENGTH));
    assert_ok(munmap(buffer, LENGTH));
    map_at(buffer, LENGTH, 0);
    assert_false(hits(buffer, LENGTH));
}

TEST(the_kind_can_be_left_out)
{
    open_pool("kind=^shared");
    assert_false(gets_cached(map_memfd(LENGTH), LENGTH));
    assert_int_equal(stats().uncached_shared, MANY_SENDS);
    assert_int_equal(pinpool_flush_kind(oracle_pool(oracle), "shared"), -ENOENT);
}

TEST(flushing_the_kind_leaves_private_memory)
{
    char *private_buffer = mmap(NULL, LENGTH, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *buffer = map_memfd(LENGTH);
    pinpool_reg_t *held;

    open_pool(NULL);
    assert_true(gets_cached(private_buffer, LENGTH) && gets_cached(buffer, LENGTH));
    assert_ok(pinpool_register(oracle_pool(oracle), buffer, LENGTH, 0, &held));
    assert_int_equal(pinpool_flush_kind(oracle_pool(oracle), "shared"), -EBUSY);
    assert_ok(pinpool_deregister(held));
    assert_ok(pinpool_flush_kind(oracle_pool(oracle), "shared"));
    assert_int_equal(count_twins(), 0);
    assert_true(hits(private_buffer, LENGTH));
}

int main(void)
{
#define CASE(name) cmocka_unit_test_teardown(name, close_pool)
    const struct CMUnitTest tests[] = {
        CASE(every_sort_of_shared_memory_is_cached),
        CASE(a_buffer_that_is_used_once_gets_no_twin),
        CASE(only_the_pages_asked_for_are_checked),
        CASE(find_checks_too_and_a_holder_keeps_its_pages),
        CASE(no_flag_gets_round_the_check),
        CASE(exact_registrations_are_checked),
        CASE(a_truncated_file_gives_an_error_and_no_signal),
        CASE(a_split_mapping_is_cached_but_a_ring_buffer_is_not),
        CASE(a_twin_goes_with_its_mapping),
        CASE(a_detached_segment_is_not_kept_alive),
        CASE(twins_are_bounded_and_the_idle_ones_make_way),
        CASE(ranges_all_over_a_window_are_merged),
        CASE(a_request_that_cannot_fit_allocates_nothing),
        CASE(holes_are_left_to_the_programs_own_userfaultfd),
        CASE(a_child_has_no_twins),
        CASE(a_twin_of_locked_memory_is_not_locked),
        CASE(locking_all_memory_does_not_hide_a_hole),
        CASE(limited_address_space_is_left_to_the_program),
        CASE(a_file_in_place_of_our_descriptor_is_not_believed),
        CASE(a_parameter_vouches_for_all_shared_memory),
        CASE(the_kind_can_be_left_out),
        CASE(flushing_the_kind_leaves_private_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

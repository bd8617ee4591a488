/* SPDX-License-Identifier: BSD-3-Clause */
/* Blocks on the guest's two Soft-RoCE devices, and in hugetlb pages, which root reserves there. */
#include "test/integration/pin/fixture.h"
#include "test/support/connection/connection.h"

#include <fcntl.h>
#include <pinpool/verbs.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGES "/sys/kernel/mm/hugepages/hugepages-2048kB/"
#define HUGE_PAGE (2 * MIB)

static int reserved_pages = -1; /* opened as root */
static int fallback_warnings;

static long free_huge_pages(void)
{
    char text[32] = "";
    int fd = open(HUGE_PAGES "free_hugepages", O_RDONLY | O_CLOEXEC);

    assert_true(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    return strtol(text, NULL, 10);
}

static void reserve_huge_pages(int count)
{
    if (reserved_pages < 0)
        skip_for_lack_of("the Soft-RoCE guest");
    assert_true(dprintf(reserved_pages, "%d", count) > 0);
    assert_int_equal(free_huge_pages(), count);
}

static void count_warning(__attribute__((unused)) void *context, enum pinpool_log_level level,
                          const char *message)
{
    fallback_warnings += level == PINPOOL_LOG_WARNING && strstr(message, "get ordinary pages");
}

static pinpool_t *open_on(const char *device, const char *param)
{
    pinpool_t *pool;

    assert_ok(pinpool_open(
        NULL, PARAMS("pin=verbs", "mpool=rdma", "mpool_base_trusted_peers=true", device, param),
        &pool));
    return pool;
}

static char *allocate(pinpool_t *pool, size_t size, size_t alignment)
{
    void *block;

    assert_ok(pinpool_alloc(pool, size, alignment, &block));
    return block;
}

/* Writes the first half of a block to the second, from one device to the other. Neither pins. */
static void assert_crosses(pinpool_t *from, pinpool_t *to, char *block, size_t size)
{
    static unsigned seed;
    struct connection connection = connection_open(pinpool_verbs_pd(from), pinpool_verbs_pd(to));
    size_t half = size / 2;
    pinpool_reg_t *near;
    pinpool_reg_t *far;

    seed++;
    for (size_t i = 0; i < size; i++)
        block[i] = (char)(i % 251 + seed);
    assert_ok(pinpool_find(from, block, half, 0, &near));
    assert_ok(pinpool_find(to, block + half, half, PINPOOL_REMOTE_WRITE, &far));
    assert_true(connection_write(&connection, (struct place){block, pinpool_verbs_mr(near)->lkey},
                                 (struct place){block + half, pinpool_verbs_mr(far)->rkey}, half));
    assert_int_equal(memcmp(block, block + half, half), 0);
    assert_ok(pinpool_deregister(near));
    assert_ok(pinpool_deregister(far));
    connection_close(&connection);
}

static void assert_one_block_serves_both(const char *param, long pages_taken)
{
    for (int first_to_close = 0; first_to_close < 2; first_to_close++) {
        pinpool_t *pools[] = {open_on("pin_verbs_device=rxe0", param),
                              open_on("pin_verbs_device=rxe1", NULL)};

        assert_ok(pinpool_mirror_blocks(pools[0], pools[1]));
        char *block = allocate(pools[0], BUFFER, 0);
        assert_int_equal(free_huge_pages(), 2 - pages_taken);
        assert_int_equal(charged(), 2 * stats_of(pools[0]).pinned_bytes);
        assert_crosses(pools[0], pools[1], block, BUFFER);
        assert_crosses(pools[1], pools[0], block, BUFFER);
        assert_ok(pinpool_close(pools[first_to_close]));
        assert_int_equal(charged(), first_to_close ? stats_of(pools[0]).pinned_bytes : 0);
        assert_ok(pinpool_close(pools[!first_to_close]));
        assert_int_equal(free_huge_pages(), 2);
    }
}

TEST(one_block_serves_two_devices)
{
    reserve_huge_pages(2);
    assert_one_block_serves_both(NULL, 0);
}

TEST(so_does_one_in_hugetlb_pages)
{
    reserve_huge_pages(2);
    assert_one_block_serves_both("mpool_base_hugetlb=require", 1);
}

TEST(require_fails_clearly_until_there_are_pages)
{
    reserve_huge_pages(0);
    pinpool_t *pool = open_pool("mpool_base_hugetlb=require");
    void *block;

    assert_int_equal(pinpool_alloc(pool, 100, 0, &block), -ENOMEM);
    assert_contains(pinpool_last_error(), "vm.nr_hugepages");
    reserve_huge_pages(2);
    assert_ok(pinpool_free(pool, allocate(pool, 100, 0)));
    assert_int_equal(free_huge_pages(), 1);
    /* The empty chunk makes way. */
    assert_ok(pinpool_free(pool, allocate(pool, HUGE_PAGE + 1, 0)));
    assert_int_equal(free_huge_pages(), 0);
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    assert_int_equal(free_huge_pages(), 2);
    assert_int_equal((uintptr_t)allocate(pool, 100, 2 * HUGE_PAGE) % (2 * HUGE_PAGE), 0);
    assert_int_equal(free_huge_pages(), 1);
    assert_ok(pinpool_close(pool));
}

TEST(prefer_falls_back_with_one_warning)
{
    reserve_huge_pages(1);
    pinpool_t *pool = open_on("pin_verbs_device=rxe0", "mpool_base_hugetlb=prefer");

    fallback_warnings = 0;
    allocate(pool, HUGE_PAGE, 0);
    assert_int_equal(free_huge_pages(), 0);
    assert_int_equal(fallback_warnings, 0);
    assert_crosses(pool, pool, allocate(pool, BUFFER, 0), BUFFER);
    allocate(pool, MIB, 0);
    assert_int_equal(fallback_warnings, 1);
    assert_ok(pinpool_close(pool));
}

TEST(a_budget_below_one_huge_page_is_named_or_falls_back)
{
    reserve_huge_pages(1);
    set_memlock(MIB);
    pinpool_t *strict = open_pool("mpool_base_hugetlb=require");
    pinpool_t *lenient = open_pool("mpool_base_hugetlb=prefer");
    void *block;

    assert_int_equal(pinpool_alloc(strict, 100, 0, &block), -E2BIG);
    assert_contains(pinpool_last_error(), "RLIMIT_MEMLOCK");
    allocate(lenient, 100, 0);
    assert_int_equal(free_huge_pages(), 1);
    assert_ok(pinpool_close(strict));
    assert_ok(pinpool_close(lenient));
}

static void assert_is_unmapped(void *block)
{
    assert_int_equal(msync(block, 1, MS_ASYNC), -1);
}

TEST(a_fork_needs_no_free_huge_page)
{
    reserve_huge_pages(1);
    pinpool_t *pool = open_on("pin_verbs_device=rxe0", "mpool_base_hugetlb=require");
    char *block = allocate(pool, BUFFER, 0);

    run_in_child(assert_is_unmapped, block);
    assert_crosses(pool, pool, block, BUFFER);
    assert_ok(pinpool_close(pool));
}

TEST(a_discarded_huge_page_is_not_served)
{
    reserve_huge_pages(2);
    pinpool_t *pool = open_on("pin_verbs_device=rxe0", "mpool_base_hugetlb=require");
    char *block = allocate(pool, HUGE_PAGE, 0);
    pinpool_reg_t *reg;

    assert_return_code(madvise(block, HUGE_PAGE, MADV_DONTNEED), errno);
    assert_int_equal(pinpool_find(pool, block, BUFFER, 0, &reg), -ENOENT);
    assert_ok(pinpool_register(pool, block, BUFFER, PINPOOL_REMOTE_WRITE, &reg));
    assert_crosses(pool, pool, block, BUFFER);
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
}

static int give_pages_back(__attribute__((unused)) void **state)
{
    return reserved_pages < 0 || dprintf(reserved_pages, "0") == 1 ? 0 : -1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(one_block_serves_two_devices),
        PIN_TEST(so_does_one_in_hugetlb_pages),
        PIN_TEST(require_fails_clearly_until_there_are_pages),
        PIN_TEST(prefer_falls_back_with_one_warning),
        PIN_TEST(a_budget_below_one_huge_page_is_named_or_falls_back),
        PIN_TEST(a_fork_needs_no_free_huge_page),
        PIN_TEST(a_discarded_huge_page_is_not_served),
    };

    if (getenv("PINPOOL_TEST_GUEST"))
        reserved_pages = open(HUGE_PAGES "nr_hugepages", O_WRONLY | O_CLOEXEC);
    use_pin("pin=verbs");
    pinpool_set_log_handler(count_warning, NULL);
    return cmocka_run_group_tests(tests, NULL, give_pages_back);
}

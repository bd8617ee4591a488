/* SPDX-License-Identifier: BSD-3-Clause */
/* Fork protection and mapped files, on real verbs. */
#include "test/integration/pin/fixture.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pinpool/verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)

static bool has_huge_page;

static void reserve_a_huge_page(void)
{
    int fd = getenv("PINPOOL_TEST_GUEST") ? open("/proc/sys/vm/nr_hugepages", O_WRONLY) : -1;

    has_huge_page = fd >= 0 && write(fd, "2", 1) == 1;
    close(fd);
}

/* Later releases of libibverbs hide nothing where the kernel has no need of it. */
static bool hides_pages(const pinpool_t *pool)
{
    return device_of(pool)->fork_effect(device_of(pool)->context) != PINPOOL_FORK_SAFE;
}

static void read_buffer(void *memory)
{
    assert_int_equal(*(volatile char *)memory, 'x');
}

static void fork_after_a_release(void *protect)
{
    char *memory = memset(map_memory(BUFFER), 'x', BUFFER);
    pinpool_t *pool = open_pool(NULL);

    /* After the open, which is as late as libibverbs allows. */
    if (protect)
        assert_int_equal(ibv_fork_init(), 0);
    walk(pool, memory, 1, BUFFER);
    run_in_child(read_buffer, memory);
    assert_int_equal(charged(), 0);
    assert_true(protect || !hides_pages(pool));
    walk(pool, memory, 1, BUFFER);
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_close(pool));
}

TEST(a_child_can_read_what_its_parent_has_released)
{
    assert_ok(pinpool_close(open_pool(NULL))); /* skips where there is no device */
    run_in_child(fork_after_a_release, "protected");
    run_in_child(fork_after_a_release, NULL);
}

static void move_and_fork_under_protection(void *param)
{
    char *memory = memset(map_memory(4 * BUFFER), 'x', 4 * BUFFER);

    assert_int_equal(ibv_fork_init(), 0);
    pinpool_t *pool = open_pool(param);
    walk(pool, memory, 1, 2 * BUFFER);
    pinpool_reg_t *piece = hold(pool, memory, 4 * KIB);
    assert_int_equal(stats_of(pool).hits, !param);
    run_in_child(read_buffer, memory + BUFFER);
    assert_ok(pinpool_deregister(piece));

    walk(pool, memory, 1, 2 * BUFFER);
    char *moved = mremap(memory, 4 * BUFFER, 64 * BUFFER, MREMAP_MAYMOVE);
    assert_ptr_not_equal(moved, MAP_FAILED);
    run_in_child(read_buffer, moved + BUFFER);
    assert_ok(pinpool_close(pool));
}

TEST(fork_protection_hides_no_released_page_and_fails_no_mremap)
{
    assert_ok(pinpool_close(open_pool(NULL)));
    run_in_child(move_and_fork_under_protection, "mpi_leave_pinned=0");
    run_in_child(move_and_fork_under_protection, NULL);
}

static char *map_every_huge_page(void)
{
    char *huge = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

    assert_ptr_not_equal(huge, MAP_FAILED);
    return huge;
}

static void do_nothing(void *unused)
{
    (void)unused;
}

TEST(released_huge_pages_are_free_for_a_fork_and_for_the_next_mmap)
{
    if (!has_huge_page)
        skip_for_lack_of("the Soft-RoCE guest");
    for (int caches = 0; caches < 2; caches++) {
        pinpool_t *pool = open_pool(caches ? NULL : "mpi_leave_pinned=0");

        for (int i = 0; i < 20; i++) {
            char *huge = map_every_huge_page();

            walk(pool, huge, 1, BUFFER);
            walk(pool, huge, 1, BUFFER);
            if (i == 0)
                run_in_child(do_nothing, NULL);
            assert_return_code(munmap(huge, 2 * HUGE_PAGE), errno);
        }
        assert_int_equal(stats_of(pool).hits, caches ? 20 : 0);
        assert_ok(pinpool_close(pool));
    }
}

static void register_part_of_a_huge_page(void *unused)
{
    char *huge = mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
    pinpool_reg_t *reg;

    (void)unused;
    assert_ptr_not_equal(huge, MAP_FAILED);
    assert_int_equal(ibv_fork_init(), 0);
    pinpool_t *pool = open_pool(NULL);
    walk(pool, map_memory(4 * BUFFER), 4, BUFFER);
    if (!hides_pages(pool)) {
        walk(pool, huge, 1, BUFFER);
    } else {
        assert_int_equal(pinpool_register(pool, huge, BUFFER, 0, &reg), -EINVAL);
        assert_contains(pinpool_last_error(), "RDMAV_HUGEPAGES_SAFE");
    }
    assert_int_equal(stats_of(pool).evictions, 0);
    assert_ok(pinpool_close(pool));
}

TEST(part_of_a_huge_page_under_fork_protection_is_explained)
{
    if (!has_huge_page)
        skip_for_lack_of("the Soft-RoCE guest");
    run_in_child(register_part_of_a_huge_page, NULL);
}

/* Linux 6.1 refuses this, and later kernels do not. */
static void register_a_read_only_file(void *unused)
{
    pinpool_t *pool = open_pool(NULL);
    int program = open("/bin/sh", O_RDONLY | O_CLOEXEC);
    void *mapping = mmap(NULL, 4 * KIB, PROT_READ, MAP_SHARED, program, 0);
    pinpool_reg_t *reg;

    (void)unused;
    assert_ptr_not_equal(mapping, MAP_FAILED);
    walk(pool, map_memory(4 * BUFFER), 4, BUFFER);
    bool refused = !ibv_reg_mr(pinpool_verbs_pd(pool), mapping, 4 * KIB, IBV_ACCESS_REMOTE_READ);
    assert_int_equal(pinpool_register(pool, mapping, 4 * KIB, PINPOOL_REMOTE_READ, &reg),
                     refused ? -EFAULT : 0);
    if (refused)
        assert_contains(pinpool_last_error(), "no read-only shared mapping");
    assert_int_equal(stats_of(pool).evictions, 0);
}

TEST(a_file_that_the_kernel_will_not_pin_is_named_and_evicts_nothing)
{
    run_in_child(register_a_read_only_file, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(a_child_can_read_what_its_parent_has_released),
        PIN_TEST(fork_protection_hides_no_released_page_and_fails_no_mremap),
        PIN_TEST(part_of_a_huge_page_under_fork_protection_is_explained),
        /* From here on this process registers, after which ibv_fork_init() fails. */
        PIN_TEST(released_huge_pages_are_free_for_a_fork_and_for_the_next_mmap),
        PIN_TEST(a_file_that_the_kernel_will_not_pin_is_named_and_evicts_nothing),
    };

    reserve_a_huge_page();
    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A process that repeats something does not grow, by any measure that the kernel keeps. */
#include "test/integration/leaks/workload.h"
#include "test/support/fake_device.h"
#include "test/support/footprint/footprint.h"
#include "test/support/testing.h"
#include "test/support/unprivileged.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SHARED_FILES "pinpool"
/* The heap's blocks are counted more finely: the smallest, lost 1,000 times, makes 32,000 bytes. */
#define SLACK (256 * KIB)
#define HEAP_SLACK (16 * KIB)

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

static void repeat(void (*step)(void *), void *argument, size_t times, pinpool_t *pool)
{
    for (size_t i = 0; i < times; i++)
        step(argument);
    if (pool)
        assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
}

/* The first rounds fill what is kept for reuse, such as glibc's thread stacks. A pool that stays
   open is flushed before each measurement. */
static void assert_flat(void (*step)(void *), void *argument, size_t times, pinpool_t *pool)
{
    repeat(step, argument, times / 20, pool);
    struct footprint before = footprint_take(SHARED_FILES);
    footprint_print("before", &before);
    size_t heap_before = heap_in_use();

    repeat(step, argument, times, pool);
    bool flat = footprint_is_flat(&before, SHARED_FILES, SLACK);
    struct footprint after = footprint_take(SHARED_FILES);
    footprint_print("after", &after);
    assert_true(flat);
    assert_in_range(heap_in_use(), 0, heap_before + HEAP_SLACK);
}

static void cycle_pool(void *params)
{
    live_one_pool(params);
}

static void assert_pools_leave_nothing(const char *const *params)
{
    struct footprint start = footprint_take(SHARED_FILES);

    assert_flat(cycle_pool, (void *)params, 1000, NULL);
    /* Only memory may stay from the first rounds. */
    start.mappings = UINT64_MAX;
    assert_true(footprint_is_flat(&start, SHARED_FILES, GIB));
}

TEST(a_thousand_pools_with_the_defaults)
{
    assert_pools_leave_nothing(NULL);
}

TEST(a_thousand_pools_on_rdma_and_mlock)
{
    assert_pools_leave_nothing(PARAMS("mpool=rdma", "pin=mlock", "mpi_leave_pinned=true"));
}

static void assert_flat_in_one_pool(void (*step)(void *pool), size_t times)
{
    pinpool_t *pool;

    assert_ok(pinpool_open(NULL, NULL, &pool));
    assert_flat(step, pool, times, pool);
    assert_ok(pinpool_close(pool));
}

static void cycle_thread(void *pool)
{
    live_one_thread(pool);
}

TEST(a_thousand_threads)
{
    assert_flat_in_one_pool(cycle_thread, 1000);
}

static void cycle_buffer(void *pool)
{
    live_one_buffer(pool);
}

TEST(ten_thousand_buffers_that_are_unmapped)
{
    assert_flat_in_one_pool(cycle_buffer, 10000);
}

enum { WALK_PAGES = 1 << 16 };

struct walk {
    pinpool_t *pool;
    char *memory;
    size_t page_size;
    size_t step;
};

static void register_next_page(void *argument)
{
    struct walk *walk = argument;
    char *page = walk->memory + walk->step++ % WALK_PAGES * walk->page_size;
    pinpool_reg_t *reg;

    assert_ok(pinpool_register(walk->pool, page, 1, 0, &reg));
    assert_ok(pinpool_deregister(reg));
}

/* Each is a miss and an eviction. Real pins would make this a test of the kernel's speed. */
TEST(ten_million_registrations)
{
    struct walk walk = {.page_size = (size_t)getpagesize()};
    struct fake_device fake;

    fake_device_init(&fake, "walk");
    fake.device.max_pool_registrations = 64;
    walk.memory = mmap(NULL, WALK_PAGES * walk.page_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ok(pinpool_open(&fake.device, NULL, &walk.pool));
    assert_flat(register_next_page, &walk, 10000000, walk.pool);
    assert_int_equal(fake.registered, walk.step);
    assert_int_equal(fake.live, 0);
    assert_ok(pinpool_close(walk.pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thousand_pools_with_the_defaults),
        cmocka_unit_test(a_thousand_pools_on_rdma_and_mlock),
        cmocka_unit_test(a_thousand_threads),
        cmocka_unit_test(ten_thousand_buffers_that_are_unmapped),
        cmocka_unit_test(ten_million_registrations),
    };

    /* Root's io_uring pins do not show in VmPin. If this fails, the limit stays what it was. */
    become_unprivileged(8 * MIB);
    /* Both would let the sizes jump at a time that depends on scheduling. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    mallopt(M_ARENA_MAX, 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The allocator through the public calls, unprivileged, on the best pin component and on io_uring.
 */
#include "test/support/footprint/footprint.h"
#include "test/support/oracle/oracle.h"
#include "test/support/testing.h"
#include "test/support/unprivileged.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t sizes[] = {8, 1000, 64 * KIB, 300 * KIB, 2 * MIB};

static struct pinpool_stats stats_of(pinpool_t *pool)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    assert_ok(pinpool_get_stats(pool, &stats));
    return stats;
}

static void limit_to(size_t bytes)
{
    if (become_unprivileged(bytes) != 0)
        skip_for_lack_of("a locked-memory limit of 8 MiB");
}

static void assert_parts_hit(const char *const *params)
{
    pinpool_t *pool;

    assert_ok(pinpool_open(NULL, params, &pool));
    for (const size_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes; size++) {
        const size_t parts[][2] = {{0, *size}, {0, 1}, {*size - 1, 1}, {*size / 3, *size / 2}};
        void *block;
        assert_ok(pinpool_alloc(pool, *size, 0, &block));
        assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
        struct pinpool_stats before = stats_of(pool);
        for (size_t i = 0; i < 4; i++) {
            pinpool_reg_t *reg;
            assert_ok(pinpool_register(pool, (char *)block + parts[i][0], parts[i][1],
                                       PINPOOL_ALL_RIGHTS, &reg));
            assert_ok(pinpool_deregister(reg));
        }
        struct pinpool_stats after = stats_of(pool);
        assert_int_equal(after.hits, before.hits + 4);
        assert_int_equal(after.registered_bytes, before.registered_bytes);
        assert_ok(pinpool_free(pool, block));
    }
    assert_ok(pinpool_close(pool));
}

TEST(any_part_of_a_block_is_a_hit_even_with_no_monitor_and_no_caching)
{
    limit_to(8 * MIB);
    assert_parts_hit(NULL);
    assert_parts_hit(PARAMS("monitor=none"));
    assert_parts_hit(PARAMS("mpi_leave_pinned=0"));
    assert_parts_hit(PARAMS("pin=mlock", "mpool=rdma", "monitor=none", "mpi_leave_pinned=0"));
}

TEST(a_new_chunk_at_an_old_address_is_not_stale)
{
    struct oracle *oracle;
    void *previous = NULL;
    int reused = 0;

    limit_to(8 * MIB);
    if (oracle_open(PARAMS("monitor=none"), &oracle) != 0)
        skip_for_lack_of("io_uring");
    for (int round = 0; round < 4; round++) {
        void *block;
        assert_ok(pinpool_alloc(oracle_pool(oracle), 64 * KIB, 0, &block));
        assert_int_equal(oracle_try(oracle, block, 64 * KIB, 0), ORACLE_FRESH);
        assert_ok(pinpool_free(oracle_pool(oracle), block));
        assert_ok(pinpool_flush(oracle_pool(oracle), NULL, SIZE_MAX));
        assert_int_equal(stats_of(oracle_pool(oracle)).pinned_bytes, 0);
        reused += block == previous;
        previous = block;
    }
    assert_true(reused > 0);
    assert_ok(oracle_close(oracle));
}

static pthread_barrier_t barrier;

static void *fill_cache_and_sleep(void *pool)
{
    void *blocks[128];
    size_t count = 0;

    while (count < 128 && pinpool_alloc(pool, 64 * KIB, 0, &blocks[count]) == 0)
        count++;
    size_t allocated = count;
    while (count)
        pinpool_free(pool, blocks[--count]);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return (void *)allocated;
}

static char *map(size_t length)
{
    char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    madvise(memory, length, MADV_NOHUGEPAGE);
    return memory;
}

TEST(chunks_and_registrations_make_way_for_each_other)
{
    char *buffer = map(7 * MIB);
    pinpool_reg_t *reg = NULL;
    pinpool_t *pool;
    pthread_t sleeper;
    void *result;

    limit_to(8 * MIB);
    assert_ok(pinpool_open(NULL, PARAMS("mpool=rdma"), &pool));
    pthread_barrier_init(&barrier, NULL, 2);
    assert_int_equal(pthread_create(&sleeper, NULL, fill_cache_and_sleep, pool), 0);
    pthread_barrier_wait(&barrier);
    int error = pinpool_register(pool, buffer, 7 * MIB, 0, &reg);
    pthread_barrier_wait(&barrier);
    pthread_join(sleeper, &result);
    assert_int_equal((size_t)result * 64 * KIB, 7 * MIB);
    assert_int_equal(error, 0);

    assert_int_equal(pinpool_alloc(pool, 8, 0, &result), -EAGAIN);
    assert_contains(pinpool_last_error(), "RLIMIT_MEMLOCK");
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_alloc(pool, 6 * MIB, 0, &result));
    assert_int_equal(pinpool_register(pool, buffer, 2 * MIB, 0, &reg), -EAGAIN);
    assert_ok(pinpool_close(pool));
    munmap(buffer, 7 * MIB);
}

#define CYCLE_BUFFERS 16
#define CYCLE_BUFFER (256 * KIB)

/* Registers and releases 4 MiB of buffers, which fit the limit only if 5 MiB of chunks go. */
static uint64_t misses_in_cycle(pinpool_t *pool, char *buffers)
{
    uint64_t before = stats_of(pool).misses;
    pinpool_reg_t *reg;

    for (size_t i = 0; i < CYCLE_BUFFERS; i++) {
        assert_ok(pinpool_register(pool, buffers + i * CYCLE_BUFFER, CYCLE_BUFFER, 0, &reg));
        assert_ok(pinpool_deregister(reg));
    }
    return stats_of(pool).misses - before;
}

TEST(an_empty_chunk_goes_before_any_registration_is_evicted)
{
    char *buffers = map(CYCLE_BUFFERS * CYCLE_BUFFER);
    pinpool_t *pool;
    void *block;

    limit_to(8 * MIB);
    assert_ok(pinpool_open(NULL, NULL, &pool));
    assert_ok(pinpool_alloc(pool, 5 * MIB, 0, &block));
    assert_ok(pinpool_free(pool, block));
    assert_int_equal(misses_in_cycle(pool, buffers), CYCLE_BUFFERS);
    assert_int_equal(misses_in_cycle(pool, buffers), 0);
    assert_int_equal(stats_of(pool).evictions, 0);
    assert_ok(pinpool_close(pool));
    munmap(buffers, CYCLE_BUFFERS * CYCLE_BUFFER);
}

/* The blocks are freed in scattered order, so the thread's cache ends up with some of each chunk.
 */
TEST(chunks_that_only_a_threads_cache_keeps_do_not_cause_evictions_for_ever)
{
    enum { BLOCKS = 5 * MIB / (4 * KIB), SCATTER = 211, MOST_CYCLES = 200 };
    char *buffers = map(CYCLE_BUFFERS * CYCLE_BUFFER);
    static void *blocks[BLOCKS];
    pinpool_t *pool;
    size_t cycles = 0;

    limit_to(8 * MIB);
    assert_ok(pinpool_open(NULL, NULL, &pool));
    for (size_t i = 0; i < BLOCKS; i++)
        assert_ok(pinpool_alloc(pool, 4 * KIB, 0, &blocks[i]));
    for (size_t i = 0; i < BLOCKS; i++)
        assert_ok(pinpool_free(pool, blocks[i * SCATTER % BLOCKS]));
    while (misses_in_cycle(pool, buffers))
        assert_in_range(++cycles, 1, MOST_CYCLES);
    assert_ok(pinpool_close(pool));
    munmap(buffers, CYCLE_BUFFERS * CYCLE_BUFFER);
}

/* The kernel would charge more if a huge page reached past the end of a chunk. */
TEST(the_kernel_charges_what_the_pool_counts)
{
    struct oracle *oracle;
    void *block;

    limit_to(8 * MIB);
    if (oracle_open(NULL, &oracle) != 0)
        skip_for_lack_of("io_uring");
    uint64_t before = footprint_take(NULL).pinned_bytes;
    assert_ok(pinpool_alloc(oracle_pool(oracle), 4 * MIB + 64 * KIB, 0, &block));
    assert_ok(pinpool_alloc(oracle_pool(oracle), 100, 0, &block));
    assert_int_equal(footprint_take(NULL).pinned_bytes - before,
                     stats_of(oracle_pool(oracle)).pinned_bytes);
    assert_ok(oracle_close(oracle));
}

/* With pages of 4 KiB that is 64 KiB, the oldest default. io_uring's count is the user's, and on
   some kernels it includes every ring, so only mlock is sure to have all 16 pages. */
TEST(a_limit_of_16_pages_is_enough)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    pinpool_t *pool;
    void *blocks[3];

    limit_to(16 * page);
    assert_ok(pinpool_open(NULL, PARAMS("pin=mlock"), &pool));
    assert_ok(pinpool_alloc(pool, 10, 0, &blocks[0]));
    assert_ok(pinpool_alloc(pool, 3000, 0, &blocks[1]));
    assert_ok(pinpool_alloc(pool, 10 * page, 0, &blocks[2]));
    for (size_t i = 0; i < 3; i++)
        assert_ok(pinpool_free(pool, blocks[i]));
    assert_ok(pinpool_alloc(pool, 14 * page, 0, &blocks[0]));
    assert_int_equal(stats_of(pool).refusals, 0);
    assert_int_equal(pinpool_alloc(pool, 16 * page, 0, &blocks[1]), -E2BIG);
    assert_ok(pinpool_close(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_part_of_a_block_is_a_hit_even_with_no_monitor_and_no_caching),
        cmocka_unit_test(a_new_chunk_at_an_old_address_is_not_stale),
        cmocka_unit_test(chunks_and_registrations_make_way_for_each_other),
        cmocka_unit_test(an_empty_chunk_goes_before_any_registration_is_evicted),
        cmocka_unit_test(chunks_that_only_a_threads_cache_keeps_do_not_cause_evictions_for_ever),
        cmocka_unit_test(the_kernel_charges_what_the_pool_counts),
        cmocka_unit_test(a_limit_of_16_pages_is_enough), /* last: the limit cannot rise again */
    };

    setenv("PINPOOL_MCA_mpool_base_trusted_peers", "true", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

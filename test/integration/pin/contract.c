/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/pin/contract.h"

#include "test/support/footprint/footprint.h"

#include <pthread.h>
#include <sys/mman.h>

CONTRACT(the_kernel_charges_what_the_pool_counts)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(2 * BUFFER);

    pinpool_reg_t *reg = hold(pool, memory + 1, BUFFER - 2);
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_deregister(reg));
    walk(pool, memory, 2, BUFFER);
    assert_int_equal(charged(), 2 * BUFFER);
    assert_int_equal(stats_of(pool).pinned_bytes, 2 * BUFFER);
    assert_int_equal(stats_of(pool).hits, 1);

    assert_ok(pinpool_flush(pool, memory, BUFFER));
    assert_true(charged_becomes(BUFFER));
    assert_ok(pinpool_close(pool));
    assert_int_equal(charged(), 0);
}

CONTRACT(the_budget_keeps_the_kernel_from_refusing)
{
    set_memlock(2 * MIB);
    pinpool_t *pool = open_pool(NULL);

    walk(pool, map_memory(16 * BUFFER), 16, BUFFER);
    assert_in_range(charged(), BUFFER, 2 * MIB / 8 * 7);
    assert_true(stats_of(pool).evictions >= 9);
    assert_int_equal(stats_of(pool).device_refusals, 0);
    assert_ok(pinpool_close(pool));
}

CONTRACT(a_refusal_by_the_kernel_evicts_the_oldest_and_retries)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(8 * BUFFER);
    pinpool_reg_t *reg;

    set_memlock(3 * BUFFER + BUFFER / 2); /* which is reached before the gauge is next read */
    walk(pool, memory, 8, BUFFER);
    assert_true(stats_of(pool).device_refusals > 0);
    assert_int_equal(pinpool_find(pool, memory, BUFFER, 0, &reg), -ENOENT);
    assert_ok(pinpool_find(pool, memory + 6 * BUFFER, BUFFER, 0, &reg));
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
}

CONTRACT(with_everything_held_a_request_waits_for_a_release)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(2 * MIB);
    pinpool_reg_t *refused;

    set_memlock(MIB + BUFFER);
    pinpool_reg_t *first = hold(pool, memory, MIB);
    assert_int_equal(pinpool_register(pool, memory + MIB, MIB, 0, &refused), -EAGAIN);
    assert_int_equal(charged(), MIB);
    assert_ok(pinpool_deregister(first));
    walk(pool, memory + MIB, 1, MIB);
    assert_ok(pinpool_close(pool));
}

CONTRACT(a_limit_of_zero_is_a_shortage_not_a_lack_of_permission)
{
    pinpool_t *opened_before = open_pool(NULL);
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *reg;

    set_memlock(0);
    assert_int_equal(pinpool_register(opened_before, memory, BUFFER, 0, &reg), -EAGAIN);
    assert_ok(pinpool_close(opened_before));

    pinpool_t *pool;
    int error = try_open_pool(NULL, &pool);
    if (error) { /* some kernels, such as 6.18, charge an io_uring's own pages */
        assert_int_equal(error, -ENOMEM);
        assert_contains(pinpool_last_error(), "io_uring");
        assert_contains(pinpool_last_error(), "RLIMIT_MEMLOCK");
        return;
    }
    assert_int_equal(pinpool_register(pool, memory, BUFFER, 0, &reg), -E2BIG);
    assert_contains(pinpool_last_error(), "RLIMIT_MEMLOCK");
    assert_ok(pinpool_close(pool));
}

static void assert_faults(pinpool_t *pool, void *address, size_t length)
{
    pinpool_reg_t *reg;

    assert_int_equal(pinpool_register(pool, address, length, PINPOOL_LOCAL_WRITE, &reg), -EFAULT);
    assert_int_equal(stats_of(pool).evictions, 0);
    assert_int_equal(charged(), BUFFER);
}

CONTRACT(a_bad_address_evicts_nothing)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(5 * BUFFER);
    char *forbidden = memory + 2 * BUFFER;
    char *hole = memory + 4 * BUFFER;

    walk(pool, memory, 1, BUFFER);
    assert_return_code(mprotect(forbidden, BUFFER, PROT_NONE), errno);
    assert_return_code(munmap(hole, 4 * KIB), errno);
    /* At the lower limit, the kernel reports the shortage before it looks at the address. */
    for (int round = 0; round < 2; round++) {
        assert_faults(pool, hole, BUFFER);
        assert_faults(pool, hole - BUFFER, 2 * BUFFER);
        assert_faults(pool, forbidden, BUFFER);
        assert_faults(pool, forbidden - BUFFER, 2 * BUFFER);
        set_memlock(BUFFER + BUFFER / 2);
    }
    assert_ok(pinpool_close(pool));
}

CONTRACT(unmapped_memory_is_unpinned_unprompted)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(BUFFER);

    walk(pool, memory, 1, BUFFER);
    assert_return_code(munmap(memory, BUFFER / 2), errno);
    assert_true(charged_becomes(0));
    assert_int_equal(stats_of(pool).failed_deregistrations, 0);
    assert_ok(pinpool_close(pool));
}

static void pin_and_unpin(void *memory)
{
    size_t inherited = charged();
    pinpool_t *pool = open_pool(NULL);

    walk(pool, memory, 1, BUFFER);
    assert_int_equal(charged(), inherited + BUFFER);
    assert_ok(pinpool_close(pool));
    assert_int_equal(charged(), inherited);
}

CONTRACT(a_child_pins_for_itself_and_leaves_the_parent_alone)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *reg = hold(pool, memory, BUFFER);

    run_in_child(pin_and_unpin, memory);
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
}

#define RANGES 100

struct shared {
    pinpool_t *pool;
    char *memory;
    _Atomic int failures;
};

static void *pin_many_ranges(void *argument)
{
    struct shared *shared = argument;
    pinpool_reg_t *reg;

    for (size_t i = 0; i < RANGES; i++) {
        char *start = shared->memory + i % 7 * 4 * KIB;
        if (pinpool_register(shared->pool, start, 8 * KIB, PINPOOL_CACHE_BYPASS, &reg) != 0 ||
            pinpool_deregister(reg) != 0)
            shared->failures++;
    }
    return NULL;
}

CONTRACT(threads_pin_overlapping_ranges_at_once)
{
    struct shared shared = {open_pool("mpi_leave_pinned=0"), map_memory(BUFFER), 0};
    pthread_t threads[4];

    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, pin_many_ranges, &shared), 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(shared.failures, 0);
    assert_int_equal(stats_of(shared.pool).misses, 4 * RANGES);
    assert_ok(pinpool_close(shared.pool));
    assert_int_equal(charged(), 0);
}

CONTRACT(the_pools_own_memory_is_pinned_with_every_right)
{
    pinpool_t *pool = open_pool("mpool_base_trusted_peers=true");
    pinpool_reg_t *reg;
    void *block;

    assert_ok(pinpool_alloc(pool, BUFFER, 0, &block));
    assert_true(charged() >= BUFFER);
    assert_ok(pinpool_find(pool, block, BUFFER, PINPOOL_ALL_RIGHTS, &reg));
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
}

CONTRACT(a_closed_pool_leaves_nothing)
{
    char *memory = map_memory(BUFFER);
    struct footprint before;

    for (int round = 0; round < 3; round++) {
        before = footprint_take(NULL);
        pinpool_t *pool = open_pool(NULL);
        walk(pool, memory, 1, BUFFER);
        assert_ok(pinpool_close(pool));
    }
    assert_true(footprint_is_flat(&before, NULL, MIB));
}

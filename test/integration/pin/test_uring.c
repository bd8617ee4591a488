/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/pin/contract.h"
#include "test/support/footprint/footprint.h"

#include <fcntl.h>
#include <liburing.h>
#include <pinpool/uring.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void open_ring(struct io_uring *ring)
{
    assert_ok(pinpool_close(open_pool(NULL))); /* skips where there is no io_uring */
    assert_int_equal(io_uring_queue_init(8, ring, 0), 0);
}

static int next_result(struct io_uring *ring)
{
    struct io_uring_cqe *cqe;

    assert_int_equal(io_uring_wait_cqe(ring, &cqe), 0);
    int result = cqe->res;
    io_uring_cqe_seen(ring, cqe);
    return result;
}

static void assert_slot_holds(struct io_uring *ring, int slot, char *memory)
{
    char received[5];
    int ends[2];

    assert_return_code(pipe(ends), errno);
    memcpy(memory, "sent", sizeof received);
    io_uring_prep_write_fixed(io_uring_get_sqe(ring), ends[1], memory, sizeof received, 0, slot);
    assert_int_equal(io_uring_submit(ring), 1);
    assert_int_equal(next_result(ring), sizeof received);
    assert_int_equal(read(ends[0], received, sizeof received), sizeof received);
    assert_string_equal(received, "sent");
    close(ends[0]);
    close(ends[1]);
}

static int assert_io_works(pinpool_t *pool, char *memory)
{
    pinpool_reg_t *reg = hold(pool, memory, BUFFER);
    int slot = pinpool_uring_index(reg);

    assert_slot_holds(pinpool_uring_ring(pool), slot, memory);
    assert_ok(pinpool_deregister(reg));
    return slot;
}

TEST(the_pools_own_ring_does_io_and_evicts_when_its_slots_run_out)
{
    pinpool_t *pool = open_pool("pin_uring_slots=2");
    char *memory = map_memory(4 * BUFFER);

    assert_string_equal(device_of(pool)->name, "uring");
    for (size_t i = 0; i < 4; i++)
        assert_in_range(assert_io_works(pool, memory + i * BUFFER), 0, 1);
    assert_true(stats_of(pool).evictions >= 2);
    assert_ok(pinpool_close(pool));
}

TEST(every_held_registration_has_a_slot_of_its_own)
{
    enum { COUNT = 130 };
    pinpool_t *pool = open_pool("pin_uring_slots=130");
    size_t page = (size_t)getpagesize();
    char *memory = map_memory((COUNT + 1) * page);
    pinpool_reg_t *reg;

    for (int i = 0; i < COUNT; i++) {
        assert_ok(pinpool_register(pool, memory + i * page, 1, PINPOOL_RESERVED, &reg));
        assert_int_equal(pinpool_uring_index(reg), i);
    }
    assert_int_equal(pinpool_register(pool, memory + COUNT * page, 1, PINPOOL_RESERVED, &reg),
                     -EAGAIN);
    assert_ok(pinpool_close_force(pool));
}

TEST(the_callers_ring_gets_no_completion_and_is_left_as_it_was)
{
    char *memory = map_memory(4 * BUFFER);
    struct iovec buffer = {memory, BUFFER};
    struct io_uring ring;
    pinpool_t *pool;

    open_ring(&ring);
    set_memlock(3 * BUFFER);
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    assert_ptr_equal(pinpool_uring_ring(pool), &ring);
    for (size_t i = 0; i < 4; i++)
        assert_io_works(pool, memory + i * BUFFER);
    assert_true(stats_of(pool).evictions > 0);
    assert_ok(pinpool_close(pool));

    assert_int_equal(io_uring_cq_ready(&ring), 0);
    assert_int_equal(io_uring_register_files(&ring, &(int){-1}, 1), 0);
    assert_int_equal(io_uring_register_buffers(&ring, &buffer, 1), 0);
    io_uring_queue_exit(&ring);
}

TEST(a_pool_keeps_to_its_slots_of_the_callers_table)
{
    char *memory = map_memory(4 * BUFFER);
    struct iovec table[4] = {[0] = {memory, 4 * KIB}, [3] = {memory, 4 * KIB}};
    struct io_uring ring;
    pinpool_t *pool;

    open_ring(&ring);
    assert_int_equal(io_uring_register_buffers(&ring, table, 4), 0);
    assert_int_equal(pinpool_uring_open(&ring, NULL, &pool), -EBUSY);
    assert_contains(pinpool_last_error(), "pinpool_uring_open_slots");
    assert_int_equal(pinpool_uring_open_slots(&ring, 3, 2, NULL, &pool), -EINVAL);
    assert_contains(pinpool_last_error(), "slot 4");

    assert_ok(pinpool_uring_open_slots(&ring, 1, 2, PARAMS("monitor=hooks"), &pool));
    for (size_t i = 1; i < 4; i++)
        assert_in_range(assert_io_works(pool, memory + i * BUFFER), 1, 2);
    assert_ok(pinpool_close(pool));
    assert_slot_holds(&ring, 0, memory);
    assert_slot_holds(&ring, 3, memory);
    io_uring_queue_exit(&ring);
}

TEST(bad_arguments_are_explained_and_leave_the_ring_usable)
{
    struct io_uring ring;
    pinpool_t *pool;

    open_ring(&ring);
    assert_int_equal(pinpool_uring_open(NULL, NULL, &pool), -EINVAL);
    assert_int_equal(pinpool_uring_open_slots(&ring, 0, 1, NULL, &pool), -EINVAL);
    assert_contains(pinpool_last_error(), "no buffer table");
    assert_int_equal(pinpool_uring_open_slots(&ring, 0, 0, NULL, &pool), -EINVAL);
    assert_int_equal(pinpool_uring_open_slots(&ring, UINT32_MAX, 2, NULL, &pool), -EINVAL);
    assert_true(pinpool_open(NULL, PARAMS("pin=uring", "pin_uring_slots=16385"), &pool) < 0);
    assert_contains(pinpool_last_error(), "from 1 to 16384");
    assert_true(pinpool_uring_open(&ring, PARAMS("mpool=nonesuch"), &pool) < 0);
    assert_contains(pinpool_last_error(), "nonesuch");
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    assert_ok(pinpool_close(pool));
    io_uring_queue_exit(&ring);

    assert_ok(pinpool_open(NULL, PARAMS("pin=mlock"), &pool));
    assert_null(pinpool_uring_ring(pool));
    assert_ok(pinpool_close(pool));
}

TEST(read_only_memory_is_refused_with_the_reason)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *reg;

    assert_return_code(mprotect(memory, BUFFER, PROT_READ), errno);
    assert_int_equal(pinpool_register(pool, memory, BUFFER, 0, &reg), -EFAULT);
    assert_contains(pinpool_last_error(), "writable");
    assert_ok(pinpool_close(pool));
}

/* A kernel that has the limit says EFAULT before it gets to RLIMIT_MEMLOCK. */
TEST(the_longest_buffer_is_what_the_kernel_allows)
{
    pinpool_t *pool = open_pool(NULL);
    struct iovec buffer = {map_memory(GIB + MIB), GIB + MIB};
    struct io_uring ring;

    open_ring(&ring);
    int result = io_uring_register_buffers(&ring, &buffer, 1);
    assert_int_equal(device_of(pool)->max_length, result == -EFAULT ? GIB : 0);
    assert_return_code(munmap(buffer.iov_base, buffer.iov_len), errno);
    io_uring_queue_exit(&ring);
    assert_ok(pinpool_close(pool));
}

static void assert_ring_is_gone(void *argument)
{
    const struct io_uring *ring = argument;
    unsigned char resident;

    assert_int_equal(fcntl(ring->ring_fd, F_GETFD), -1);
    assert_int_equal(mincore(ring->sq.ring_ptr, 1, &resident), -1);
    assert_int_equal(mincore(ring->sq.sqes, 1, &resident), -1);
}

TEST(a_child_does_not_share_the_pools_ring)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(BUFFER);
    struct io_uring ring = *pinpool_uring_ring(pool);

    assert_io_works(pool, memory);
    run_in_child(assert_ring_is_gone, &ring);
    assert_io_works(pool, memory);
    assert_ok(pinpool_close(pool));
}

static _Atomic(struct io_uring *) ring_to_close;

/* Takes the place of the C library's, so that the kernel's refund falls within the pool's short
   wait however busy the machine is. */
__attribute__((visibility("default"))) int
clock_nanosleep(clockid_t clock, int flags, const struct timespec *when, struct timespec *left)
{
    struct io_uring *ring = atomic_exchange(&ring_to_close, NULL);

    if (ring) {
        io_uring_queue_exit(ring);
        charged_becomes(0);
    }
    return syscall(SYS_clock_nanosleep, clock, flags, when, left) == 0 ? 0 : errno;
}

/* The ring stands for one of a process that has just ended. */
TEST(the_charge_of_a_ring_that_was_closed_is_outwaited)
{
    struct iovec buffer = {map_memory(5 * MIB), 5 * MIB};
    pinpool_t *pool = open_pool(NULL);
    static struct io_uring other;

    assert_int_equal(io_uring_queue_init(1, &other, 0), 0);
    assert_int_equal(io_uring_register_buffers(&other, &buffer, 1), 0);
    ring_to_close = &other;
    hold(pool, buffer.iov_base, buffer.iov_len);
    assert_null(ring_to_close);
    assert_ok(pinpool_close_force(pool));
}

/* A late kernel cannot be hurried through such a ring, so the pool waits out its timer. */
TEST(eviction_works_on_a_ring_with_a_file_table)
{
    pinpool_t *pool = open_pool(NULL);
    struct io_uring *ring = pinpool_uring_ring(pool);

    assert_int_equal(io_uring_register_files(ring, &(int){-1}, 1), 0);
    set_memlock(MIB + BUFFER);
    char *memory = map_memory(2 * MIB);
    walk(pool, memory, 2, MIB);
    assert_int_equal(io_uring_unregister_files(ring), 0);
    assert_ok(pinpool_close(pool));
}

static void start_reading(pinpool_t *pool, char *memory, int ends[2])
{
    struct io_uring *ring = pinpool_uring_ring(pool);
    int slot = pinpool_uring_index(hold(pool, memory, 1));

    assert_return_code(pipe(ends), errno);
    io_uring_prep_read_fixed(io_uring_get_sqe(ring), ends[0], memory, 1, 0, slot);
    assert_int_equal(io_uring_submit(ring), 1);
}

TEST(closing_ends_the_io_on_the_pools_own_ring)
{
    struct footprint before = footprint_take(NULL);
    pinpool_t *pool = open_pool(NULL);
    int ends[2];

    start_reading(pool, map_memory(BUFFER), ends);
    assert_ok(pinpool_close_force(pool));
    assert_true(charged_becomes(0));
    close(ends[0]);
    close(ends[1]);
    before.mappings = UINT32_MAX;
    assert_true(footprint_is_flat(&before, NULL, GIB));
}

/* Before Linux 6.13, pending I/O holds up the refund of every slot that is emptied after it. */
TEST(pending_io_makes_no_call_hang)
{
    char *memory = map_memory(3 * MIB);
    struct io_uring ring;
    pinpool_reg_t *reg;
    pinpool_t *pool;
    int ends[2];

    open_ring(&ring);
    struct footprint before = footprint_take(NULL);
    assert_ok(pinpool_uring_open(&ring, PARAMS("monitor=hooks"), &pool));
    start_reading(pool, memory, ends);

    set_memlock(MIB + BUFFER);
    walk(pool, memory + MIB, 1, MIB);
    int result = pinpool_register(pool, memory + 2 * MIB, MIB, PINPOOL_LOCAL_WRITE, &reg);
    assert_true(result == 0 || result == -EAGAIN);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_int_equal(next_result(&ring), 1);
    assert_int_equal(memory[0], 'x');
    for (int tenths = 0; result == -EAGAIN && tenths < 10 * PATIENCE_SECONDS; tenths++) {
        usleep(100000);
        result = pinpool_register(pool, memory + 2 * MIB, MIB, PINPOOL_LOCAL_WRITE, &reg);
    }
    assert_int_equal(result, 0);

    assert_ok(pinpool_close_force(pool));
    assert_int_equal(footprint_take(NULL).descriptors, before.descriptors + 2);
    close(ends[0]);
    close(ends[1]);
    io_uring_queue_exit(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTRACT_TESTS,
        PIN_TEST(the_pools_own_ring_does_io_and_evicts_when_its_slots_run_out),
        PIN_TEST(every_held_registration_has_a_slot_of_its_own),
        PIN_TEST(the_callers_ring_gets_no_completion_and_is_left_as_it_was),
        PIN_TEST(a_pool_keeps_to_its_slots_of_the_callers_table),
        PIN_TEST(bad_arguments_are_explained_and_leave_the_ring_usable),
        PIN_TEST(read_only_memory_is_refused_with_the_reason),
        PIN_TEST(the_longest_buffer_is_what_the_kernel_allows),
        PIN_TEST(a_child_does_not_share_the_pools_ring),
        PIN_TEST(the_charge_of_a_ring_that_was_closed_is_outwaited),
        PIN_TEST(eviction_works_on_a_ring_with_a_file_table),
        PIN_TEST(closing_ends_the_io_on_the_pools_own_ring),
        PIN_TEST(pending_io_makes_no_call_hang),
    };

    use_pin("pin=uring");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

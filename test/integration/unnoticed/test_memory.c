/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel does differently for pinned pages, it must not do for released ones. Fork
   protection and huge pages are in budget/test_odd_memory.c, since they need the guest. */
#include "test/integration/unnoticed/control.h"
#include "test/support/footprint/footprint.h"
#include "test/support/unprivileged.h"

#include <fcntl.h>
#include <liburing.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define WINDOW (256 * KIB)
#define OFTEN_ENOUGH_FOR_SHARED_MEMORY 20

static size_t own_dirty_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    char line[128];

    while (fgets(line, sizeof line, file) && strncmp(line, "Private_Dirty:", 14) != 0)
        continue;
    (void)fclose(file);
    return strtoul(line + 14, NULL, 10) * KIB;
}

static void a_fork_copies_nothing_that_was_released(void)
{
    char *memory = map(4 * MIB, NULL);
    int status;

    open_pool(NULL);
    for (size_t at = 0; at < 4 * MIB; at += WINDOW)
        send_from(memory + at, WINDOW, 2);
    if (fork() == 0)
        _exit(own_dirty_bytes() > MIB);
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
}

static void punch(int file, size_t offset, size_t length)
{
    assert_ok(
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)length));
}

static size_t bytes_in(int file)
{
    struct stat status;

    assert_ok(fstat(file, &status));
    return (size_t)status.st_blocks * 512;
}

static void holes_behind_a_sliding_window_stay_holes(void)
{
    const size_t step = WINDOW / 4;
    int file;
    char *log = map(16 * MIB, &file);

    open_pool(NULL);
    for (size_t at = 0; at + WINDOW <= 16 * MIB; at += step) {
        send_from(log + at, WINDOW, OFTEN_ENOUGH_FOR_SHARED_MEMORY);
        punch(file, at, step);
        assert_int_equal(bytes_in(file), WINDOW - step);
    }
}

static bool pins_go(void)
{
    for (int i = 0; i < 5000 && stats().pinned_bytes; i++)
        usleep(1000);
    return !stats().pinned_bytes;
}

static void punched_pages_are_given_back(void)
{
    int file;
    char *log = map(16 * MIB, &file);

    open_pool(NULL);
    for (size_t at = 0; at < 16 * MIB; at += WINDOW) {
        send_from(log + at, WINDOW, OFTEN_ENOUGH_FOR_SHARED_MEMORY);
        punch(file, at, WINDOW);
    }
    assert_in_range(stats().peak_pinned_bytes, WINDOW, 4 * WINDOW);
    assert_true(pins_go());
}

static void an_unmapped_file_can_be_sealed(void)
{
    open_pool(NULL);
    /* Often, so that the unmap sometimes finds the library's thread at work. */
    for (int i = 0; i < 500; i++) {
        int file;
        char *shared = map(WINDOW, &file);

        send_from(shared, WINDOW, OFTEN_ENOUGH_FOR_SHARED_MEMORY);
        assert_ok(munmap(shared, WINDOW));
        assert_return_code(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE), errno);
        assert_ok(close(file));
    }
}

/* With one NUMA node nothing moves, so this looks at the pins. */
static void pages_are_unpinned_before_the_kernel_moves_them(void)
{
    enum { PAGEOUT = 21 };
    char *memory = map(WINDOW, NULL);
    int node = 0;
    int result;

    open_pool(NULL);
    for (int way = 0; way < 3; way++) {
        send_from(memory, WINDOW, 2);
        if (way == 0)
            syscall(SYS_mbind, memory, WINDOW, MPOL_DEFAULT, NULL, 0L, MPOL_MF_MOVE);
        else if (way == 1)
            syscall(SYS_move_pages, 0, 1L, &memory, &node, &result, MPOL_MF_MOVE);
        else
            madvise(memory, WINDOW, PAGEOUT);
        assert_int_equal(stats().pinned_bytes, 0);
    }
}

/* Or a cgroup would count its pages beside those that the program touches next. */
static void a_large_unmap_returns_with_its_pages_unpinned(void)
{
    char *memory = map(512 * MIB, NULL);
    pinpool_reg_t *reg;

    open_pool(NULL);
    send_from(memory, PAGE, 2);
    if (pinpool_register(pool, memory, 512 * MIB, 0, &reg) != 0)
        return; /* under a limit, no cache grows so large */
    assert_ok(pinpool_deregister(reg));
    assert_ok(munmap(memory, 512 * MIB));
    assert_int_equal(stats().pinned_bytes, 0);
}

/* The ring stands for connections' queues. The cache has less than half of the limit. */
static void the_reserve_holds_while_the_program_makes_no_call(void)
{
    enum { CONNECTIONS = 24 };
    char *memory = map(16 * MIB, NULL);
    struct io_uring ring;

    assert_ok(become_unprivileged(8 * MIB));
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    open_pool("monitor=hooks");
    for (size_t i = 0; i < 12; i++)
        send_from(memory + 2 * i * WINDOW, WINDOW, 2);
    assert_ok(io_uring_queue_init(2, &ring, 0));
    assert_ok(io_uring_register_buffers_sparse(&ring, CONNECTIONS));
    for (unsigned i = 0; i < CONNECTIONS; i++) {
        const struct iovec queue = {memory + 8 * MIB + i * WINDOW, WINDOW};

        assert_int_equal(io_uring_register_buffers_update_tag(&ring, i, &queue, &(__u64){0}, 1), 1);
        for (int waits = 0; waits < 10000 && footprint_take(NULL).pinned_bytes > 7 * MIB; waits++)
            usleep(1000);
        assert_in_range(footprint_take(NULL).pinned_bytes, 1, 7 * MIB);
    }
    /* After an exit they would stay charged for a moment, and the next run may be the same user. */
    assert_ok(io_uring_unregister_buffers(&ring));
}

static void detaching_a_segment_does_not_read_all_mappings(void)
{
    char *memory = map(WINDOW, NULL);
    int segment = shmget(IPC_PRIVATE, WINDOW, 0600);
    void *attached = shmat(segment, NULL, 0);

    assert_ok(shmctl(segment, IPC_RMID, NULL));
    open_pool(NULL);
    send_from(memory, WINDOW, 2);
    forbid((const int[]){SYS_read, SYS_pread64, -1});
    assert_ok(shmdt(attached));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_fork_copies_nothing_that_was_released),
        CASE(holes_behind_a_sliding_window_stay_holes),
        CASE(punched_pages_are_given_back),
        CASE(an_unmapped_file_can_be_sealed),
        CASE(pages_are_unpinned_before_the_kernel_moves_them),
        CASE(a_large_unmap_returns_with_its_pages_unpinned),
        CASE(the_reserve_holds_while_the_program_makes_no_call),
        CASE(detaching_a_segment_does_not_read_all_mappings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

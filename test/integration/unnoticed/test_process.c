/* SPDX-License-Identifier: BSD-3-Clause */
/* What a pool adds to a process: one small thread, which lives within the program's own limits. */
#include "test/integration/unnoticed/control.h"
#include "test/support/footprint/footprint.h"
#include "test/support/unprivileged.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define LENGTH (64 * KIB)
/* The ledger, the shares that follow from it, and the live counters. */
#define TABLES (1000 * KIB)

/* With no I/O, for which the kernel would start a thread. */
static void use_and_unmap(void)
{
    char *buffer = map(LENGTH, NULL);
    pinpool_reg_t *reg;

    for (int i = 0; i < 2; i++)
        assert_ok(pinpool_register(pool, buffer, LENGTH, 0, &reg) || pinpool_deregister(reg));
    assert_ok(munmap(buffer, LENGTH));
    while (stats().pinned_bytes)
        usleep(1000);
}

static void a_pool_adds_one_thread_and_half_a_mib_beyond_its_tables(void)
{
    assert_ok(become_unprivileged(8 * MIB));
    struct footprint before = footprint_take(NULL);
    open_pool(NULL);
    use_and_unmap();
    struct footprint after = footprint_take(NULL);
    assert_int_equal(after.threads, before.threads + 1);
    /* Each of a few small mappings grows with the size of a page. */
    size_t rounding = 16 * ((size_t)sysconf(_SC_PAGESIZE) - 4 * KIB);
    assert_in_range(after.virtual_bytes - before.virtual_bytes, 0, TABLES + 512 * KIB + rounding);
}

static void mlockall_works_under_8_mib(void)
{
    assert_ok(become_unprivileged(8 * MIB));
    open_pool(NULL);
    use_and_unmap();
    assert_return_code(mlockall(MCL_CURRENT | MCL_FUTURE), errno);
    use_and_unmap();
}

static void also_before_the_open(void)
{
    assert_ok(become_unprivileged(8 * MIB));
    assert_return_code(mlockall(MCL_CURRENT | MCL_FUTURE), errno);
    open_pool(NULL);
    use_and_unmap();
}

/* As under systemd's SystemCallFilter=~@resources, with NUMAPolicy and CPUSchedulingPolicy. */
static void a_hardened_unit_survives(void)
{
    pinpool_channel_t *channel;
    int fd;

    syscall(SYS_set_mempolicy, MPOL_BIND, &(long){1}, 64L);
    assert_ok(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
    forbid((const int[]){SYS_set_mempolicy, SYS_mbind, SYS_sched_setscheduler, SYS_sched_setattr,
                         SYS_sched_setparam, SYS_sched_setaffinity, SYS_setpriority, SYS_setrlimit,
                         SYS_ioprio_set, -1});
    open_pool("mpool_base_defer_unpin=true");
    use_and_unmap();
    assert_ok(pinpool_channel_open(pool, &channel, &fd));
    assert_ok(pinpool_channel_close(channel));
}

/* The limit is near enough for misses and the library's thread to read the gauge. */
static void after_the_open_no_thread_starts_and_no_file_opens(void)
{
    int file;
    char *shared = map(LENGTH, &file);
    char *private = map(6 * MIB, NULL);

    assert_ok(become_unprivileged(8 * MIB));
    open_pool(NULL);
    forbid((const int[]){SYS_clone, SYS_clone3, SYS_openat, -1});
    send_from(shared, LENGTH, 20);
    assert_int_equal(stats().hits > 0, caches);
    for (size_t at = 0; at < 5 * MIB; at += LENGTH)
        send_from(private + at, LENGTH, 2);
    usleep(500000);
    assert_ok(munmap(shared, LENGTH) || munmap(private, 6 * MIB));
    use_and_unmap();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_pool_adds_one_thread_and_half_a_mib_beyond_its_tables),
        CASE(mlockall_works_under_8_mib),
        CASE(also_before_the_open),
        CASE(a_hardened_unit_survives),
        CASE(after_the_open_no_thread_starts_and_no_file_opens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The program owns the descriptor table: it closes ours, duplicates over them, lowers its limit. */
#include "test/integration/embedding/peer.h"
#include "test/support/fake_device.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LENGTH (64 * KIB)
#define LARGE (2 * MIB)
#define FIRST_FREE 3

static struct fake_device fake;

static pinpool_t *open_on(const struct pinpool_device *device, const char *const *params)
{
    pinpool_t *pool = NULL;

    require(pinpool_open(device, params, &pool) == 0);
    return pool;
}

static bool is_open(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

static bool names(int fd, const char *text)
{
    char path[32];
    char target[256] = "";

    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, text);
}

static void close_from(int first)
{
    for (int fd = first; fd <= LAST_TRAPPED; fd++)
        close(fd);
}

/* The variant is the one descriptor that it takes, or 0 for all. */
static void take_descriptors(int only)
{
    fake_device_init(&fake, "taken");
    pinpool_t *pools[] = {open_on(NULL, PARAMS("pin=uring")),
                          open_on(&fake.device, PARAMS("mpool_base_max_registered=1m"))};
    char *memory = program_map(LARGE);

    require(!is_open(LAST_TRAPPED));
    for (size_t i = 0; i < 2; i++)
        require(program_touch(pools[i], memory, LENGTH) == 0);
    bool has_ring = only && !names(only, "io_uring");
    program_set_traps(only ? only : FIRST_FREE, only ? only : LAST_TRAPPED);
    program_check_traps();
    require(munmap(memory, LARGE) == 0);

    memory = program_map(LARGE);
    for (size_t offset = 0; offset < LARGE; offset += LENGTH) /* enough to evict */
        require(program_touch(pools[1], memory + offset, LENGTH) == 0);
    require(program_touch(pools[0], memory, LENGTH) == (has_ring ? 0 : -EBADF));
    require(has_ring || strstr(pinpool_last_error(), "the program closed"));
    require(pinpool_close(pools[0]) == 0 && pinpool_close(pools[1]) == 0 && fake.live == 0);
    program_check_traps();
}

TEST(the_program_takes_every_descriptor)
{
    program_run(take_descriptors, 0);
}

TEST(the_program_takes_any_one_descriptor)
{
    for (int fd = FIRST_FREE; fd < LAST_TRAPPED; fd++)
        program_run(take_descriptors, fd);
}

static void open_after_closing(int unused)
{
    char *memory = program_map(LENGTH);
    pinpool_t *old = open_on(NULL, PARAMS("pin=uring", "mpool=rdma", "monitor=none"));

    (void)unused;
    close_from(FIRST_FREE);
    pinpool_t *new = open_on(NULL, PARAMS("pin=uring", "mpool=rdma", "monitor=none"));
    require(program_touch(old, memory, LENGTH) == -EBADF);
    require(pinpool_close(old) == 0);
    require(program_touch(new, memory, LENGTH) == 0 && pinpool_close(new) == 0);
}

TEST(an_old_pool_does_not_mistake_a_new_pools_descriptor_for_its_own)
{
    program_run(open_after_closing, 0);
}

static void unpin_after_losing_the_descriptors(int unused)
{
    char *memory = program_map(LARGE);

    (void)unused;
    fake_device_init(&fake, "deaf");
    pinpool_t *pool = open_on(&fake.device, NULL);
    require(program_touch(pool, memory, LENGTH) == 0);
    usleep(100000); /* so that the device's thread is asleep */
    close_from(FIRST_FREE);
    require(munmap(memory, LENGTH) == 0);
    require(program_touch(pool, memory + LENGTH, LENGTH) == 0 &&
            munmap(memory + LENGTH, LENGTH) == 0);
    while (fake.live)
        usleep(1000);
    require(pinpool_close(pool) == 0 && program_warnings("doorbell") == 1);
}

TEST(a_thread_that_cannot_be_woken_is_replaced)
{
    program_run(unpin_after_losing_the_descriptors, 0);
}

static void close_the_standard_descriptors(int unused)
{
    (void)unused;
    close_from(0);
    pinpool_t *pool = open_on(NULL, PARAMS("pin=uring"));
    require(program_touch(pool, program_map(LENGTH), LENGTH) == 0);
    require(!is_open(0) && !is_open(1) && !is_open(2));
    require(pinpool_close(pool) == 0);
}

TEST(the_standard_descriptors_are_left_free)
{
    program_run(close_the_standard_descriptors, 0);
}

static void lower_the_limit(int unused)
{
    struct peer peer = peer_start("limit");
    pinpool_t *pool = member_open(&fake, "limit");
    char *large[] = {program_map(LARGE), program_map(LARGE), program_map(LARGE)};
    char *memory = program_map(7 * MIB);

    (void)unused;
    for (size_t i = 0; i < 3; i++)
        require(program_touch(pool, large[i], LENGTH) == 0);
    member_fill_cache(pool, memory);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    for (size_t i = 0; i < 3; i++)
        require(munmap(large[i], LARGE) == 0);
    peer_require_served(peer);
    require(program_touch(pool, program_map(LENGTH), LENGTH) == 0);
    require(pinpool_close(pool) == 0 && program_warnings("descriptor") == 0);
}

TEST(a_limit_of_no_descriptors_stops_nothing)
{
    program_run(lower_the_limit, 0);
}

static void lose_the_ledger(int unused)
{
    struct peer peer = peer_start("lost");
    pinpool_t *pool = member_open(&fake, "lost");
    char *memory = program_map(7 * MIB);

    (void)unused;
    member_fill_cache(pool, memory);
    close_from(FIRST_FREE);
    peer_require_served(peer);
    member_fill_cache(pool, program_map(7 * MIB)); /* it notices when it is short */
    require(fake.live_bytes <= 4 * MIB);
    require(pinpool_close(pool) == 0);
    require(program_warnings("closed by the program; this process keeps to a fixed share") == 1);
}

TEST(without_its_ledger_a_process_keeps_to_its_share_and_says_so_once)
{
    program_run(lose_the_ledger, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_program_takes_every_descriptor),
        cmocka_unit_test(the_program_takes_any_one_descriptor),
        cmocka_unit_test(an_old_pool_does_not_mistake_a_new_pools_descriptor_for_its_own),
        cmocka_unit_test(a_thread_that_cannot_be_woken_is_replaced),
        cmocka_unit_test(the_standard_descriptors_are_left_free),
        cmocka_unit_test(a_limit_of_no_descriptors_stops_nothing),
        cmocka_unit_test(without_its_ledger_a_process_keeps_to_its_share_and_says_so_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

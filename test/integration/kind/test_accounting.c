/* SPDX-License-Identifier: BSD-3-Clause */
/* What is charged for memory that is not the host's or is paged on demand, and when a check is not
   worth its time. The device is a fake; Soft-RoCE's own paging on demand is tested beside this. */
#include "test/support/fake_device.h"
#include "test/support/testing.h"

#include <sys/mman.h>
#include <unistd.h>

static struct fake_device fake;
static pinpool_t *pool;

static void open_pool(const char *param)
{
    assert_ok(pinpool_open(&fake.device,
                           PARAMS("mpool=rdma", "mpool_rdma_rcache_size_limit=8m", param), &pool));
}

static int set_up(void **state)
{
    (void)state;
    fake_device_init(&fake, "kinds");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return pinpool_close(pool) || fake.live || fake.misuses;
}

static struct pinpool_stats stats(void)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    assert_ok(pinpool_get_stats(pool, &stats));
    return stats;
}

static char *map(size_t length, int rights, int sharing)
{
    char *buffer = mmap(NULL, length, rights, sharing | MAP_ANONYMOUS, -1, 0);

    assert_true(buffer != MAP_FAILED);
    return buffer;
}

/* Gives the flags that the device got. */
static unsigned use(char *buffer, size_t length, unsigned flags)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_register(pool, buffer, length, flags, &reg));
    unsigned given = ((struct fake_handle *)pinpool_reg_handle(reg))->rights;
    assert_ok(pinpool_deregister(reg));
    return given;
}

TEST(foreign_memory_takes_a_registration_and_no_bytes)
{
    char *host = map(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    pinpool_reg_t *reg;

    open_pool(NULL);
    use(host, MIB, 0);
    assert_ok(pinpool_register(pool, map(56 * MIB, PROT_NONE, MAP_PRIVATE), 56 * MIB,
                               PINPOOL_FOREIGN_MEMORY, &reg));
    assert_int_equal(pinpool_reg_length(reg), 56 * MIB);
    assert_int_equal(stats().pinned_bytes, MIB);
    assert_int_equal(stats().registrations, 2);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(stats().evictions, 0);
    assert_int_equal(stats().pinned_bytes, MIB);
}

TEST(shared_memory_that_is_used_a_few_times_is_not_cached)
{
    size_t cached = 0;

    open_pool(NULL);
    for (int i = 0; i < 20; i++) {
        char *buffer = map(4 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED);
        uint64_t before = stats().hits;
        for (int j = 0; j < 4; j++)
            use(buffer, 4 * MIB, 0);
        cached += stats().hits > before;
        assert_ok(munmap(buffer, 4 * MIB));
    }
    assert_int_equal(cached, 0);
}

TEST(and_is_if_it_keeps_coming_back)
{
    char *buffer = map(64 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED);

    open_pool(NULL);
    for (int i = 0; i < 20 && !stats().hits; i++)
        use(buffer, 64 * KIB, 0);
    assert_int_equal(stats().hits, 1);
}

/* A miss that makes a second mapping faults its range in, which this device never does. */
TEST(buffers_that_are_used_twice_get_no_second_mapping)
{
    const size_t buffers = 200;
    char *window = map(buffers * 4 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE);
    size_t twins = 0;

    open_pool(NULL);
    for (size_t i = 0; i < buffers; i++) {
        unsigned char is_in_memory;
        use(window + i * 4 * MIB, 4 * MIB, 0);
        use(window + i * 4 * MIB, 4 * MIB, 0);
        assert_ok(mincore(window + i * 4 * MIB, 1, &is_in_memory));
        twins += is_in_memory & 1;
    }
    assert_int_equal(twins, 0);
    assert_ok(munmap(window, buffers * 4 * MIB));
}

TEST(on_demand_is_for_what_does_not_fit_and_outlasts_a_lack_of_bytes)
{
    char *large = map(16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    char *small = map(32 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);

    fake.device.on_demand_rights = PINPOOL_ON_DEMAND | PINPOOL_LOCAL_WRITE;
    open_pool("mpool_base_on_demand=1");
    assert_int_equal(use(large, 16 * MIB, 0), PINPOOL_ON_DEMAND);
    for (size_t i = 0; i < 32; i += 2)
        assert_int_equal(use(small + i * MIB, MIB, 0), 0);
    assert_true(stats().evictions > 0);
    use(large, 16 * MIB, 0);
    assert_int_equal(stats().hits, 1);
    assert_int_equal(stats().refusals, 0);

    pinpool_reg_t *reg;
    assert_int_equal(pinpool_register(pool, large, 16 * MIB, PINPOOL_REMOTE_READ, &reg), -E2BIG);
}

/* Only entries without bytes are idle, and the search for room must end all the same. */
TEST(a_lack_of_bytes_is_reported_beside_entries_that_take_none)
{
    char *buffer = map(32 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    pinpool_reg_t *held;
    pinpool_reg_t *refused;

    fake.device.on_demand_rights = PINPOOL_ON_DEMAND;
    open_pool("mpool_base_on_demand=1");
    use(buffer, 16 * MIB, 0);
    assert_ok(pinpool_register(pool, buffer + 16 * MIB, 6 * MIB, PINPOOL_LOCAL_WRITE, &held));
    assert_int_equal(
        pinpool_register(pool, buffer + 24 * MIB, 6 * MIB, PINPOOL_LOCAL_WRITE, &refused), -EAGAIN);
    assert_int_equal(stats().evictions, 0);
    assert_ok(pinpool_deregister(held));
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(foreign_memory_takes_a_registration_and_no_bytes),
        CASE(shared_memory_that_is_used_a_few_times_is_not_cached),
        CASE(and_is_if_it_keeps_coming_back),
        CASE(buffers_that_are_used_twice_get_no_second_mapping),
        CASE(on_demand_is_for_what_does_not_fit_and_outlasts_a_lack_of_bytes),
        CASE(a_lack_of_bytes_is_reported_beside_entries_that_take_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool_get_share(), and the warning of a parameter that was set for the wrong pool. */
#include "test/support/testing.h"

#include "test/support/fake_device.h"
#include "test/support/unprivileged.h"

#include <stdio.h>

static struct fake_device fake;
static char logged[2048];

static void keep_message(void *context, enum pinpool_log_level level, const char *message)
{
    size_t used = strlen(logged);
    (void)context;
    (void)level;

    snprintf(logged + used, sizeof logged - used, "%s\n", message);
}

static int reset(void **state)
{
    (void)state;
    fake_device_init(&fake, "share-test");
    logged[0] = '\0';
    pinpool_set_log_handler(keep_message, NULL);
    return 0;
}

static struct pinpool_share share_with(const char *const *params)
{
    struct pinpool_share share = {.struct_size = sizeof share};

    assert_ok(pinpool_get_share(&fake.device, params, &share));
    return share;
}

static struct pinpool_stats stats_of_pool(const char *const *params)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};
    pinpool_t *pool;

    assert_ok(pinpool_open(&fake.device, params, &pool));
    assert_ok(pinpool_get_stats(pool, &stats));
    assert_ok(pinpool_close(pool));
    return stats;
}

TEST(the_share_is_that_of_a_pool)
{
    const char *const *params = PARAMS("mpool=rdma", "mpool_base_local_size=4");

    fake.device.max_registrations = 800;
    struct pinpool_share share = share_with(params);
    struct pinpool_stats stats = stats_of_pool(params);
    assert_int_equal(share.registrations, 700 / 4);
    assert_int_equal(share.registrations, stats.limit_registrations);
    assert_int_equal(share.bytes, stats.limit_bytes);
}

TEST(ram_and_the_devices_count_are_not_imposed)
{
    fake.device.max_registrations = 800;
    fake.device.max_bytes = UINT64_MAX / 2; /* more than RAM */
    struct pinpool_share share = share_with(NULL);
    assert_int_equal(share.imposed_bytes, UINT64_MAX);
    assert_int_equal(share.imposed_registrations, UINT64_MAX);
    assert_null(share.imposed_bytes_by);
    assert_null(share.imposed_registrations_by);
    assert_int_equal(share.rcache_size_limit, UINT64_MAX);
    assert_int_equal(share.cap_other_caches, 1);
    assert_int_equal(share.print_stats, 0);
}

TEST(parameters_count)
{
    struct pinpool_share share =
        share_with(PARAMS("mpool=rdma", "mpool_base_max_registered=64m", "mpool_base_local_size=2",
                          "mpool_rdma_rcache_size_limit=1m", "mpool_rdma_rcache_count_limit=5",
                          "mpool_rdma_print_stats=1", "mpool_base_cap_other_caches=off"));

    assert_int_equal(share.imposed_bytes, 28 * MIB);
    assert_string_equal(share.imposed_bytes_by, "mpool_base_max_registered");
    assert_int_equal(share.rcache_size_limit, MIB);
    assert_int_equal(share.rcache_count_limit, 5);
    assert_int_equal(share.print_stats, 1);
    assert_int_equal(share.cap_other_caches, 0);
}

TEST(bad_arguments_are_named_and_nothing_is_written)
{
    struct pinpool_share share = {.bytes = 7};

    assert_int_equal(pinpool_get_share(&fake.device, NULL, NULL), -EINVAL);
    assert_int_equal(pinpool_get_share(&fake.device, NULL, &share), -EINVAL);
    assert_contains(pinpool_last_error(), "struct_size");
    share.struct_size = sizeof share;
    assert_int_equal(pinpool_get_share(NULL, NULL, &share), -EINVAL);
    assert_int_equal(pinpool_get_share(&fake.device, PARAMS("mpool_base_local_size=0"), &share),
                     -EINVAL);
    assert_contains(pinpool_last_error(), "mpool_base_local_size");
    assert_int_equal(share.bytes, 7);
}

static uint64_t limit_with(const char *const *params)
{
    return stats_of_pool(params).limit_bytes;
}

TEST(either_name_sets_a_parameter_of_either_pool)
{
    const char *rdma = "mpool_rdma_rcache_size_limit=1m";
    const char *grdma = "mpool_grdma_rcache_size_limit=2m";

    assert_int_equal(limit_with(PARAMS(rdma)), MIB);
    assert_int_equal(limit_with(PARAMS(grdma, "mpool=rdma")), 2 * MIB);
    assert_int_equal(share_with(PARAMS("mpool=rdma", "mpool_grdma_print_stats=1")).print_stats, 1);

    /* Within one source the pool's own name wins, and otherwise the stronger source. */
    assert_int_equal(limit_with(PARAMS(grdma, rdma)), 2 * MIB);
    assert_int_equal(limit_with(PARAMS(rdma, grdma)), 2 * MIB);
    assert_int_equal(limit_with(PARAMS("mpool=rdma", rdma, grdma)), MIB);
    setenv("PINPOOL_MCA_mpool_grdma_rcache_size_limit", "3m", 1);
    uint64_t limit = limit_with(PARAMS(rdma));
    unsetenv("PINPOOL_MCA_mpool_grdma_rcache_size_limit");
    assert_int_equal(limit, MIB);
    assert_string_equal(logged, "");
}

/* With so many processes, RAM leaves each less than the limit does. */
TEST(the_locked_memory_limit_is_imposed_even_where_ram_binds)
{
    if (become_unprivileged(4 * MIB) != 0)
        skip_for_lack_of("a locked-memory limit of 4 MiB");
    fake.device.memlock = PINPOOL_MEMLOCK_PINNED;
    struct pinpool_share share = share_with(PARAMS("mpool_base_local_size=1000000"));
    assert_true(share.bytes <= share.imposed_bytes);
    assert_int_equal(share.imposed_bytes, 4 * MIB * 7 / 8);
    assert_string_equal(share.imposed_bytes_by, "RLIMIT_MEMLOCK");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_share_is_that_of_a_pool, reset),
        cmocka_unit_test_setup(ram_and_the_devices_count_are_not_imposed, reset),
        cmocka_unit_test_setup(parameters_count, reset),
        cmocka_unit_test_setup(bad_arguments_are_named_and_nothing_is_written, reset),
        cmocka_unit_test_setup(either_name_sets_a_parameter_of_either_pool, reset),
        /* Last, as it gives up root. */
        cmocka_unit_test_setup(the_locked_memory_limit_is_imposed_even_where_ram_binds, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

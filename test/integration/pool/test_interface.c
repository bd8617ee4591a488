/* SPDX-License-Identifier: BSD-3-Clause */
/* Arguments, struct sizes, opening and closing. */
#include "test/integration/pool/fixture.h"

#include <pinpool/component.h>
#include <stdio.h>

TEST(bad_requests_are_named)
{
    open_pool(NULL);
    pinpool_reg_t *reg = hold(buffer(0), page, 0); /* so that the hit path sees them first */
    assert_int_equal(try_register(buffer(0), 0, 0), -EINVAL);
    assert_contains(pinpool_last_error(), "0 bytes");
    assert_int_equal(try_register(buffer(0) + 1, SIZE_MAX, 0), -EINVAL);
    assert_contains(pinpool_last_error(), "wraps");
    assert_int_equal(try_register((void *)UINTPTR_MAX - 10, 5, 0), -EINVAL);
    assert_int_equal(try_register(buffer(0), 1, 0x40), -EINVAL);
    assert_contains(pinpool_last_error(), "unknown flags 0x40");
    assert_int_equal(pinpool_register(pool, buffer(0), 1, 0, NULL), -EINVAL);
    assert_int_equal(pinpool_register(NULL, buffer(0), 1, 0, &reg), -EINVAL);
    assert_int_equal(pinpool_find(pool, buffer(0), 1, PINPOOL_PERSIST, &reg), -EINVAL);
    assert_int_equal(pinpool_deregister(NULL), -EINVAL);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(pinpool_deregister(reg), -EINVAL);
    assert_contains(pinpool_last_error(), "already released");
    assert_int_equal(fake.registered, 1);
}

static int closes;

static void count_close(void *context)
{
    (void)context;
    closes++;
}

TEST(a_pool_with_held_registrations_stays_open)
{
    closes = 0;
    fake.device.close = count_close;
    open_pool(NULL);
    pinpool_reg_t *reg = hold(buffer(0), page, PINPOOL_CACHE_BYPASS);
    assert_int_equal(pinpool_close(pool), -EBUSY);
    assert_contains(pinpool_last_error(), "1 registration(s) are still held");
    use(buffer(1), page, 0);
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
    pool = NULL;
    assert_int_equal(closes, 1);
}

static void assert_open_fails(const char *const *params, int error, const char *cause)
{
    assert_int_equal(pinpool_open(&fake.device, params, &pool), error);
    assert_contains(pinpool_last_error(), cause);
    assert_null(pool);
}

TEST(a_failed_open_names_the_cause_and_leaves_the_device_open)
{
    closes = 0;
    fake.device.close = count_close;
    assert_open_fails(PARAMS("mpool=rmda"), -EINVAL, "rmda");
    fake.device.handle_size = GIB;
    assert_open_fails(NULL, -EINVAL, "handle_size");
    fake.device.deregister_mem = NULL;
    assert_open_fails(NULL, -EINVAL, "deregister_mem");
    fake.device.name = NULL;
    assert_open_fails(NULL, -EINVAL, "name");
    fake.device.struct_size = 0;
    assert_open_fails(NULL, -EINVAL, "struct_size");
    assert_int_equal(closes, 0);
}

TEST(a_struct_of_another_size_is_refused_and_not_written)
{
    struct pinpool_stats shorter = {offsetof(struct pinpool_stats, evictions), .misses = 77};

    fake.device.struct_size += sizeof(uint64_t);
    assert_open_fails(NULL, -EINVAL, "struct_size");
    fake.device.struct_size = sizeof fake.device;
    open_pool(NULL);
    assert_int_equal(pinpool_get_stats(pool, &shorter), -EINVAL);
    assert_contains(pinpool_last_error(), "struct pinpool_stats");
    assert_int_equal(shorter.misses, 77);
}

TEST(print_stats_gives_one_line_in_which_the_name_is_text)
{
    fake.device.name = "two\nlines";
    open_pool(
        PARAMS("mpool=rdma", "mpool_rdma_print_stats=yes", "mpool_rdma_rcache_count_limit=1"));
    for (size_t i = 0; i < 5; i++)
        use(buffer(i / 2), page, 0);
    assert_ok(pinpool_close(pool));
    pool = NULL;
    assert_int_equal(log_lines, 1);
    assert_contains(last_log, "hits=2 misses=3 evictions=2 ");
    assert_contains(last_log, "mpool=rdma device=two\\x0alines");
}

TEST(grdma_is_the_default)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    open_pool(NULL);
    assert_ok(pinpool_get_info(pool, &info));
    assert_string_equal(info.mpool, "grdma");
    assert_null(info.pin);
    assert_ptr_equal(info.device->context, &fake);
    assert_true(info.caching);
}

TEST(a_struct_that_a_call_has_filled_serves_the_next_call)
{
    struct pinpool_stats counters = {.struct_size = sizeof counters};
    struct pinpool_info info = {.struct_size = sizeof info};
    struct pinpool_monitor_info monitor = {.struct_size = sizeof monitor};
    struct pinpool_share share = {.struct_size = sizeof share};

    open_pool(NULL);
    for (uint64_t round = 0; round < 3; round++) {
        use(buffer(0), page, 0);
        assert_ok(pinpool_get_stats(pool, &counters));
        assert_int_equal(counters.hits, round);
        assert_ok(pinpool_get_info(pool, &info));
        assert_ok(pinpool_get_monitor(pool, 0, &monitor));
        assert_ok(pinpool_get_share(&fake.device, NULL, &share));
    }
}

TEST(the_parameters_can_be_listed_without_a_pool)
{
    int found = 0;

    for (size_t i = 0; pinpool_param_at(i); i++)
        found += strcmp(pinpool_param_at(i)->name, "mpi_leave_pinned") == 0 ||
                 strcmp(pinpool_param_at(i)->name, "mpool_rdma_print_stats") == 0;
    assert_int_equal(found, 2);
}

TEST(the_headers_and_the_library_have_one_version)
{
    char version[32];

    (void)snprintf(version, sizeof version, "%d.%d.%d", PINPOOL_VERSION_MAJOR,
                   PINPOOL_VERSION_MINOR, PINPOOL_VERSION_PATCH);
    assert_string_equal(pinpool_version(), version);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(bad_requests_are_named),
        POOL_TEST(a_pool_with_held_registrations_stays_open),
        POOL_TEST(a_failed_open_names_the_cause_and_leaves_the_device_open),
        POOL_TEST(a_struct_of_another_size_is_refused_and_not_written),
        POOL_TEST(print_stats_gives_one_line_in_which_the_name_is_text),
        POOL_TEST(grdma_is_the_default),
        POOL_TEST(a_struct_that_a_call_has_filled_serves_the_next_call),
        POOL_TEST(the_parameters_can_be_listed_without_a_pool),
        POOL_TEST(the_headers_and_the_library_have_one_version),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

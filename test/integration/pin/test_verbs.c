/* SPDX-License-Identifier: BSD-3-Clause */
/* What holds on any RDMA device. */
#include "test/integration/pin/contract.h"

#include <infiniband/verbs.h>
#include <pinpool/verbs.h>
#include <stdio.h>
#include <sys/mman.h>

TEST(verbs_are_preferred_and_describe_their_device)
{
    struct ibv_device_attr limits;
    pinpool_t *pool;
    char name[80];

    assert_ok(pinpool_close(open_pool(NULL))); /* skips where there is no device */
    assert_ok(pinpool_open(NULL, NULL, &pool));
    struct ibv_pd *pd = pinpool_verbs_pd(pool);
    assert_non_null(pd);
    assert_int_equal(ibv_query_device(pd->context, &limits), 0);
    (void)snprintf(name, sizeof name, "verbs.%s", ibv_get_device_name(pd->context->device));
    assert_string_equal(device_of(pool)->name, name);
    assert_string_equal(device_of(pool)->rdma_name, name + strlen("verbs."));
    assert_int_equal(device_of(pool)->max_registrations, limits.max_mr);
    assert_ok(pinpool_close(pool));
}

TEST(the_callers_domain_gets_the_regions_and_outlives_the_pool)
{
    pinpool_t *owner = open_pool(NULL);
    struct ibv_pd *pd = ibv_alloc_pd(pinpool_verbs_pd(owner)->context);
    char *memory = map_memory(BUFFER);
    pinpool_t *pool;

    assert_ok(pinpool_verbs_open(pd, NULL, &pool));
    assert_ptr_equal(pinpool_verbs_pd(pool), pd);
    assert_string_equal(device_of(pool)->name, device_of(owner)->name);
    pinpool_reg_t *reg = hold(pool, memory + 1, BUFFER - 2);
    assert_ptr_equal(pinpool_verbs_mr(reg)->pd, pd);
    assert_ptr_equal(pinpool_verbs_mr(reg)->addr, memory);
    assert_int_equal(pinpool_verbs_mr(reg)->length, BUFFER);
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));

    assert_true(pinpool_verbs_open(pd, PARAMS("mpool=nonesuch"), &pool) < 0);
    assert_int_equal(ibv_dealloc_pd(pd), 0);
    assert_ok(pinpool_close(owner));
}

TEST(every_set_of_rights_can_be_had_and_read_only_memory_takes_those_to_read)
{
    pinpool_t *pool = open_pool("mpi_leave_pinned=0");
    char *writable = map_memory(BUFFER);
    char *read_only = map_memory(BUFFER);
    pinpool_reg_t *reg;

    assert_return_code(mprotect(read_only, BUFFER, PROT_READ), errno);
    for (unsigned rights = 0; rights <= PINPOOL_ALL_RIGHTS; rights++) {
        assert_ok(pinpool_register(pool, writable, 1, rights, &reg));
        assert_ok(pinpool_deregister(reg));
        if (rights & ~PINPOOL_REMOTE_READ) {
            assert_int_equal(pinpool_register(pool, read_only, 1, rights, &reg), -EFAULT);
            assert_contains(pinpool_last_error(), "writable");
        } else {
            assert_ok(pinpool_register(pool, read_only, 1, rights, &reg));
            assert_ok(pinpool_deregister(reg));
        }
    }
    assert_ok(pinpool_close(pool));
}

TEST(bad_arguments_are_explained)
{
    pinpool_t *real = open_pool(NULL);
    pinpool_t *pool;

    assert_true(pinpool_open(NULL, PARAMS("pin=verbs", "pin_verbs_device=nonesuch"), &pool) < 0);
    assert_contains(pinpool_last_error(), "nonesuch");
    assert_contains(pinpool_last_error(), device_of(real)->rdma_name);
    assert_int_equal(pinpool_verbs_open(NULL, NULL, &pool), -EINVAL);
    assert_ok(pinpool_open(NULL, PARAMS("pin=mlock"), &pool));
    assert_null(pinpool_verbs_pd(pool));
    assert_ok(pinpool_close(pool));
    assert_ok(pinpool_close(real));
}

static void count_mentions(void *count, enum pinpool_log_level level, const char *message)
{
    *(int *)count += level == PINPOOL_LOG_WARNING && strstr(message, "nonesuch");
}

TEST(falling_back_from_a_named_device_draws_a_warning)
{
    pinpool_t *pool;
    int warnings = 0;

    pinpool_set_log_handler(count_mentions, &warnings);
    int result = pinpool_open(NULL, PARAMS("pin_verbs_device=nonesuch"), &pool);
    pinpool_set_log_handler(NULL, NULL);
    assert_int_equal(result, 0);
    assert_int_equal(warnings, 1);
    assert_ok(pinpool_close(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTRACT_TESTS,
        PIN_TEST(verbs_are_preferred_and_describe_their_device),
        PIN_TEST(the_callers_domain_gets_the_regions_and_outlives_the_pool),
        PIN_TEST(every_set_of_rights_can_be_had_and_read_only_memory_takes_those_to_read),
        PIN_TEST(bad_arguments_are_explained),
        PIN_TEST(falling_back_from_a_named_device_draws_a_warning),
    };

    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

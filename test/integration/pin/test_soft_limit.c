/* SPDX-License-Identifier: BSD-3-Clause */
/* mpool_base_raise_memlock, and the refusals that name it. */
#include "test/integration/pin/fixture.h"

#include <sys/resource.h>

#define RAISE "mpool_base_raise_memlock=true"
#define OFFER RAISE " would raise the limit to 8 MiB"
#define LOW_LIMIT (64 * KIB)

static size_t soft_limit(void)
{
    struct rlimit limit;

    assert_return_code(getrlimit(RLIMIT_MEMLOCK, &limit), errno);
    return limit.rlim_cur;
}

static const char *refusal_of(pinpool_t *pool, size_t length)
{
    pinpool_reg_t *reg;
    int result = pinpool_register(pool, map_memory(length), length, 0, &reg);

    assert_true(result == -E2BIG || result == -EAGAIN);
    assert_contains(pinpool_last_error(), "RLIMIT_MEMLOCK");
    return pinpool_last_error();
}

static void start_low(void)
{
    assert_ok(pinpool_close(open_pool(NULL))); /* skips where the hard limit is too low */
    set_memlock(LOW_LIMIT);
}

TEST(the_parameter_that_a_refusal_names_makes_the_request_fit)
{
    start_low();
    pinpool_t *pool = open_pool(NULL);
    assert_int_equal(soft_limit(), LOW_LIMIT);
    assert_contains(refusal_of(pool, 4 * MIB), OFFER);
    assert_ok(pinpool_close(pool));

    pool = open_pool(RAISE);
    assert_int_equal(soft_limit(), FULL_LIMIT);
    hold(pool, map_memory(4 * MIB), 4 * MIB);
    assert_int_equal(charged(), 4 * MIB);
    assert_ok(pinpool_close_force(pool));
}

TEST(it_is_also_named_when_the_kernel_refuses)
{
    pinpool_t *pool = open_pool(NULL);

    set_memlock(LOW_LIMIT);
    assert_contains(refusal_of(pool, MIB), OFFER);
    assert_ok(pinpool_close(pool));
}

TEST(it_is_not_named_where_it_would_not_help)
{
    start_low();
    pinpool_t *pool = open_pool(NULL);
    assert_null(strstr(refusal_of(pool, 2 * FULL_LIMIT), RAISE));
    assert_ok(pinpool_close(pool));

    pool = open_pool(RAISE);
    assert_null(strstr(refusal_of(pool, FULL_LIMIT), RAISE));
    assert_ok(pinpool_close(pool));
}

TEST(the_share_agrees_with_the_pool)
{
    const struct pinpool_device device = {.struct_size = sizeof device,
                                          .memlock = PINPOOL_MEMLOCK_LOCKED};
    struct pinpool_share share = {.struct_size = sizeof share};

    start_low();
    assert_ok(pinpool_get_share(&device, NULL, &share));
    assert_int_equal(share.imposed_bytes, LOW_LIMIT * 7 / 8);
    assert_ok(pinpool_get_share(&device, PARAMS(RAISE), &share));
    assert_int_equal(share.imposed_bytes, FULL_LIMIT * 7 / 8);
    assert_int_equal(soft_limit(), FULL_LIMIT);

    set_memlock(0);
    pinpool_t *pool = open_pool(RAISE);
    assert_int_equal(stats_of(pool).limit_bytes, share.bytes);
    assert_ok(pinpool_close(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(the_parameter_that_a_refusal_names_makes_the_request_fit),
        PIN_TEST(it_is_also_named_when_the_kernel_refuses),
        PIN_TEST(it_is_not_named_where_it_would_not_help),
        PIN_TEST(the_share_agrees_with_the_pool),
    };

    use_pin("pin=mlock");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

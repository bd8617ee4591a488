/* SPDX-License-Identifier: BSD-3-Clause */
/* What the pools of one process have in common. */
#include "test/integration/pool/fixture.h"
#include "test/support/unprivileged.h"

static pinpool_t *other;

static void open_both(const char *const *params)
{
    fake.device.max_registrations = 4;
    open_pool(params);
    assert_ok(pinpool_open(&fake.device, params, &other));
}

TEST(a_hit_belongs_to_the_pool_that_asks)
{
    open_both(NULL);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(use(buffer(0), page, 0), 1);
        assert_int_equal(use_in(other, buffer(0), page, 0), 2);
    }
    assert_ok(pinpool_close(other));
    assert_int_equal(use(buffer(0), page, 0), 1);
}

TEST(grdma_pools_of_one_name_share_an_lru)
{
    open_both(PARAMS("mpool=grdma", "mpool_base_reserve=0"));
    for (size_t i = 0; i < 4; i++)
        use_in(i % 2 ? pool : other, buffer(i), page, 0);
    use_in(other, buffer(0), page, 0);
    for (size_t i = 1; i <= 4; i++) {
        use(buffer(10 + i), page, 0);
        assert_ptr_equal(fake.last_deregistered, buffer(i % 4));
    }
    assert_ok(pinpool_close(other));
}

TEST(a_pools_own_cap_evicts_only_its_own)
{
    open_both(PARAMS("mpool=grdma", "mpool_grdma_rcache_count_limit=1"));
    use_in(other, buffer(0), page, 0);
    use(buffer(1), page, 0);
    use(buffer(2), page, 0);
    assert_ptr_equal(fake.last_deregistered, buffer(1));
    assert_ok(pinpool_close(other));
}

TEST(rdma_pools_of_one_name_share_a_budget_but_no_lru)
{
    open_both(PARAMS("mpool=rdma", "mpool_base_reserve=0"));
    for (size_t i = 0; i < 4; i++)
        use_in(other, buffer(i), page, 0);
    assert_int_equal(try_register(buffer(10), page, 0), -EAGAIN);
    assert_ok(pinpool_close(other));
    use(buffer(10), page, 0);
}

TEST(devices_under_one_rlimit_evict_for_each_other)
{
    struct fake_device second;

    fake_device_init(&second, "second");
    fake.device.memlock = second.device.memlock = PINPOOL_MEMLOCK_PINNED;
    assert_int_equal(become_unprivileged(64 * KIB), 0);
    open_pool(NULL);
    assert_ok(pinpool_open(&second.device, NULL, &other));
    use_in(other, buffer(0), 40 * KIB, 0);
    use(buffer(0), 40 * KIB, 0);
    assert_int_equal(second.live, 0);
    assert_ok(pinpool_close(other));
}

int main(void)
{
    /* The last gives up root for good. */
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_hit_belongs_to_the_pool_that_asks),
        POOL_TEST(grdma_pools_of_one_name_share_an_lru),
        POOL_TEST(a_pools_own_cap_evicts_only_its_own),
        POOL_TEST(rdma_pools_of_one_name_share_a_budget_but_no_lru),
        POOL_TEST(devices_under_one_rlimit_evict_for_each_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

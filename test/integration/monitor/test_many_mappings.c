/* SPDX-License-Identifier: BSD-3-Clause */
/* Adjacent mappings normally merge, so a program can make any number. Watched ones do not. */
#include "test/integration/monitor/fixture.h"
#include "test/support/fake_device.h"

#define BUFFERS 100000

TEST(the_programs_own_mmap_goes_on_working)
{
    struct fake_device fake;
    pinpool_t *pool;
    pinpool_reg_t *reg;
    char *start = fresh_place();

    fake_device_init(&fake, "many-mappings");
    assert_ok(pinpool_open(&fake.device, PARAMS("mpool=rdma"), &pool));
    for (char *page = start; page < start + BUFFERS * PAGE; page += PAGE) {
        assert_true(map_again(page, PAGE));
        *page = 1;
        assert_ok(pinpool_register(pool, page, 1, 0, &reg) || pinpool_deregister(reg));
    }
    struct pinpool_stats stats = stats_of(pool);
    assert_int_equal(stats.uncached_unwatched + stats.registrations + stats.evictions, BUFFERS);
    assert_in_range(stats.registrations + stats.evictions, 20000, BUFFERS);

    /* Once there is room again, so is caching. */
    assert_ok(munmap(start, BUFFERS * PAGE));
    assert_true(map_again(start, PAGE));
    for (int i = 0; i < 5000; i++)
        assert_ok(pinpool_register(pool, start, 1, 0, &reg) || pinpool_deregister(reg));
    assert_true(stats_of(pool).hits > stats.hits);
    assert_ok(pinpool_close(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_programs_own_mmap_goes_on_working)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

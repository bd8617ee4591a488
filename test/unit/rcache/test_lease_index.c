/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/rcache/lease_index.h"
#include "test/support/random.h"
#include "test/support/testing.h"

#define LEASES 1500
#define PAGE ((size_t)4096)

static pinpool_reg_t leases[LEASES];
static size_t visited;

static void check_request(struct pp_lease_index *index, uintptr_t address, size_t length,
                          unsigned flags)
{
    bool expected = false;

    for (const pinpool_reg_t *lease = leases; lease < leases + LEASES; lease++)
        expected |= lease->indexed && !lease->state && lease->start <= address &&
                    address + length <= lease->start + lease->length && !(flags & ~lease->serves);
    const pinpool_reg_t *found = pp_index_find(index, address, length, flags);
    assert_int_equal(found != NULL, expected);
    assert_true(!found || (found->indexed && pp_lease_covers(found, address, length, flags)));
}

static void count_visit(pinpool_reg_t *lease)
{
    assert_false(lease->indexed);
    visited++;
}

TEST(agrees_with_brute_force)
{
    struct pp_lease_index index = PP_EMPTY_LEASE_INDEX;
    uint64_t random = random_seed();

    for (int step = 0; step < 20000; step++) {
        pinpool_reg_t *lease = &leases[random_below(&random, LEASES)];
        assert_true(pp_index_make_room(&index));
        if (lease->indexed) {
            check_request(&index, lease->start, lease->length, lease->serves);
            pp_index_remove(&index, lease);
        } else {
            lease->start = random_below(&random, 40000) * PAGE;
            lease->length = (1 + random_below(&random, 1U << random_below(&random, 8))) * PAGE;
            lease->serves = random_below(&random, 4);
            lease->state = step % 7 == 0 ? PP_LEASE_REVOKED : 0;
            pp_index_insert(&index, lease);
        }
        check_request(&index, random_below(&random, 40000 * PAGE),
                      1 + random_below(&random, 4 * PAGE), random_below(&random, 4));
    }
    size_t count = index.leases;
    pp_index_drain(&index, count_visit);
    assert_int_equal(visited, count);
    assert_int_equal(index.levels, 0);
    pp_index_destroy(&index);
}

TEST(no_lease_covers_an_empty_or_wrapping_request)
{
    const pinpool_reg_t lease = {.start = PAGE, .length = PAGE};

    assert_true(pp_lease_covers(&lease, PAGE, PAGE, 0));
    assert_false(pp_lease_covers(&lease, PAGE, 0, 0));
    assert_false(pp_lease_covers(&lease, PAGE + 1, PAGE, 0));
    assert_false(pp_lease_covers(&lease, PAGE + 8, SIZE_MAX, 0));
    assert_false(pp_lease_covers(&lease, PAGE - 1, 1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_brute_force),
        cmocka_unit_test(no_lease_covers_an_empty_or_wrapping_request)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

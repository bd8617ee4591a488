/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/rcache/hit.h"
#include "test/support/random.h"
#include "test/support/testing.h"

#define LEASES 1500
#define PAGE pp_page_size

static pinpool_reg_t leases[LEASES];
static bool indexed[LEASES];

static void check_request(struct pp_lease_index *index, uintptr_t address, size_t length,
                          unsigned flags)
{
    const struct pp_index_query query = {address, length, flags, NULL};
    bool expected = false;

    for (const pinpool_reg_t *lease = leases; lease < leases + LEASES; lease++)
        expected |= indexed[lease - leases] && !lease->state && lease->start <= address &&
                    address + length <= lease->start + pp_lease_length(lease) &&
                    !(flags & ~lease->serves);
    const pinpool_reg_t *found = pp_index_find(index, query, NULL);
    assert_int_equal(found != NULL, expected);
    assert_true(!found ||
                (indexed[found - leases] && pp_lease_covers(found, address, length, flags)));
}

static size_t drain(struct pp_lease_index *index)
{
    size_t visited = 0;

    for (size_t cursor = 0; index->leases;) {
        const pinpool_reg_t *lease = pp_index_take(index, &cursor);
        if (lease) {
            assert_true(indexed[lease - leases]);
            indexed[lease - leases] = false;
            visited++;
        }
    }
    return visited;
}

static void randomise(pinpool_reg_t *lease, uint64_t *random)
{
    lease->start = random_below(random, 40000) * PAGE;
    lease->units = (1 + random_below(random, 1U << random_below(random, 8))) * (PAGE / 4096);
    lease->serves = random_below(random, 4);
    lease->state = 0;
}

TEST(agrees_with_brute_force)
{
    struct pp_lease_index index = PP_EMPTY_LEASE_INDEX;
    uint64_t random = random_seed();

    for (int step = 0; step < 20000; step++) {
        pinpool_reg_t *lease = &leases[random_below(&random, LEASES)];
        assert_true(pp_index_make_room(&index));
        if (indexed[lease - leases]) {
            check_request(&index, lease->start, pp_lease_length(lease), lease->serves);
            pp_index_remove(&index, lease);
        } else {
            randomise(lease, &random);
            lease->state = step % 7 == 0 ? PP_LEASE_REVOKED : 0;
            pp_index_insert(&index, lease);
        }
        indexed[lease - leases] ^= true;
        check_request(&index, random_below(&random, 40000 * PAGE),
                      1 + random_below(&random, 4 * PAGE), random_below(&random, 4));
    }
    size_t count = index.leases;
    assert_int_equal(drain(&index), count);
    assert_int_equal(index.levels, 0);
    pp_index_destroy(&index);
}

TEST(a_shortcut_leads_from_a_page_to_its_lease)
{
    struct pp_lease_index index = PP_EMPTY_LEASE_INDEX;

    pp_index_add_shortcut(&index, PAGE, leases);
    assert_null(*pp_index_shortcut(&index, PAGE));
    assert_true(pp_index_make_room(&index));
    for (size_t i = 0; i < 500; i++)
        pp_index_add_shortcut(&index, i * 4096, &leases[i]);
    for (size_t i = 0; i < 500; i++)
        assert_ptr_equal(*pp_index_shortcut(&index, i * 4096 + 100), &leases[i]);
    pp_index_destroy(&index);
}

TEST(no_lease_covers_an_empty_or_wrapping_request)
{
    const pinpool_reg_t lease = {.start = PAGE, .units = PAGE / 4096};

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
        cmocka_unit_test(a_shortcut_leads_from_a_page_to_its_lease),
        cmocka_unit_test(no_lease_covers_an_empty_or_wrapping_request)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream's choice between pinning and copying. The times are made up, and no clock is read. */
#include "mca/mpool/base/stream.h"
#include "test/support/testing.h"

#define CHOICE_TEST(name) cmocka_unit_test_setup(name, forget)

static struct pp_history history;

static int forget(__attribute__((unused)) void **state)
{
    memset(&history, 0, sizeof history);
    return 0;
}

/* Moves 1000 ranges as a stream would, and gives the time over that of the better way. */
static double cost_of_choices(size_t length, uint64_t copy_ns, uint64_t pin_ns)
{
    const uint64_t ns[PP_WAYS] = {[PP_COPY] = copy_ns, [PP_PIN] = pin_ns};
    uint64_t total = 0;

    for (int i = 0; i < 1000; i++) {
        struct pp_costs *costs = pp_history_costs(&history, length, true);
        bool is_timed = pp_costs_need_timing(costs);
        enum pp_way way = pp_costs_choose(costs);

        if (is_timed || way == PP_PIN)
            pp_costs_note(costs, way, length, ns[way]);
        total += ns[way];
    }
    return (double)total / 1000 / (double)(copy_ns < pin_ns ? copy_ns : pin_ns);
}

TEST(each_length_gets_its_own_cheaper_way)
{
    assert_true(cost_of_choices(64 * KIB, 1000, 20000) < 1.05);
    assert_true(cost_of_choices(64 * MIB, 8000000, 1000000) < 1.05);
    assert_true(cost_of_choices(64 * KIB, 1000, 20000) < 1.05);
    assert_null(pp_history_costs(&history, 64 * KIB - 1, true));
    assert_non_null(pp_history_costs(&history, 1024 * GIB, true));
}

TEST(a_change_of_the_costs_is_followed)
{
    assert_true(cost_of_choices(MIB, 30000, 80000) < 1.05);
    assert_true(cost_of_choices(MIB, 30000, 5000) < 1.7);
    assert_true(cost_of_choices(MIB, 30000, 5000) < 1.05);
    assert_true(cost_of_choices(MIB, 30000, 80000) < 1.05);
}

TEST(an_interruption_does_not_change_the_choice)
{
    /* The first is of the very first copy. */
    for (int interruption = 0; interruption < 2; interruption++) {
        pp_costs_note(pp_history_costs(&history, MIB, true), PP_COPY, MIB, 50000000);
        assert_true(cost_of_choices(MIB, 30000, 80000) < 1.05);
    }
}

static unsigned uses_until_pinned(const void *start, size_t length)
{
    unsigned uses = 1;

    while (!pp_history_note_miss(&history, start, length) && uses < 100000)
        uses++;
    return uses;
}

TEST(a_short_range_must_come_back_more_often_than_a_long_one)
{
    assert_int_equal(uses_until_pinned(&history, MIB), 2);
    assert_in_range(uses_until_pinned(&history, 16 * KIB), 8, 32);
    assert_in_range(uses_until_pinned(&history, 1), 64, 256);
}

TEST(pins_that_earn_no_hit_become_rare_until_one_does)
{
    unsigned pins = 0;

    for (int i = 0; i < 2000; i++)
        pins += pp_history_note_miss(&history, &history, MIB);
    assert_in_range(pins, 5, 20);
    pp_history_note_hit(&history, &history, MIB);
    assert_int_equal(uses_until_pinned(&history, MIB), 2);
}

TEST(more_ranges_than_slots_are_all_learnt)
{
    static bool is_pinned[2 * PP_RECENT_RANGES];
    const size_t count = sizeof is_pinned;
    size_t pinned = 0;

    for (size_t use = 0; use < 100 * count; use++) {
        const void *start = (void *)(use % count * (20 * KIB));

        if (is_pinned[use % count])
            pp_history_note_hit(&history, start, 16 * KIB);
        else
            pinned += is_pinned[use % count] = pp_history_note_miss(&history, start, 16 * KIB);
    }
    assert_in_range(pinned, count * 9 / 10, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHOICE_TEST(each_length_gets_its_own_cheaper_way),
        CHOICE_TEST(a_change_of_the_costs_is_followed),
        CHOICE_TEST(an_interruption_does_not_change_the_choice),
        CHOICE_TEST(a_short_range_must_come_back_more_often_than_a_long_one),
        CHOICE_TEST(pins_that_earn_no_hit_become_rare_until_one_does),
        CHOICE_TEST(more_ranges_than_slots_are_all_learnt),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

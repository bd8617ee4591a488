/* SPDX-License-Identifier: BSD-3-Clause */
/* What a charge may take: totals, floors, the reserve, and jobs with different terms. */
#include "test/unit/grdma/rig.h"

#include <fcntl.h>
#include <sched.h>

#define RACERS 4
#define RACES 200000

TEST(a_lone_process_has_the_whole_total)
{
    struct seat *only = seat_join(job_terms(1600, 1));

    assert_int_equal(seat_room(only), 1600);
    assert_true(seat_takes(only, 1000));
    assert_int_equal(seat_room(only), 600);
    assert_int_equal(grdma.largest(only->share, PINPOOL_DRAW_ORDINARY).bytes, 1600);
    assert_false(seat_takes(only, UINT64_MAX));
}

TEST(floors_hold_for_members_that_have_not_joined_yet)
{
    struct seat *first = seat_join(job_terms(1600, 4));

    assert_int_equal(grdma.largest(first->share, PINPOOL_DRAW_ORDINARY).bytes, 1300);
    assert_int_equal(seat_room(first), 1300);
    assert_true(seat_takes(first, 1300));
    for (int i = 0; i < 3; i++) {
        struct seat *late = seat_join(job_terms(1600, 4));
        assert_int_equal(seat_room(late), 100);
        assert_true(seat_takes(late, 100));
    }
}

TEST(a_member_that_was_alone_notices_a_newcomer)
{
    struct seat *first = seat_join(job_terms(1600, 1));

    assert_true(seat_takes(first, 100) && seat_takes(first, 100));
    assert_true(seat_takes(seat_join(job_terms(1600, 1)), 1000));
    assert_false(seat_takes(first, 401));
    assert_true(seat_takes(first, 400));
    assert_int_equal(scene.warnings, 0);
}

TEST(a_floor_is_a_quarter_of_what_the_process_could_use)
{
    struct pinpool_share_terms small = job_terms(1600, 2);
    small.process_limit.bytes = 40;
    struct seat *roomy = seat_join(job_terms(1600, 2));

    seat_join(small);
    assert_int_equal(seat_room(roomy), 1590);
}

TEST(objects_are_shared_like_bytes_and_a_failed_charge_counts_nothing)
{
    struct pinpool_share_terms terms = job_terms(1600, 2);
    terms.total.objects = 80;
    struct seat *a = seat_join(terms), *b = seat_join(terms);

    assert_int_equal(seat_charge(a, (struct pinpool_amount){1, 71}, PINPOOL_DRAW_ORDINARY),
                     PINPOOL_SHORT_OF_OBJECTS);
    assert_int_equal(seat_charge(a, (struct pinpool_amount){1401, 71}, PINPOOL_DRAW_ORDINARY),
                     PINPOOL_SHORT_OF_BYTES | PINPOOL_SHORT_OF_OBJECTS);
    assert_int_equal(seat_charge(a, (struct pinpool_amount){0, 70}, PINPOOL_DRAW_ORDINARY), 0);
    assert_int_equal(seat_charge(b, (struct pinpool_amount){1400, 10}, PINPOOL_DRAW_ORDINARY), 0);
    assert_int_equal(seat_charge(b, (struct pinpool_amount){0, 1}, PINPOOL_DRAW_ORDINARY),
                     PINPOOL_SHORT_OF_OBJECTS);
}

static struct seat *join_with_reserve(uint64_t local_size, uint64_t reserve)
{
    struct pinpool_share_terms terms = job_terms(1600, local_size);

    terms.reserve.bytes = reserve;
    return seat_join(terms);
}

TEST(the_reserve_is_for_reserved_draws_and_takes_no_floor_away)
{
    struct seat *a = join_with_reserve(2, 300), *b = join_with_reserve(2, 300);

    assert_int_equal(grdma.largest(a->share, PINPOOL_DRAW_RESERVE).bytes, 1700);
    assert_true(seat_takes(a, 1350));
    assert_int_not_equal(seat_charge(a, bytes(351), PINPOOL_DRAW_RESERVE), 0);
    assert_int_equal(seat_charge(a, bytes(350), PINPOOL_DRAW_RESERVE), 0);
    assert_int_equal(seat_room(b), 200);
    seat_credit(a, bytes(300));
    assert_int_equal(seat_room(a), 0);
    assert_int_equal(seat_room(b), 200);
}

TEST(a_late_job_neither_eats_nor_blocks_the_reserve)
{
    struct seat *early = join_with_reserve(1, 100);

    assert_true(seat_takes(early, 1600));
    assert_int_equal(seat_room(join_with_reserve(3, 100)), 0);
    assert_int_equal(seat_charge(early, bytes(100), PINPOOL_DRAW_RESERVE), 0);
    assert_int_not_equal(seat_charge(early, bytes(1), PINPOOL_DRAW_RESERVE), 0);
}

TEST(a_forced_charge_counts_against_everyone)
{
    struct seat *a = seat_join(job_terms(1600, 2)), *b = seat_join(job_terms(1600, 2));

    assert_int_equal(seat_charge(a, bytes(2000), PINPOOL_DRAW_FORCE), 0);
    assert_int_equal(seat_room(b), 0);
    seat_credit(a, bytes(1000));
    assert_int_equal(seat_room(b), 600);
}

TEST(jobs_with_one_total_share_it)
{
    struct seat *a = seat_join(job_terms(1600, 1)), *b = seat_join(job_terms(1600, 3));

    assert_true(seat_takes(b, 500));
    assert_int_equal(seat_room(a), 1600 - 500 - 2 * 100);
    seat_leave(b);
    assert_int_equal(seat_room(a), 1600);
}

TEST(many_lone_processes_leave_most_of_the_total_to_lend)
{
    struct seat *first = seat_join(job_terms(6400, 1));

    for (int i = 1; i < 16; i++)
        seat_join(job_terms(6400, 1));
    assert_int_equal(seat_room(first), 6400 - 15 * 100);
}

TEST(a_small_total_neither_strangles_a_large_job_nor_is_starved_by_it)
{
    struct seat *large = seat_join(job_terms(100000, 1)), *small = seat_join(job_terms(400, 1));

    assert_int_equal(seat_room(large), 100000 - 100);
    assert_true(seat_takes(large, 50000));
    assert_int_equal(seat_room(small), 400);
    assert_true(seat_takes(small, 400));
    assert_int_equal(seat_room(large), 50000 - 400);
    assert_true(seat_takes(large, 50000 - 400));
    seat_credit(small, bytes(400));
    assert_true(seat_takes(large, 100));
    assert_int_equal(seat_room(small), 300); /* the larger total binds it as well */
}

static struct seat *join_in_cgroup(uint64_t cgroup)
{
    struct pinpool_share_terms terms = job_terms(400, 1);

    terms.scope.cgroup.bytes = cgroup;
    terms.scope.node_total.bytes = 1000;
    return seat_join(terms);
}

TEST(each_cgroup_has_its_own_limit_within_the_nodes)
{
    struct seat *a = join_in_cgroup(7), *b = join_in_cgroup(8);

    assert_int_equal(seat_room(a), 400);
    assert_true(seat_takes(a, 400));
    assert_true(seat_takes(b, 400));
    struct seat *beside_a = join_in_cgroup(7);
    assert_int_equal(seat_room(beside_a), 0);
    seat_leave(beside_a);
    assert_int_equal(seat_room(join_in_cgroup(9)), 200);
}

TEST(an_unlimited_total_limits_nothing)
{
    struct seat *unbound = seat_join(job_terms(PINPOOL_UNLIMITED, 4));
    struct seat *bound = seat_join(job_terms(400, 1));

    assert_true(seat_takes(unbound, UINT64_C(1) << 60));
    assert_int_equal(grdma.largest(unbound->share, PINPOOL_DRAW_RESERVE).bytes, PINPOOL_UNLIMITED);
    assert_int_equal(seat_room(bound), 400);
    assert_int_equal(scene.warnings, 0);
}

TEST(the_member_after_the_last_slot_gets_a_fixed_share)
{
    struct seat *first = seat_join(job_terms(4096, 1));
    /* Held through the first's file: a thousand real joins would each test every lock. */
    assert_ok(pp_folder_lock(&first->share->ledger.folder, F_WRLCK, PP_LEDGER_FIRST_SLOT_BYTE,
                             PP_LEDGER_SLOTS - 1));
    assert_int_equal(seat_join(job_terms(4096, 1))->share->ledger.slot, PP_LEDGER_SLOTS - 1);
    assert_int_equal(seat_room(first), 4096 - 512);
    assert_int_equal(seat_room(seat_join(job_terms(4096, 4))), 1024);
    assert_contains(scene.last_warning, "no room for more than 1024 processes");
}

static _Atomic int holders, clashes;

/* Only one at a time can have 1000 of 1600. */
static void *race(void *seat)
{
    for (int won = 0; won < RACES;) {
        if (!seat_takes(seat, 1000)) {
            sched_yield();
            continue;
        }
        if (++holders > 1)
            clashes++;
        won++;
        holders--;
        seat_credit(seat, bytes(1000));
    }
    return NULL;
}

TEST(racing_charges_never_both_succeed_and_all_make_progress)
{
    pthread_t threads[RACERS];

    for (size_t i = 0; i < RACERS; i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, race, seat_join(job_terms(1600, RACERS))), 0);
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(clashes, 0);
    assert_int_equal(scene.warnings, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_lone_process_has_the_whole_total),
        RIG_TEST(floors_hold_for_members_that_have_not_joined_yet),
        RIG_TEST(a_member_that_was_alone_notices_a_newcomer),
        RIG_TEST(a_floor_is_a_quarter_of_what_the_process_could_use),
        RIG_TEST(objects_are_shared_like_bytes_and_a_failed_charge_counts_nothing),
        RIG_TEST(the_reserve_is_for_reserved_draws_and_takes_no_floor_away),
        RIG_TEST(a_late_job_neither_eats_nor_blocks_the_reserve),
        RIG_TEST(a_forced_charge_counts_against_everyone),
        RIG_TEST(jobs_with_one_total_share_it),
        RIG_TEST(many_lone_processes_leave_most_of_the_total_to_lend),
        RIG_TEST(a_small_total_neither_strangles_a_large_job_nor_is_starved_by_it),
        RIG_TEST(each_cgroup_has_its_own_limit_within_the_nodes),
        RIG_TEST(an_unlimited_total_limits_nothing),
        RIG_TEST(the_member_after_the_last_slot_gets_a_fixed_share),
        RIG_TEST(racing_charges_never_both_succeed_and_all_make_progress),
        RIG_TEST(a_floor_is_a_quarter_of_what_the_process_could_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

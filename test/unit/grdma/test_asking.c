/* SPDX-License-Identifier: BSD-3-Clause */
/* Who is asked for room, and for how much. Four members share 1600: 400 each, with floors of 100.
 */
#include "test/unit/grdma/rig.h"

#include "opal/util/thread.h"

#include <unistd.h>

static struct seat *asker, *peers[3];

static void start(uint64_t first, uint64_t second, uint64_t third)
{
    const uint64_t idle[] = {first, second, third};

    asker = seat_join(job_terms(1600, 4));
    for (int i = 0; i < 3; i++) {
        peers[i] = seat_join(job_terms(1600, 4));
        assert_true(seat_takes(peers[i], idle[i]));
        seat_release_all(peers[i]);
    }
}

static void serve_all(void)
{
    for (int i = 0; i < 3; i++)
        seat_serve(peers[i]);
}

static void assert_pinned(uint64_t first, uint64_t second, uint64_t third)
{
    assert_int_equal(seat_pinned(peers[0]), first);
    assert_int_equal(seat_pinned(peers[1]), second);
    assert_int_equal(seat_pinned(peers[2]), third);
}

static void answer_all(void)
{
    for (int i = 0; i < 3; i++)
        seat_answer(peers[i]);
}

/* With a deadline of 0 an ask rings once and returns, so the test decides when answers come. */
static void start_without_waiting(uint64_t first, uint64_t second, uint64_t third)
{
    rig_params.deadline_ms = 0;
    start(first, second, third);
}

TEST(borrowers_are_asked_first_and_for_no_more_than_is_missing)
{
    start_without_waiting(300, 550, 600);
    assert_false(seat_gets(asker, bytes(400)));
    assert_false(seat_answer(peers[0]));
    answer_all();
    assert_pinned(300, 500, 400);
    assert_true(seat_takes(asker, 400));
}

TEST(lenders_come_down_to_their_floors_and_no_further)
{
    start(300, 550, 600);
    serve_all();
    assert_true(seat_gets(asker, bytes(1300)));
    assert_pinned(100, 100, 100);
    assert_false(seat_gets(asker, bytes(1)));
}

TEST(a_hopeless_request_costs_nobody_its_cache)
{
    start(400, 400, 400);
    assert_true(seat_takes(asker, 400));
    assert_false(seat_gets(asker, bytes(901)));
    answer_all();
    assert_pinned(400, 400, 400);
}

TEST(objects_are_asked_for_like_bytes)
{
    struct pinpool_share_terms terms = job_terms(1600, 2);
    terms.total.objects = 80;
    struct seat *a = seat_join(terms), *b = seat_join(terms);

    assert_true(seat_gets(b, (struct pinpool_amount){1400, 70}));
    seat_release_all(b);
    seat_serve(b);
    assert_true(seat_gets(a, (struct pinpool_amount){800, 60}));
}

TEST(after_a_refusal_by_the_device_others_unpin_although_there_seems_to_be_room)
{
    struct pinpool_share_terms terms = job_terms(1600, 2);
    terms.total.objects = 80;
    struct seat *a = seat_join(terms), *b = seat_join(terms);
    const struct pinpool_amount refused = {50, 2};
    uint64_t deadline = 0;

    assert_true(seat_gets(b, (struct pinpool_amount){250, 12}));
    seat_release_all(b);
    seat_serve(b);
    assert_int_equal(grdma.ask(a->share, refused, PINPOOL_DRAW_FORCE, &deadline), 0);
    assert_int_equal(seat_pinned(b), 200);
    assert_int_equal(grdma.ask(a->share, refused, PINPOOL_DRAW_FORCE, &deadline), 0);
    assert_int_equal(b->share->used[PP_LEDGER_OBJECTS], 10);
    assert_int_equal(grdma.ask(a->share, refused, PINPOOL_DRAW_FORCE, &deadline), -EAGAIN);
    assert_int_equal(seat_room(b), 1200);
}

/* Two members of a cgroup with 80 objects: 40 each, with floors of 10. */
static struct seat *join_under_rdma_max(uint64_t idle)
{
    struct pinpool_share_terms terms = job_terms(PINPOOL_UNLIMITED, 2);

    terms.total.objects = 80;
    terms.scope.cgroup.objects = 7;
    terms.scope.node_total.objects = 1000;
    struct seat *seat = seat_join(terms);
    assert_true(seat_gets(seat, (struct pinpool_amount){0, idle}));
    seat_release_all(seat);
    return seat;
}

TEST(under_rdma_max_a_refusal_takes_a_lender_below_its_floor)
{
    struct seat *a = join_under_rdma_max(0), *b = join_under_rdma_max(10);
    uint64_t deadline = 0;

    seat_serve(b);
    assert_int_equal(
        grdma.ask(a->share, (struct pinpool_amount){0, 4}, PINPOOL_DRAW_FORCE, &deadline), 0);
    assert_int_equal(b->share->used[PP_LEDGER_OBJECTS], 6);
    assert_false(seat_gets(a, (struct pinpool_amount){0, 71}));
}

TEST(under_rdma_max_pressure_counts_although_the_ledger_has_room)
{
    struct seat *a = join_under_rdma_max(20), *b = join_under_rdma_max(30);

    grdma.note_pressure(a->share, (struct pinpool_amount){0, 1});
    assert_true(seat_answer(b));
    assert_int_equal(b->share->used[PP_LEDGER_OBJECTS], 20);
}

TEST(only_those_under_the_full_ceiling_are_asked)
{
    struct seat *large = seat_join(job_terms(100000, 1));
    struct seat *a = seat_join(job_terms(400, 2)), *b = seat_join(job_terms(400, 2));

    assert_true(seat_takes(large, 90000) && seat_takes(b, 350));
    seat_release_all(large);
    seat_release_all(b);
    seat_serve(b);
    assert_true(seat_gets(a, bytes(300)));
    assert_false(seat_answer(large));
}

TEST(a_late_job_gets_its_share_from_one_that_had_everything)
{
    struct seat *early = seat_join(job_terms(1600, 1));

    assert_true(seat_takes(early, 1600));
    seat_release_all(early);
    seat_serve(early);
    assert_true(seat_gets(seat_join(job_terms(1600, 3)), bytes(400)));
}

static void *get_400(void *seat)
{
    return seat_gets(seat, bytes(400)) ? seat : NULL;
}

static void assert_thread_got_it(pthread_t thread)
{
    void *result;

    pthread_join(thread, &result);
    assert_non_null(result);
}

TEST(a_borrower_cannot_refill_what_a_waiting_member_is_owed)
{
    pthread_t thread;

    start(1300, 0, 0);
    assert_int_equal(pthread_create(&thread, NULL, get_400, asker), 0);
    assert_eventually(peers[0]->share->ledger.own->mailbox.rung);
    pthread_mutex_lock(&asker->lock); /* as if it were slow to wake */
    assert_eventually(seat_answer(peers[0]));
    uint64_t room = seat_room(peers[0]);
    pthread_mutex_unlock(&asker->lock);
    assert_thread_got_it(thread);
    assert_int_equal(room, 0);
    seat_credit(asker, bytes(400));
    assert_int_equal(seat_room(peers[0]), 300);
}

TEST(threads_of_one_member_ask_at_once)
{
    pthread_t threads[3];

    start(500, 500, 500);
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, get_400, asker), 0);
    serve_all();
    for (int i = 0; i < 3; i++)
        assert_thread_got_it(threads[i]);
}

TEST(a_lender_that_leaves_instead_of_answering_ends_the_wait)
{
    pthread_t thread;

    start(1300, 0, 0);
    assert_int_equal(pthread_create(&thread, NULL, get_400, asker), 0);
    assert_eventually(peers[0]->share->ledger.own->mailbox.rung);
    seat_leave(peers[0]);
    assert_thread_got_it(thread);
}

TEST(a_mute_member_is_waited_for_until_the_deadline_and_then_holds_nobody_back)
{
    rig_params.deadline_ms = 30;
    start(1300, 0, 0);
    uint64_t began = pp_now_ns();
    assert_false(seat_gets(asker, bytes(400)));
    assert_true(pp_now_ns() - began >= 30 * PP_NS_PER_MS);
    assert_true(seat_answer(peers[0]));
    assert_int_equal(seat_room(peers[0]), 300);
}

/* The asker goes on missing, and takes whatever room it finds. */
static uint64_t thrash_once(uint64_t working_set)
{
    grdma.note_pressure(asker->share, bytes(10));
    answer_all();
    while (seat_pinned(asker) < working_set && seat_takes(asker, 10))
        ;
    return seat_pinned(asker);
}

static void keep_short(struct seat *seat)
{
    seat->share->calm_needed = RIG_FOR_EVER_MS * PP_NS_PER_MS;
    seat->share->last_short = pp_now_ns();
}

TEST(pressure_gets_a_share_back_even_from_a_borrower_that_is_short_itself)
{
    start(400, 700, 400);
    for (int i = 0; i < 3; i++)
        keep_short(peers[i]);
    assert_eventually(thrash_once(1000) == 400);
    for (int i = 0; i < 20; i++, usleep(2000))
        thrash_once(1000);
    assert_pinned(400, 400, 400);
}

TEST(pressure_borrows_from_sleepers_and_passes_over_a_member_that_is_short)
{
    start(400, 400, 400);
    keep_short(peers[0]);
    assert_eventually(thrash_once(1600) == 1000);
    assert_pinned(400, 100, 100);
}

TEST(a_member_that_regrets_granting_a_wish_waits_longer_before_the_next)
{
    start(400, 100, 100);
    assert_eventually(thrash_once(1100) == 1100);
    uint64_t calm = peers[0]->share->calm_needed;
    grdma.note_pressure(peers[0]->share, bytes(10));
    assert_true(peers[0]->share->calm_needed > calm);
    calm = peers[0]->share->calm_needed;
    grdma.note_pressure(peers[0]->share, bytes(10));
    assert_int_equal(peers[0]->share->calm_needed, calm);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(borrowers_are_asked_first_and_for_no_more_than_is_missing),
        RIG_TEST(lenders_come_down_to_their_floors_and_no_further),
        RIG_TEST(a_hopeless_request_costs_nobody_its_cache),
        RIG_TEST(objects_are_asked_for_like_bytes),
        RIG_TEST(after_a_refusal_by_the_device_others_unpin_although_there_seems_to_be_room),
        RIG_TEST(under_rdma_max_a_refusal_takes_a_lender_below_its_floor),
        RIG_TEST(under_rdma_max_pressure_counts_although_the_ledger_has_room),
        RIG_TEST(only_those_under_the_full_ceiling_are_asked),
        RIG_TEST(a_late_job_gets_its_share_from_one_that_had_everything),
        RIG_TEST(a_borrower_cannot_refill_what_a_waiting_member_is_owed),
        RIG_TEST(threads_of_one_member_ask_at_once),
        RIG_TEST(a_lender_that_leaves_instead_of_answering_ends_the_wait),
        RIG_TEST(a_mute_member_is_waited_for_until_the_deadline_and_then_holds_nobody_back),
        RIG_TEST(pressure_gets_a_share_back_even_from_a_borrower_that_is_short_itself),
        RIG_TEST(pressure_borrows_from_sleepers_and_passes_over_a_member_that_is_short),
        RIG_TEST(a_member_that_regrets_granting_a_wish_waits_longer_before_the_next),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

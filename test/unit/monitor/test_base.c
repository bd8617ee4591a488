/* SPDX-License-Identifier: BSD-3-Clause */
/* The framework, driven by a monitor that does as the test says. */
#include "mca/monitor/base/known.h"
#include "mca/monitor/base/monitor.h"
#include "opal/util/lock.h"
#include "opal/util/pages.h"
#include "test/support/testing.h"

#include <pinpool/component_monitor.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGES 8

static struct script {
    struct pinpool_monitor_sink *sink;
    void (*while_watching)(void);
    int watch_error;
    const char *failure;
    bool cache_is_busy;
    unsigned watches;
    unsigned distrusts;
    unsigned hurries;
    _Atomic unsigned releases;
    uintptr_t released_start;
    uintptr_t released_end;
} script;

static struct pp_monitor_stack *stack;
static uintptr_t area;

static uintptr_t page(size_t index)
{
    return area + index * pp_page_size;
}

static int start(const struct pinpool_host *host, struct pinpool_monitor_sink *sink)
{
    (void)host;
    script.sink = sink;
    return 0;
}

static int watch(uintptr_t from, uintptr_t to)
{
    (void)from, (void)to;
    script.watches++;
    if (script.while_watching)
        script.while_watching();
    script.while_watching = NULL;
    return script.watch_error;
}

static const char *check(void)
{
    return script.failure;
}

static void on_release(uintptr_t from, uintptr_t to)
{
    assert_false(pp_holds_leaf_lock());
    script.released_start = from;
    script.released_end = to;
    script.releases++;
}

static enum pp_delivery try_release(uintptr_t from, uintptr_t to)
{
    if (script.cache_is_busy)
        return PP_CACHE_WAS_BUSY;
    on_release(from, to);
    return PP_UNPINS_ARE_DUE;
}

static void distrust(uint32_t monitors)
{
    script.distrusts += pp_monitor_relies_on(stack, monitors);
}

static uint64_t hurry(void)
{
    script.hurries++;
    return 0;
}

static bool tokens_linger(void)
{
    return false;
}

static const struct pp_receiver receiver = {on_release, try_release, distrust, hurry,
                                            tokens_linger};

static const struct pinpool_monitor_component scripted = {
    {PINPOOL_COMPONENT_ABI, 1, "monitor", "scripted", "Does as the test says", NULL},
    .start = start,
    .watch = watch,
    .check = check,
};

static int start_prover(const struct pinpool_host *host, struct pinpool_monitor_sink *sink)
{
    (void)host, (void)sink;
    return 0;
}

static const struct pinpool_monitor_component prover = {
    {PINPOOL_COMPONENT_ABI, 0, "monitor", "prover", "Stands in for the scan", NULL},
    .start = start_prover,
    .serves = "scripted",
};

static int set_up(void **state)
{
    const struct pinpool_component *const components[] = {&scripted.base, &prover.base, NULL};
    static const struct pinpool_param params[] = {{0}};
    struct pp_mca *mca;

    (void)state;
    script = (struct script){0};
    area = (uintptr_t)mmap(NULL, (PAGES + 2) * pp_page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                           -1, 0) +
           pp_page_size;
    assert_ok(mprotect((void *)area, PAGES * pp_page_size, PROT_READ | PROT_WRITE));
    assert_ok(pp_mca_open(&(struct pp_mca_catalog){components, params}, NULL, &mca));
    assert_ok(pp_monitor_start(mca, true, &receiver, &stack));
    pp_mca_close(mca);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pp_monitor_stop(stack);
    return pp_monitor_gate != 0;
}

static enum pp_watch watch_page(size_t index)
{
    return pp_monitor_watch(stack, page(index), page(index + 1), false);
}

TEST(a_mapping_is_watched_once_until_a_part_is_released)
{
    assert_false(pp_monitor_is_watched(stack, page(0), page(1)));
    assert_int_equal(watch_page(0), PP_WATCHED);
    script.sink->report(page(1), page(2), PINPOOL_CHANGE_DISCARD);
    assert_true(pp_monitor_is_watched(stack, page(0), page(PAGES)));
    assert_false(pp_monitor_is_watched(stack, page(0), page(PAGES + 1)));

    pp_monitor_report(page(3), page(4));
    assert_false(pp_monitor_is_watched(stack, page(3), page(4)));
    assert_int_equal(watch_page(2) | watch_page(4), PP_WATCHED);
    assert_int_equal(script.watches, 1);
    assert_int_equal(watch_page(3), PP_WATCHED);
    assert_int_equal(script.watches, 2);
    assert_int_equal(script.releases, 2);
}

static void release_pages_1_and_5(void)
{
    pp_monitor_report(page(1), page(2));
    pp_monitor_report(page(5), page(6));
}

TEST(what_is_released_during_an_examination_is_not_remembered)
{
    struct pp_examination unused;
    struct pp_known_range range;

    script.while_watching = release_pages_1_and_5;
    assert_int_equal(watch_page(5), PP_WATCH_REFUSED);
    script.while_watching = release_pages_1_and_5;
    assert_int_equal(watch_page(3), PP_WATCHED);
    assert_true(pp_known_find_or_begin(&unused, page(3), 0, false, &range));
    assert_int_equal(range.start, page(2));
    assert_int_equal(range.end, page(5));
}

TEST(what_cannot_be_watched_is_refused)
{
    assert_int_equal(pp_monitor_watch(stack, page(0), page(PAGES + 1), false), PP_WATCH_REFUSED);
    pp_monitor_report(page(0), page(PAGES));
    script.watch_error = -EOPNOTSUPP;
    assert_int_equal(watch_page(0), PP_WATCH_REFUSED);
}

/* The kernel would say that it is inaccessible, so PP_WATCHED shows that it was not asked. */
static void note_the_last_page_as_private(void)
{
    script.sink->report(page(PAGES), page(PAGES + 1), PINPOOL_CHANGE_NEW);
    script.sink->note_private(script.sink, page(PAGES), page(PAGES + 1));
}

TEST(a_mapping_that_was_seen_being_made_is_watched_without_asking_the_kernel)
{
    note_the_last_page_as_private();
    assert_false(pp_monitor_is_watched(stack, page(PAGES), page(PAGES + 1)));
    assert_int_equal(watch_page(PAGES), PP_WATCHED);
    assert_int_equal(script.watches, 1);
    pp_monitor_report(page(PAGES), page(PAGES + 1));
    assert_false(pp_monitor_is_watched(stack, page(PAGES), page(PAGES + 1)));
    assert_int_equal(watch_page(PAGES), PP_WATCH_REFUSED);
}

static void doubt_and_find(const char *failure)
{
    script.failure = failure;
    script.sink->doubt(script.sink);
    pp_monitor_wait_for_gate();
}

TEST(but_not_after_a_change_may_have_been_missed)
{
    note_the_last_page_as_private();
    doubt_and_find(NULL);
    assert_int_equal(watch_page(PAGES), PP_WATCH_REFUSED);

    doubt_and_find("it is broken");
    note_the_last_page_as_private();
    doubt_and_find(NULL);
    assert_int_equal(watch_page(0), PP_WATCHED);
    assert_int_equal(watch_page(PAGES), PP_WATCH_REFUSED);
}

TEST(read_only_memory_needs_vouching)
{
    assert_ok(mprotect((void *)area, pp_page_size, PROT_READ));
    assert_int_equal(pp_monitor_watch(stack, page(0), page(1), true), PP_WATCHED);
    assert_false(pp_monitor_is_watched(stack, page(0), page(1)));
    assert_int_equal(watch_page(0), PP_WATCH_REFUSED);
}

static void report_under_a_leaf_lock(unsigned count)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pp_leaf_lock(&lock);
    while (count--)
        pp_monitor_report(page(0), page(1));
    pp_leaf_unlock(&lock);
    assert_int_equal(script.releases, 0);
    assert_int_not_equal(pp_monitor_gate, 0);
    pp_monitor_wait_for_gate();
    assert_int_equal(pp_monitor_gate, 0);
}

TEST(a_release_under_a_leaf_lock_waits_at_the_gate)
{
    report_under_a_leaf_lock(3);
    assert_int_equal(script.releases, 3);
    assert_int_equal(script.released_end, page(1));
}

TEST(too_many_of_them_release_everything)
{
    report_under_a_leaf_lock(5000);
    assert_int_equal(script.released_start, 0);
    assert_int_equal(script.released_end, pp_page_floor(UINTPTR_MAX));
}

TEST(a_release_does_not_wait_for_a_busy_cache)
{
    script.cache_is_busy = true;
    pp_monitor_report(page(0), page(1));
    script.sink->report(page(1), page(2), PINPOOL_CHANGE_DISCARD);
    assert_int_equal(script.hurries, 2);
    assert_int_equal(script.releases, 0);
    assert_int_not_equal(pp_monitor_gate, 0);
    pp_monitor_wait_for_gate();
    assert_int_equal(script.releases, 2);
}

static void count_warning(void *count, enum pinpool_log_level level, const char *message)
{
    *(int *)count += level == PINPOOL_LOG_WARNING && strstr(message, "not cached: broken");
}

static void retest(void (*ask)(struct pinpool_monitor_sink *sink), const char *failure)
{
    script.failure = failure;
    ask(script.sink);
    assert_int_not_equal(pp_monitor_gate, 0);
    pp_monitor_wait_for_gate();
    assert_int_equal(pp_monitor_gate, 0);
    assert_int_equal(!pp_monitor_why_not(stack), !failure);
}

TEST(a_doubt_retires_everything_and_a_review_only_if_it_fails)
{
    static int warnings;

    pinpool_set_log_handler(count_warning, &warnings);
    assert_int_equal(watch_page(0), PP_WATCHED);
    retest(script.sink->review, NULL);
    assert_true(pp_monitor_is_watched(stack, page(0), page(1)));
    assert_int_equal(script.distrusts, 0);
    retest(script.sink->doubt, NULL);
    assert_int_equal(script.distrusts, 1);
    assert_int_equal(watch_page(0), PP_WATCHED);
    retest(script.sink->review, "broken");
    assert_int_equal(script.distrusts, 2);
    assert_false(pp_monitor_is_watched(stack, page(0), page(1)));
    assert_int_equal(watch_page(0), PP_WATCH_REFUSED);
    retest(script.sink->review, NULL);
    assert_int_equal(watch_page(0), PP_WATCHED);
    retest(script.sink->review, "broken");
    assert_int_equal(warnings, 1);
}

#define WITH_STACK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STACK(a_mapping_is_watched_once_until_a_part_is_released),
        WITH_STACK(what_is_released_during_an_examination_is_not_remembered),
        WITH_STACK(what_cannot_be_watched_is_refused),
        WITH_STACK(a_mapping_that_was_seen_being_made_is_watched_without_asking_the_kernel),
        WITH_STACK(but_not_after_a_change_may_have_been_missed),
        WITH_STACK(read_only_memory_needs_vouching),
        WITH_STACK(a_release_under_a_leaf_lock_waits_at_the_gate),
        WITH_STACK(too_many_of_them_release_everything),
        WITH_STACK(a_release_does_not_wait_for_a_busy_cache),
        WITH_STACK(a_doubt_retires_everything_and_a_review_only_if_it_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

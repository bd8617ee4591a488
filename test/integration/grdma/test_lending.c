/* SPDX-License-Identifier: BSD-3-Clause */
/* Four processes share 64 units: 56 besides the reserve, a share of 14, a floor of 3.5. The pins
   are real, and the kernel counts them. */
#include "test/integration/grdma/rank.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define RANKS 4
#define TOTAL 56
#define SHARE 14

static struct rank ranks[RANKS];

static int order(int rank, enum rank_order what, size_t count)
{
    return rank_do(&ranks[rank], what, count).result;
}

/* All but rank 0 fill their share with idle registrations. */
static void start_job(const char *param, void (*prepare)(void))
{
    for (int i = 0; i < RANKS; i++)
        ranks[i] = rank_start(param, prepare);
    for (int i = 1; i < RANKS; i++) {
        assert_int_equal(order(i, RANK_TOUCH, SHARE), 0);
        assert_int_equal(rank_pinned(&ranks[i]), SHARE);
    }
}

static size_t pinned_by_first(int count)
{
    size_t sum = 0;

    for (int i = 0; i < count; i++)
        sum += rank_pinned(&ranks[i]);
    return sum;
}

static void close_first(int count)
{
    for (int i = 0; i < count; i++) {
        assert_int_equal(rank_do(&ranks[i], RANK_REPORT, 0).warnings, 0);
        rank_close(&ranks[i]);
    }
}

static void assert_40_are_lent(void)
{
    assert_int_equal(order(0, RANK_HOLD, 40), 0);
    assert_int_equal(rank_pinned(&ranks[0]), 40);
    assert_in_range(pinned_by_first(RANKS), 40, TOTAL);
}

static void use_mebibytes_if_allowed(void)
{
    struct rlimit limit;

    if (geteuid() == 0 || (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur >= 64 * MIB))
        rank_unit = MIB;
}

TEST(rdma_refuses_40_of_64)
{
    use_mebibytes_if_allowed();
    start_job("mpool=rdma", NULL);
    assert_int_equal(order(0, RANK_HOLD, 40), -E2BIG);
    assert_int_equal(scene_count_files(), 0);
    close_first(RANKS);
}

TEST(the_default_grants_40_of_64_while_the_others_sleep_on_full_caches)
{
    use_mebibytes_if_allowed();
    start_job(NULL, NULL);
    assert_40_are_lent();
    close_first(RANKS);
}

TEST(a_member_that_computes_lends_as_well)
{
    start_job(NULL, NULL);
    assert_int_equal(order(3, RANK_COMPUTE, 0), 0);
    assert_int_equal(order(0, RANK_HOLD, 45), 0);
    rank_kill(&ranks[3]);
    close_first(3);
}

TEST(floors_are_not_lent)
{
    start_job(NULL, NULL);
    assert_int_equal(order(0, RANK_HOLD, 46), -E2BIG);
    assert_int_equal(pinned_by_first(RANKS), 3 * SHARE);
    assert_int_equal(order(0, RANK_HOLD, 45), 0);
    for (int i = 1; i < RANKS; i++)
        assert_int_equal(order(i, RANK_HOLD, 3), 0);
    assert_in_range(pinned_by_first(RANKS), 54, TOTAL);
    close_first(RANKS);
}

/* The runner's time limit tells a prompt refusal from one at the deadline. */
TEST(what_is_held_is_refused_promptly_and_lent_after_its_release)
{
    start_job("mpool_grdma_deadline_ms=3600000", NULL);
    for (int i = 1; i < RANKS; i++)
        assert_int_equal(order(i, RANK_HOLD, SHARE), 0);
    assert_int_equal(order(0, RANK_HOLD, 20), -EAGAIN);
    assert_int_equal(order(2, RANK_RELEASE, 0), 0);
    assert_int_equal(order(0, RANK_HOLD, 20), 0);
    close_first(RANKS);
}

TEST(a_killed_members_share_comes_back)
{
    start_job(NULL, NULL);
    assert_int_equal(order(3, RANK_HOLD, 40), 0);
    assert_int_equal(order(0, RANK_HOLD, 40), -EAGAIN);
    rank_kill(&ranks[3]);
    assert_int_equal(order(0, RANK_HOLD, 40), 0);
    assert_in_range(pinned_by_first(3), 40, TOTAL);
    close_first(3);
}

TEST(a_stopped_member_is_passed_over_if_others_can_help)
{
    start_job("mpool_grdma_deadline_ms=3600000", NULL);
    assert_int_equal(order(1, RANK_TOUCH, 20), 0); /* the first to be asked */
    scene_stop(ranks[1].pid);
    assert_int_equal(order(0, RANK_HOLD, 20), 0);
    kill(ranks[1].pid, SIGCONT);
    close_first(RANKS);
}

TEST(a_stopped_member_costs_the_node_one_deadline)
{
    ranks[0] = rank_start("mpool_grdma_deadline_ms=50", NULL);
    ranks[1] = rank_start("mpool_grdma_deadline_ms=3600000", NULL);
    ranks[2] = rank_start(NULL, NULL);
    assert_int_equal(order(2, RANK_TOUCH, 40), 0);
    scene_stop(ranks[2].pid);
    assert_int_equal(order(0, RANK_HOLD, 20), -EAGAIN);
    assert_int_equal(order(1, RANK_HOLD, 20), -EAGAIN);

    ranks[3] = rank_start("mpool_grdma_deadline_ms=3600000", NULL);
    assert_int_equal(order(3, RANK_HOLD, 3), 0);
    rank_close(&ranks[3]);
    kill(ranks[2].pid, SIGCONT);
    assert_eventually(order(1, RANK_HOLD, 20) == 0);
    close_first(3);
}

static bool walks_without_a_miss(int rank, size_t buffers)
{
    uint64_t misses = rank_do(&ranks[rank], RANK_REPORT, 0).stats.misses;
    struct rank_report report = rank_do(&ranks[rank], RANK_TOUCH, buffers);

    assert_int_equal(report.result, 0);
    return report.stats.misses == misses;
}

TEST(a_busy_member_grows_at_the_cost_of_sleepers_and_they_get_their_share_back)
{
    start_job(NULL, NULL);
    assert_eventually(walks_without_a_miss(0, 40));
    assert_in_range(pinned_by_first(RANKS), 40, TOTAL);
    for (int i = 1; i < RANKS; i++)
        assert_eventually(walks_without_a_miss(i, SHARE));
    close_first(RANKS);
}

static void skip_without_namespaces(void)
{
    pid_t child = scene_fork();

    if (!child)
        _exit(unshare(CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS) != 0);
    if (scene_wait(child) != 0) {
        print_message("skipped: needs to make namespaces, as the run in the guest does\n");
        assert_null(getenv("PINPOOL_TEST_GUEST"));
        skip();
    }
}

/* Every rank is then process 1. A verbs device is visible from any network namespace. */
static void enter_pid_and_network_namespaces(void)
{
    int status;

    child_require(unshare(CLONE_NEWPID | CLONE_NEWNET) == 0);
    pid_t inner = fork();
    if (inner)
        _exit(waitpid(inner, &status, 0) != inner || status != 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    child_require(getpid() == 1);
}

TEST(lending_works_across_pid_and_network_namespaces)
{
    skip_without_namespaces();
    start_job(NULL, enter_pid_and_network_namespaces);
    assert_40_are_lent();
    close_first(RANKS);
}

static void assert_fixed_share_and_one_warning(const struct rank *rank)
{
    assert_int_equal(rank_do(rank, RANK_HOLD, SHARE + 1).result, -E2BIG);
    struct rank_report report = rank_do(rank, RANK_HOLD, SHARE);
    assert_int_equal(report.result, 0);
    assert_int_equal(report.warnings, 1);
    rank_close(rank);
}

static void enter_ipc_namespace(void)
{
    child_require(unshare(CLONE_NEWIPC) == 0);
}

TEST(another_ipc_namespace_means_a_fixed_share)
{
    skip_without_namespaces();
    ranks[0] = rank_start(NULL, NULL);
    ranks[1] = rank_start("mpool_grdma_deadline_ms=10", enter_ipc_namespace);
    assert_fixed_share_and_one_warning(&ranks[1]);
    close_first(1);
}

static const char *mount_options;

static void mount_full_file_system(void)
{
    char path[128];

    child_require(unshare(CLONE_NEWNS) == 0);
    child_require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    child_require(mount("none", scene.directory, "tmpfs", 0, mount_options) == 0);
    (void)snprintf(path, sizeof path, "%s/filler", scene.directory);
    FILE *filler = fopen(path, "w");
    child_require(filler && fputc('x', filler) != EOF && fclose(filler) == 0);
}

TEST(a_full_file_system_means_a_fixed_share)
{
    /* No block for the label; no inode for the folder, for the label, for the doorbell. */
    static const char *const options[] = {"size=1", "nr_inodes=2", "nr_inodes=3", "nr_inodes=4"};

    skip_without_namespaces();
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        mount_options = options[i];
        ranks[0] = rank_start(NULL, mount_full_file_system);
        assert_fixed_share_and_one_warning(&ranks[0]);
    }
}

static int set_up(void **state)
{
    rank_unit = RANK_SMALL_UNIT;
    return scene_set_up(state);
}

#define JOB_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, scene_tear_down)

int main(void)
{
    /* The guest adds verbs, and a root that may make namespaces. It is slow, so it runs no more. */
    const struct CMUnitTest everywhere[] = {
        JOB_TEST(the_default_grants_40_of_64_while_the_others_sleep_on_full_caches),
        JOB_TEST(lending_works_across_pid_and_network_namespaces),
        JOB_TEST(another_ipc_namespace_means_a_fixed_share),
        JOB_TEST(a_full_file_system_means_a_fixed_share),
    };
    const struct CMUnitTest on_the_host[] = {
        JOB_TEST(rdma_refuses_40_of_64),
        JOB_TEST(a_member_that_computes_lends_as_well),
        JOB_TEST(floors_are_not_lent),
        JOB_TEST(what_is_held_is_refused_promptly_and_lent_after_its_release),
        JOB_TEST(a_killed_members_share_comes_back),
        JOB_TEST(a_stopped_member_is_passed_over_if_others_can_help),
        JOB_TEST(a_stopped_member_costs_the_node_one_deadline),
        JOB_TEST(a_busy_member_grows_at_the_cost_of_sleepers_and_they_get_their_share_back),
    };
    int failures = cmocka_run_group_tests(everywhere, NULL, NULL);

    if (!getenv("PINPOOL_TEST_GUEST"))
        failures += cmocka_run_group_tests(on_the_host, NULL, NULL);
    return failures;
}

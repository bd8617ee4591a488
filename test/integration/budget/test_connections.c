/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Late connections beside a full cache, unprivileged on Soft-RoCE, with a third of a ceiling held
 * outside the pool. The kernel's own counts are the oracle.
 *
 * A connection is two completion queues, a queue pair, and a region for their rings. Hardware pins
 * the rings itself; Soft-RoCE does not, so the region stands in for them.
 */
#include "test/integration/pin/fixture.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pinpool/verbs.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CGROUP "/sys/fs/cgroup/connections"
#define SMALL (64 * KIB)
#define OBJECTS 60
#define CONNECTION_OBJECTS 4
#define CONNECTION_BYTES (768 * KIB)

static int rdma_max = -1;
static struct ibv_context *context;
static struct ibv_pd *pd;
static pinpool_t *pool;

static void enter_cgroup(void)
{
    if (!getenv("PINPOOL_TEST_GUEST") || mkdir(CGROUP, 0755) != 0)
        return;
    int members = open(CGROUP "/cgroup.procs", O_WRONLY | O_CLOEXEC);
    if (write(members, "0", 1) == 1)
        rdma_max = open(CGROUP "/rdma.max", O_WRONLY | O_CLOEXEC);
    close(members);
}

static void limit_objects(int count)
{
    if (rdma_max < 0)
        skip_for_lack_of("the Soft-RoCE guest");
    assert_true(dprintf(rdma_max, "rxe0 hca_object=%d", count) > 0);
}

static size_t objects_in_use(void)
{
    char text[256] = "";
    int fd = open(CGROUP "/rdma.current", O_RDONLY | O_CLOEXEC);

    assert_true(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    const char *count = strstr(strstr(text, "rxe0 "), "hca_object=");
    return strtoul(count + strlen("hca_object="), NULL, 10);
}

static void open_device(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    assert_non_null(devices);
    context = ibv_open_device(devices[strcmp(ibv_get_device_name(devices[0]), "rxe0") != 0]);
    ibv_free_device_list(devices);
    assert_non_null(context);
    pd = ibv_alloc_pd(context);
    assert_non_null(pd);
}

static void hold_queues(int count)
{
    for (; count; count--)
        assert_non_null(ibv_create_cq(context, 4, NULL, NULL, 0));
}

static void hold_bytes(size_t length)
{
    assert_non_null(ibv_reg_mr(pd, map_memory(length), length, IBV_ACCESS_LOCAL_WRITE));
}

static void connect_once(size_t bytes)
{
    struct ibv_qp_init_attr wish = {.send_cq = ibv_create_cq(context, 4, NULL, NULL, 0),
                                    .recv_cq = ibv_create_cq(context, 4, NULL, NULL, 0),
                                    .cap = {1, 1, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC};

    assert_true(wish.send_cq && wish.recv_cq);
    assert_non_null(ibv_create_qp(pd, &wish));
    hold_bytes(bytes);
}

static bool reserves_are_free(void)
{
    return objects_in_use() <= OBJECTS - OBJECTS / 8 && charged() <= FULL_LIMIT / 8 * 7;
}

/* Stands for the handshake between two connections. It makes no call to the pool. */
static void await_the_reserves(void)
{
    for (int waited = 0; !reserves_are_free() && waited < PATIENCE_SECONDS * 200; waited++)
        usleep(5000);
    assert_true(reserves_are_free());
}

/* Together they need more than either reserve. */
static void connect_three_times(size_t bytes)
{
    for (int i = 0; i < 3; i++) {
        connect_once(bytes);
        await_the_reserves();
    }
}

struct scene {
    const char *mpool;
    bool in_bytes;
    enum { BEFORE_THE_OPEN, AFTER_THE_OPEN, BESIDE_A_FULL_CACHE } outside;
};

static void hold_a_third(const struct scene *scene)
{
    for (int part = 0; part < 4; part++) {
        if (scene->in_bytes)
            hold_bytes(FULL_LIMIT / 12);
        else
            hold_queues(OBJECTS / 12);
        await_the_reserves();
    }
}

static void fill_cache(const struct scene *scene)
{
    size_t length = scene->in_bytes ? BUFFER : 4 * KIB;

    if (scene->outside == BEFORE_THE_OPEN)
        hold_a_third(scene);
    assert_ok(pinpool_verbs_open(pd, PARAMS(scene->mpool), &pool));
    if (scene->outside == AFTER_THE_OPEN)
        hold_a_third(scene);
    walk(pool, map_memory(70 * length), 70, length);
    if (scene->outside == BESIDE_A_FULL_CACHE)
        hold_a_third(scene);
    assert_true(reserves_are_free());
    assert_true(stats_of(pool).registrations >= 16);
    assert_int_equal(stats_of(pool).device_refusals, 0);
}

static void connect_beside_own_cache(void *argument)
{
    const struct scene *scene = argument;

    open_device();
    fill_cache(scene);
    connect_three_times(scene->in_bytes ? CONNECTION_BYTES : 4 * KIB);
    assert_ok(pinpool_close(pool));
}

TEST(three_late_connections_succeed_under_either_ceiling)
{
    limit_objects(OBJECTS);
    for (int i = 0; i < 6; i++) {
        struct scene scene = {i % 3 == i / 3 ? "mpool=rdma" : "mpool=grdma", i / 3, i % 3};
        run_in_child(connect_beside_own_cache, &scene);
    }
}

static void connect_without_a_pool(void *unused)
{
    (void)unused;
    open_device();
    connect_three_times(4 * KIB);
}

static void keep_a_cache_while_another_connects(void *scene)
{
    open_device();
    fill_cache(scene);
    run_in_child(connect_without_a_pool, NULL);
    assert_ok(pinpool_close(pool));
}

TEST(and_in_another_process_of_the_cgroup)
{
    limit_objects(OBJECTS);
    run_in_child(keep_a_cache_while_another_connects,
                 &(struct scene){"mpool=rdma", false, BEFORE_THE_OPEN});
    run_in_child(keep_a_cache_while_another_connects,
                 &(struct scene){"mpool=grdma", false, AFTER_THE_OPEN});
}

static void connect_beside_a_small_cache(void *param)
{
    open_device();
    assert_ok(pinpool_verbs_open(pd, PARAMS(param), &pool));
    walk(pool, map_memory(OBJECTS / 3 * SMALL), OBJECTS / 3, 4 * KIB);
    assert_int_equal(stats_of(pool).registrations, param ? 0 : OBJECTS / 3);
    for (int i = 0; i < OBJECTS * 4 / 5 / CONNECTION_OBJECTS; i++) {
        connect_once(4 * KIB);
        await_the_reserves();
    }
    assert_ok(pinpool_close(pool));
}

TEST(also_if_the_cache_has_less_than_half_of_the_objects)
{
    limit_objects(OBJECTS);
    run_in_child(connect_beside_a_small_cache, "mpi_leave_pinned=0");
    run_in_child(connect_beside_a_small_cache, NULL);
}

static int create_queue_making_room(void)
{
    int error = 0;

    for (unsigned attempt = 0; !error && !ibv_create_cq(context, 4, NULL, NULL, 0); attempt++)
        error = pinpool_make_room(pool, errno, 0, attempt);
    return error;
}

/* Without a reserve no timer runs, so only the calls can free anything. */
static void open_without_a_reserve(void)
{
    open_device();
    assert_ok(pinpool_verbs_open(pd, PARAMS("mpool=grdma", "mpool_base_reserve=0"), &pool));
}

static void take_room_from_the_parent(void *unused)
{
    (void)unused;
    open_without_a_reserve();
    for (int i = 0; i < 3 * CONNECTION_OBJECTS; i++)
        assert_ok(create_queue_making_room());
    assert_ok(pinpool_close(pool));
}

static void make_room_until_none_is_left(void *unused)
{
    int status;
    pid_t child = fork(); /* first, since a fork empties the cache */

    if (child == 0) {
        assert_int_equal(raise(SIGSTOP), 0);
        take_room_from_the_parent(unused);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    open_without_a_reserve();
    walk(pool, map_memory(OBJECTS * SMALL), OBJECTS - 2, SMALL);
    assert_return_code(kill(child, SIGCONT), errno);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(stats_of(pool).evictions >= 3 * (uint64_t)CONNECTION_OBJECTS);

    int queues = 0;
    while (create_queue_making_room() == 0)
        queues++;
    assert_contains(pinpool_last_error(), "rdma.max");
    assert_int_equal(queues, OBJECTS - 1);
    assert_ok(pinpool_close(pool));
}

TEST(making_room_evicts_here_then_elsewhere_and_then_names_the_limit)
{
    limit_objects(OBJECTS);
    run_in_child(make_room_until_none_is_left, NULL);
}

static void register_within_the_reserve(void *unused)
{
    (void)unused;
    open_device();
    hold_queues(OBJECTS - 4);
    assert_ok(pinpool_verbs_open(pd, NULL, &pool));
    walk(pool, map_memory(10 * SMALL), 10, SMALL);
    assert_int_equal(stats_of(pool).uncached_over_budget, 10);
    assert_int_equal(objects_in_use(), OBJECTS - 3);
    assert_ok(pinpool_close(pool));
}

TEST(where_others_have_taken_the_reserve_requests_succeed_and_are_not_kept)
{
    limit_objects(OBJECTS);
    run_in_child(register_within_the_reserve, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(three_late_connections_succeed_under_either_ceiling),
        PIN_TEST(and_in_another_process_of_the_cgroup),
        PIN_TEST(also_if_the_cache_has_less_than_half_of_the_objects),
        PIN_TEST(making_room_evicts_here_then_elsewhere_and_then_names_the_limit),
        PIN_TEST(where_others_have_taken_the_reserve_requests_succeed_and_are_not_kept),
    };

    enter_cgroup();
    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* What needs the Soft-RoCE guest: two devices, and an rdma cgroup that root made. */
#include "test/integration/pin/fixture.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pinpool/verbs.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUP "/sys/fs/cgroup/pin-test"
#define SMALL (16 * KIB)

static int rdma_max = -1;

static void enter_cgroup(void)
{
    if (!getenv("PINPOOL_TEST_GUEST") || mkdir(CGROUP, 0755) != 0)
        return;
    int members = open(CGROUP "/cgroup.procs", O_WRONLY | O_CLOEXEC);
    if (write(members, "0", 1) == 1)
        rdma_max = open(CGROUP "/rdma.max", O_WRONLY | O_CLOEXEC);
    close(members);
}

static void limit_objects(const char *count)
{
    if (rdma_max < 0)
        skip_for_lack_of("the Soft-RoCE guest");
    assert_true(dprintf(rdma_max, "rxe0 hca_object=%s", count) > 0);
}

static pinpool_t *open_rxe0(void)
{
    return open_pool("pin_verbs_device=rxe0");
}

static void assert_can_connect(pinpool_t *pool)
{
    struct ibv_pd *pd = pinpool_verbs_pd(pool);
    struct ibv_cq *cq = ibv_create_cq(pd->context, 4, NULL, NULL, 0);
    struct ibv_qp_init_attr wish = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};

    assert_non_null(cq);
    struct ibv_qp *qp = ibv_create_qp(pd, &wish);
    assert_non_null(qp);
    assert_int_equal(ibv_destroy_qp(qp), 0);
    assert_int_equal(ibv_destroy_cq(cq), 0);
}

TEST(two_devices_share_one_locked_memory_limit)
{
    char *memory = map_memory(16 * BUFFER);
    pinpool_t *pools[2];

    limit_objects("max");
    set_memlock(2 * MIB);
    assert_ok(pinpool_open(NULL, PARAMS("pin_verbs_device=rxe0"), &pools[0]));
    assert_ok(pinpool_open(NULL, PARAMS("pin_verbs_device=rxe1"), &pools[1]));
    assert_string_equal(device_of(pools[1])->name, "verbs.rxe1");
    /* The first fills the limit with idle registrations, which must make way for the second. */
    for (size_t i = 0; i < 2; i++) {
        walk(pools[i], memory, 16, BUFFER);
        assert_int_equal(charged(), 2 * MIB / 8 * 7);
        assert_int_equal(stats_of(pools[i]).device_refusals, 0);
    }
    assert_int_equal(stats_of(pools[0]).pinned_bytes, 0);
    assert_ok(pinpool_close(pools[0]));
    assert_ok(pinpool_close(pools[1]));
}

TEST(a_full_cache_leaves_room_for_a_queue_pair)
{
    limit_objects("40");
    pinpool_t *pool = open_rxe0();

    walk(pool, map_memory(100 * SMALL), 100, SMALL);
    assert_true(stats_of(pool).evictions >= 60);
    assert_int_equal(stats_of(pool).device_refusals, 0);
    assert_can_connect(pool);
    assert_ok(pinpool_close(pool));
}

TEST(a_limit_that_came_later_is_met_by_evicting)
{
    limit_objects("max");
    pinpool_t *pool = open_rxe0();

    limit_objects("20");
    walk(pool, map_memory(50 * SMALL), 50, SMALL);
    assert_true(stats_of(pool).device_refusals > 0);
    assert_in_range(stats_of(pool).registrations, 1, 19);
    while (stats_of(pool).registrations > 17)
        assert_ok(pinpool_evict(pool));
    assert_can_connect(pool);
    assert_ok(pinpool_close(pool));
}

TEST(running_out_of_objects_is_blamed_on_the_cgroup)
{
    limit_objects("16");
    pinpool_t *pool = open_rxe0();
    char *memory = map_memory(16 * SMALL);
    pinpool_reg_t *reg;
    int result = 0;

    for (size_t i = 0; i < 16 && result == 0; i++)
        result = pinpool_register(pool, memory + i * SMALL, SMALL, 0, &reg);
    assert_int_equal(result, -EAGAIN);
    assert_contains(pinpool_last_error(), "rdma.max");
    assert_ok(pinpool_close_force(pool));
}

static void assert_descriptor_is_closed(void *fd)
{
    assert_int_equal(fcntl(*(int *)fd, F_GETFD), -1);
}

/* Or a child that outlives its parent would keep the parent's pins and objects. */
TEST(a_child_does_not_keep_the_pools_device_open)
{
    limit_objects("max");
    pinpool_t *pool = open_rxe0();

    run_in_child(assert_descriptor_is_closed, &pinpool_verbs_pd(pool)->context->cmd_fd);
    assert_can_connect(pool);
    assert_ok(pinpool_close(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(two_devices_share_one_locked_memory_limit),
        PIN_TEST(a_full_cache_leaves_room_for_a_queue_pair),
        PIN_TEST(a_limit_that_came_later_is_met_by_evicting),
        PIN_TEST(running_out_of_objects_is_blamed_on_the_cgroup),
        PIN_TEST(a_child_does_not_keep_the_pools_device_open),
    };

    enter_cgroup();
    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

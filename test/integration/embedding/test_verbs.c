/* SPDX-License-Identifier: BSD-3-Clause */
/* The stack and the descriptors, for a pool that opens an RDMA device itself. */
#include "test/integration/embedding/program.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pinpool/verbs.h>
#include <unistd.h>

#define LENGTH (64 * KIB)

static pinpool_t *open_and_use(void)
{
    pinpool_t *pool = NULL;

    require(pinpool_open(NULL, PARAMS("pin=verbs"), &pool) == 0);
    require(program_touch(pool, program_map(LENGTH), LENGTH) == 0);
    return pool;
}

static void whole_life(void)
{
    require(pinpool_close(open_and_use()) == 0);
}

static void use_a_small_stack(int unused)
{
    (void)unused;
    program_run_on_a_small_stack(whole_life);
}

static void close_the_standard_descriptors(int unused)
{
    (void)unused;
    require(close(0) == 0 && close(1) == 0 && close(2) == 0);
    pinpool_t *pool = open_and_use();
    for (int fd = 0; fd <= 2; fd++)
        require(fcntl(fd, F_GETFD) < 0);
    require(pinpool_close(pool) == 0);
}

/* The program's context gets the pool's numbers, and its objects get the pool's handles. */
static void open_the_same_device_in_its_place(int unused)
{
    pinpool_t *pool = open_and_use();
    const struct ibv_context *pools = pinpool_verbs_pd(pool)->context;
    struct ibv_context *own = ibv_open_device(pools->device);
    struct ibv_pd *pd = own ? ibv_alloc_pd(own) : NULL;
    struct ibv_mr *mr = pd ? ibv_reg_mr(pd, program_map(LENGTH), LENGTH, 0) : NULL;

    (void)unused;
    require(mr != NULL);
    int numbers[] = {dup2(own->cmd_fd, pools->cmd_fd), dup2(own->async_fd, pools->async_fd)};
    require(program_touch(pool, program_map(LENGTH), LENGTH) == -EBADF);
    require(pinpool_close(pool) == 0);
    require(close(numbers[0]) == 0 && close(numbers[1]) == 0);
    require(ibv_dereg_mr(mr) == 0 && ibv_dealloc_pd(pd) == 0);
}

/* The device is not opened here, so that the child pays for libibverbs' first call. */
static void run_on_a_device(void (*program)(int variant))
{
    if (access("/dev/infiniband", F_OK) != 0)
        skip_for_lack_of("an RDMA device");
    program_run(program, 0);
}

TEST(the_calls_fit_on_a_small_stack)
{
    run_on_a_device(use_a_small_stack);
}

TEST(the_standard_descriptors_are_left_free)
{
    run_on_a_device(close_the_standard_descriptors);
}

TEST(the_programs_own_regions_survive_in_the_pools_place)
{
    run_on_a_device(open_the_same_device_in_its_place);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_calls_fit_on_a_small_stack),
        cmocka_unit_test(the_standard_descriptors_are_left_free),
        cmocka_unit_test(the_programs_own_regions_survive_in_the_pools_place),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

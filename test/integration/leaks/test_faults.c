/* SPDX-License-Identifier: BSD-3-Clause */
/* Every fault in turn, on the pin components that need no device. */
#include "test/integration/leaks/sweep.h"
#include "test/support/testing.h"

/* libibverbs would add the loading of all its providers to every run. */
#define NO_VERBS "pin=^verbs"

TEST(each_allocation_with_the_defaults)
{
    fail_each_in_turn(PARAMS(NO_VERBS), 0);
}

TEST(each_allocation_on_rdma_and_mlock)
{
    fail_each_in_turn(PARAMS("mpool=rdma", "pin=mlock", "mpi_leave_pinned=true", "monitor=hooks"),
                      0);
}

TEST(each_system_call_with_the_defaults)
{
    fail_each_in_turn(PARAMS(NO_VERBS), ENOMEM);
}

/* EPERM is what a seccomp filter answers. */
TEST(each_system_call_on_rdma_and_mlock)
{
    fail_each_in_turn(PARAMS("mpool=rdma", "pin=mlock", "mpi_leave_pinned=true", "monitor=hooks"),
                      EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_with_the_defaults),
        cmocka_unit_test(each_allocation_on_rdma_and_mlock),
        cmocka_unit_test(each_system_call_with_the_defaults),
        cmocka_unit_test(each_system_call_on_rdma_and_mlock),
    };

    return cmocka_run_group_tests(tests, sweep_prepare, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Every fault in turn, on Soft-RoCE: those inside libibverbs too. test_faults.c has the scan's. */
#include "test/integration/leaks/sweep.h"
#include "test/support/testing.h"

#include <infiniband/verbs.h>
#include <sched.h>
#include <stdlib.h>

/* libibverbs loads its providers once in a process, and does not try again if that fails. */
static void load_providers(void)
{
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(&count);

    if (devices)
        ibv_free_device_list(devices);
    if (!count)
        skip_for_lack_of("an RDMA device");
}

TEST(each_allocation_on_verbs)
{
    load_providers();
    fail_each_in_turn(PARAMS("pin=verbs", "monitor=hooks"), 0);
}

TEST(each_system_call_on_verbs)
{
    load_providers();
    fail_each_in_turn(PARAMS("pin=verbs", "monitor=hooks"), ENOMEM);
}

/* The tracer and the child take turns at every system call. In the emulated guest, waking another
   processor for each turn would double the time. */
static void stay_on_one_cpu(void)
{
    int cpu = sched_getcpu();
    cpu_set_t set = {0};

    CPU_SET(cpu < 0 ? 0 : cpu, &set);
    (void)sched_setaffinity(0, sizeof set, &set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_on_verbs),
        cmocka_unit_test(each_system_call_on_verbs),
    };

    /* A fault can make the allocator ask hwloc, whose plug-ins load libraries that never unload. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    stay_on_one_cpu();
    return cmocka_run_group_tests(tests, sweep_prepare, NULL);
}

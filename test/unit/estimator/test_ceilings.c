/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/machine.h"
#include "mca/budget/estimator.h"
#include "opal/util/pages.h"
#include "test/fixtures/machines/machine.h"
#include "test/support/testing.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define MLX4 "/sys/module/mlx4_core/parameters/"
#define MTHCA "/sys/module/ib_mthca/parameters/"
#define CGROUP "/sys/fs/cgroup/"

static struct pp_process process;
static struct pinpool_device device;
static struct pp_estimate_settings settings;
static struct pp_estimate estimate;

/* 64 GiB, four local processes, a locked-memory limit of 8 MiB, and a device that ignores it. */
static void start(void)
{
    process = machine_new();
    device = (struct pinpool_device){0};
    settings = (struct pp_estimate_settings){PINPOOL_PARAM_AUTO, PINPOOL_PARAM_AUTO, 125000};
    machine_put("/proc/meminfo", "MemTotal: 67108864 kB\n");
    machine_put("/proc/self/limits", "Max locked memory  8388608  unlimited  bytes\n");
    machine_put_environment("MPI_LOCALNRANKS=4");
}

static const struct pp_ceiling *ceiling(enum pp_ceiling_kind kind)
{
    pp_estimate_process(process, &device, &settings, &estimate);
    return &estimate.ceilings[kind];
}

static void expect_binding(enum pp_ceiling_kind kind, uint64_t share)
{
    const struct pp_ceiling *expected = ceiling(kind);

    assert_string_equal(pp_estimate_binding(&estimate, expected->unit)->key, expected->key);
    assert_int_equal(expected->share, share);
}

static void expect_unknown(enum pp_ceiling_kind kind, const char *why)
{
    assert_false(ceiling(kind)->limit.known);
    assert_int_equal(ceiling(kind)->share, PINPOOL_UNLIMITED);
    assert_contains(ceiling(kind)->limit.origin, why);
}

TEST(sixteen_processes_on_mlx4_get_1792_mib_each)
{
    const size_t own_page_size = pp_page_size;
    char path[PATH_MAX];

    start();
    pp_page_size = 4 * KIB; /* the recorded machine's */
    (void)snprintf(path, sizeof path, "%s/test/fixtures/machines/mlx4-node",
                   getenv("srcdir") ? getenv("srcdir") : "..");
    const struct pp_root root = pp_root_of_recording(open(path, O_RDONLY | O_DIRECTORY));
    assert_true(root.fd >= 0);
    process.root = &root;
    device = (struct pinpool_device){.rdma_name = "mlx4_0", .memlock = PINPOOL_MEMLOCK_PINNED};
    expect_binding(PP_CEILING_TRANSLATION_TABLE, 1792 * MIB);
    assert_int_equal(estimate.budget.node_limit.bytes, 28 * GIB);
    assert_int_equal(estimate.budget.node_reserve.bytes, 4 * GIB);
    assert_int_equal(estimate.budget.local_size, 16);
    assert_int_equal(estimate.budget.process_limit.bytes, PINPOOL_UNLIMITED);
    assert_true(pp_estimate_table_is_small(&estimate));
    close(root.fd);
    pp_page_size = own_page_size;
}

TEST(the_table_belongs_to_the_device_not_to_the_loaded_module)
{
    start();
    machine_put(MLX4 "log_num_mtt", "28\n");
    machine_put(MLX4 "log_mtts_per_seg", "7\n");
    machine_put("/sys/class/infiniband/ibp3s0/device/uevent", "DRIVER=mlx4_core\n");
    device.rdma_name = "mlx5_0";
    assert_int_equal(ceiling(PP_CEILING_TRANSLATION_TABLE)->limit.value, PINPOOL_UNLIMITED);
    device.rdma_name = "ibp3s0";
    assert_int_equal(ceiling(PP_CEILING_TRANSLATION_TABLE)->limit.value,
                     (uint64_t)pp_page_size << 35);
    assert_false(pp_estimate_table_is_small(&estimate));
}

TEST(an_unknown_table_is_never_guessed)
{
    start();
    device.rdma_name = "mlx4_0";
    machine_put(MLX4 "log_mtts_per_seg", "3\n");
    expect_unknown(PP_CEILING_TRANSLATION_TABLE, "log_num_mtt: No such file");
    machine_put(MLX4 "log_num_mtt", "0\n");
    expect_unknown(PP_CEILING_TRANSLATION_TABLE, "leaves the size to the driver");
    machine_put(MLX4 "log_num_mtt", "60\n");
    expect_unknown(PP_CEILING_TRANSLATION_TABLE, "out of range");
    assert_false(pp_estimate_table_is_small(&estimate));
    expect_binding(PP_CEILING_RAM, 14 * GIB);
}

TEST(mthca_sets_some_of_its_table_aside)
{
    start();
    device.rdma_name = "mthca0";
    machine_put(MTHCA "num_mtt", "1048576\n");
    machine_put(MTHCA "log_mtts_per_seg", "3\n");
    machine_put(MTHCA "fmr_reserved_mtts", "262144\n");
    assert_int_equal(ceiling(PP_CEILING_TRANSLATION_TABLE)->limit.value, pp_page_size * 786432 * 8);
}

TEST(memlock_is_divided_only_under_io_uring)
{
    start();
    expect_binding(PP_CEILING_RAM, 14 * GIB);
    device.memlock = PINPOOL_MEMLOCK_PINNED;
    expect_binding(PP_CEILING_MEMLOCK, 7 * MIB);
    assert_int_equal(estimate.budget.process_limit.bytes, 7 * MIB);
    assert_int_equal(estimate.budget.process_reserve.bytes, MIB);
    assert_int_equal(estimate.budget.node_limit.bytes, 56 * GIB);
    device.memlock = PINPOOL_MEMLOCK_PER_USER;
    expect_binding(PP_CEILING_MEMLOCK, 7 * MIB / 4);
    assert_int_equal(estimate.budget.process_limit.bytes, PINPOOL_UNLIMITED);
    assert_int_equal(estimate.budget.node_limit.bytes, 7 * MIB);
}

TEST(a_limit_of_zero_is_not_unlimited)
{
    start();
    device.memlock = PINPOOL_MEMLOCK_LOCKED;
    machine_put("/proc/self/limits", "Max locked memory  0  0  bytes\n");
    expect_binding(PP_CEILING_MEMLOCK, 0);
}

TEST(the_capability_counts_only_if_effective_in_the_first_namespace)
{
    start();
    device.memlock = PINPOOL_MEMLOCK_PINNED;
    machine_put("/proc/self/status", "CapPrm:\t0000000000004000\nCapEff:\t000001ffffffbfff\n");
    expect_binding(PP_CEILING_MEMLOCK, 7 * MIB);
    machine_put("/proc/self/status", "CapEff:\t0000000000004000\n");
    machine_put("/proc/self/uid_map", "         0          0 4294967295\n");
    expect_binding(PP_CEILING_RAM, 14 * GIB);
    machine_put("/proc/self/uid_map", "         0       1000          1\n");
    expect_binding(PP_CEILING_MEMLOCK, 7 * MIB);
}

TEST(cgroup_v2_ancestors_bind)
{
    struct stat job;

    start();
    device = (struct pinpool_device){.rdma_name = "mlx5_1", .max_registrations = 8000};
    machine_put("/proc/self/cgroup", "0::/job/step/task\n");
    machine_put(CGROUP "job/step/task/memory.max", "max\n");
    machine_put(CGROUP "job/step/memory.max", "17179869184\n");
    machine_put(CGROUP "job/memory.max", "8589934592\n");
    machine_put(CGROUP "job/step/rdma.max",
                "mlx5_10 hca_handle=2 hca_object=8\nmlx5_1 hca_handle=2 hca_object=64\n");
    expect_binding(PP_CEILING_CGROUP_MEMORY, 7 * GIB / 4);
    assert_string_equal(ceiling(PP_CEILING_CGROUP_MEMORY)->limit.origin, CGROUP "job/memory.max");
    expect_binding(PP_CEILING_CGROUP_RDMA, 14);
    assert_int_equal(estimate.budget.node_reserve.objects, 8);
    assert_int_equal(stat(machine_path(CGROUP "job"), &job), 0);
    assert_int_equal(estimate.budget.scope.cgroup.bytes, job.st_ino);
    assert_int_equal(estimate.budget.scope.node_total.bytes, 56 * GIB);
    assert_int_equal(estimate.budget.scope.node_total.objects, 7000);
}

TEST(cgroup_v1_ancestors_bind)
{
    start();
    device.rdma_name = "rxe0";
    machine_put("/proc/self/cgroup", "5:rdma:/r\n4:cpu,memory:/slurm/job\n0::/\n");
    machine_put(CGROUP "memory/slurm/job/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(ceiling(PP_CEILING_CGROUP_MEMORY)->limit.value, PINPOOL_UNLIMITED);
    assert_int_equal(estimate.budget.scope.cgroup.bytes, 0);
    machine_put(CGROUP "memory/slurm/memory.limit_in_bytes", "4294967296\n");
    machine_put(CGROUP "rdma/r/rdma.max", "rxe0 hca_handle=max hca_object=320\n");
    expect_binding(PP_CEILING_CGROUP_MEMORY, 896 * MIB);
    expect_binding(PP_CEILING_CGROUP_RDMA, 70);
}

TEST(a_container_may_mount_a_subtree_anywhere)
{
    start();
    machine_put("/proc/self/cgroup", "4:memory:/docker/abc/inner\n");
    machine_put(CGROUP "memory/memory.limit_in_bytes", "4294967296\n");
    expect_binding(PP_CEILING_CGROUP_MEMORY, 896 * MIB);
    machine_put("/proc/self/mountinfo",
                "1 0 0:1 /docker/ab /wrong rw - cgroup cgroup rw,memory\n"
                "2 0 0:1 /docker/abc /cg rw shared:9 - cgroup cgroup rw,memory\n");
    machine_put("/cg/inner/memory.limit_in_bytes", "2147483648\n");
    expect_binding(PP_CEILING_CGROUP_MEMORY, 448 * MIB);
}

TEST(an_unreadable_cgroup_is_unknown)
{
    start();
    machine_put("/proc/self/cgroup", "0::/job\n");
    machine_put(CGROUP "job/memory.max", "plenty\n");
    expect_unknown(PP_CEILING_CGROUP_MEMORY, "job/memory.max: Not in the expected format");
    machine_put("/proc/self/cgroup", "0::/../elsewhere\n");
    expect_unknown(PP_CEILING_CGROUP_MEMORY, "outside");
}

TEST(max_registered_replaces_ram_and_the_table_only)
{
    start();
    device.rdma_name = "mlx4_0";
    machine_put(MLX4 "log_num_mtt", "10\n");
    machine_put(MLX4 "log_mtts_per_seg", "3\n");
    settings.max_registered = 128 * GIB;
    settings.local_size = 2;
    expect_binding(PP_CEILING_MAX_REGISTERED, 56 * GIB);
    assert_false(pp_estimate_table_is_small(&estimate));
    device.max_bytes = 16 * GIB;
    expect_binding(PP_CEILING_DEVICE_BYTES, 7 * GIB);
    settings.reserve_millionths = 0;
    expect_binding(PP_CEILING_DEVICE_BYTES, 8 * GIB);
}

TEST(an_empty_machine_limits_nothing)
{
    start();
    process = machine_new();
    device = (struct pinpool_device){.rdma_name = "mlx4_0", .memlock = PINPOOL_MEMLOCK_PINNED};
    expect_unknown(PP_CEILING_MEMLOCK, "No such file");
    expect_unknown(PP_CEILING_RAM, "/proc/meminfo");
    assert_null(pp_estimate_binding(&estimate, PP_UNIT_BYTES));
    assert_int_equal(estimate.budget.node_limit.bytes, PINPOOL_UNLIMITED);
    assert_int_equal(estimate.budget.node_reserve.bytes, 0);
    assert_int_equal(estimate.budget.local_size, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_processes_on_mlx4_get_1792_mib_each),
        cmocka_unit_test(the_table_belongs_to_the_device_not_to_the_loaded_module),
        cmocka_unit_test(an_unknown_table_is_never_guessed),
        cmocka_unit_test(mthca_sets_some_of_its_table_aside),
        cmocka_unit_test(memlock_is_divided_only_under_io_uring),
        cmocka_unit_test(a_limit_of_zero_is_not_unlimited),
        cmocka_unit_test(the_capability_counts_only_if_effective_in_the_first_namespace),
        cmocka_unit_test(cgroup_v2_ancestors_bind),
        cmocka_unit_test(cgroup_v1_ancestors_bind),
        cmocka_unit_test(a_container_may_mount_a_subtree_anywhere),
        cmocka_unit_test(an_unreadable_cgroup_is_unknown),
        cmocka_unit_test(max_registered_replaces_ram_and_the_table_only),
        cmocka_unit_test(an_empty_machine_limits_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/launcher.h"
#include "test/fixtures/machines/machine.h"
#include "test/support/testing.h"

#define OPEN_MPI "OMPI_COMM_WORLD_LOCAL_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4 "
#define SLURM "SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=1(x8) "
#define FLUX "FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=10 FLUX_JOB_NNODES=4 "
#define NO_RANK PP_RANK_UNKNOWN

/* A size of 0 stands for unknown. */
static void expect(const char *variables, uint64_t size, uint64_t rank, const char *origin)
{
    struct pp_process process = machine_new();
    struct pp_launch launch;

    machine_put_environment(variables);
    machine_put("/proc/sys/kernel/hostname", "n1.cluster\n");
    machine_put("/var/spool/nodes", "n1\nn10\nn1.cluster\nn2\nn1\n");
    pp_launcher_detect(process, &launch);
    assert_contains(launch.local_size.origin, origin);
    assert_int_equal(launch.local_size.known, size != 0);
    assert_int_equal(launch.local_size.value, size);
    assert_int_equal(launch.local_rank, rank);
}

TEST(every_launcher_is_understood)
{
    expect(OPEN_MPI, 4, 3, "Open MPI");
    expect("MPI_LOCALRANKID=1 MPI_LOCALNRANKS=6", 6, 1, "Hydra");
    expect("MV2_COMM_WORLD_LOCAL_RANK=2 MV2_COMM_WORLD_LOCAL_SIZE=7", 7, 2, "MVAPICH");
    expect("LOCAL_RANK=5 LOCAL_WORLD_SIZE=8", 8, 5, "torchrun");
    expect("PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=12", 12, 0, "PALS");
    expect("PMI_LOCAL_RANK=9 PMI_LOCAL_SIZE=64", 64, 9, "Cray PMI");
    expect(SLURM, 1, 0, "Slurm");
    expect(FLUX, 3, 1, "Flux");
    expect("PBS_NODEFILE=/var/spool/nodes PBS_NUM_PPN=9", 3, NO_RANK, "PBS_NODEFILE");
    expect("PBS_NODEFILE=/gone PBS_NUM_PPN=9", 9, NO_RANK, "PBS_NUM_PPN, an estimate");
}

TEST(slurm_gives_this_nodes_entry)
{
    expect("SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=2(x3),1,5(x2)", 2, NO_RANK, "Slurm");
    expect("SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=2(x3),1,5(x2)", 1, NO_RANK, "Slurm");
    expect("SLURM_NODEID=5 SLURM_STEP_TASKS_PER_NODE=2(x3),1,5(x2)", 5, NO_RANK, "Slurm");
    expect("SLURM_NODEID=6 SLURM_STEP_TASKS_PER_NODE=2(x3),1,5(x2)", 0, NO_RANK, "no count");
    expect("SLURM_STEP_TASKS_PER_NODE=4(x3)", 4, NO_RANK, "Slurm");
    expect("SLURM_STEP_TASKS_PER_NODE=4,2", 0, NO_RANK, "no count");
    expect("SLURM_NODEID=0 SLURM_TASKS_PER_NODE=8", 0, NO_RANK, "no launcher");
}

TEST(the_innermost_launcher_gives_both_figures)
{
    expect(SLURM OPEN_MPI, 4, 3, "Open MPI");
    expect(SLURM FLUX, 3, 1, "Flux");
    expect(SLURM OPEN_MPI "LOCAL_WORLD_SIZE=2", 2, NO_RANK, "torchrun");
    expect(OPEN_MPI "LOCAL_RANK=0", 4, 3, "Open MPI");
}

TEST(nonsense_stays_unknown)
{
    expect("", 0, NO_RANK, "no launcher");
    expect("MPI_LOCALNRANKS=0", 0, NO_RANK, "MPI_LOCALNRANKS=0");
    expect("MPI_LOCALNRANKS=-4", 0, NO_RANK, "MPI_LOCALNRANKS=-4");
    expect("MPI_LOCALNRANKS=4x", 0, NO_RANK, "MPI_LOCALNRANKS=4x");
    expect("MPI_LOCALNRANKS=1000001", 0, NO_RANK, "no count");
    expect("FLUX_JOB_SIZE=4 FLUX_JOB_NNODES=0", 0, NO_RANK, "Flux");
    expect("SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=2(x", 0, NO_RANK, "Slurm");
    expect(OPEN_MPI "LOCAL_WORLD_SIZE=many", 4, 3, "Open MPI");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_launcher_is_understood),
        cmocka_unit_test(slurm_gives_this_nodes_entry),
        cmocka_unit_test(the_innermost_launcher_gives_both_figures),
        cmocka_unit_test(nonsense_stays_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

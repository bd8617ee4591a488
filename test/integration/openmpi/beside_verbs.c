/* SPDX-License-Identifier: BSD-3-Clause */
/* An MPI program of two ranks that sends 24 MiB of buffers, and then registers 12 MiB for itself,
   as a library for collectives may. */
#include <infiniband/verbs.h>
#include <mpi.h>
#include <stdio.h>

enum { BUFFERS = 24, SIZE = 1 << 20, GAP = 8192, OWN_SIZE = 12 << 20 };

int main(void)
{
    static char buffers[BUFFERS][SIZE + GAP], own[OWN_SIZE];
    int rank;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < BUFFERS; i++)
        MPI_Bcast(buffers[i], SIZE, MPI_BYTE, 0, MPI_COMM_WORLD);
    struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));
    printf("finished rank=%d wrong=%d\n", rank, !ibv_reg_mr(pd, own, sizeof own, 0));
    fflush(stdout);
    MPI_Finalize();
    return 0;
}

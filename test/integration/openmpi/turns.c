/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A plain MPI program that reuses its buffers:
 *
 *     mpirun -n RANKS turns BYTES BUFFERS ROUNDS [windows]
 *
 * Ranks 0 and 1 go round their buffers, and then 2 and 3 do, while the others sleep. With
 * "windows", all ranks instead make and free a window on each buffer. Each rank prints how many
 * words were wrong.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int rank;
static size_t words;
static unsigned long wrong;

static void pass_message(uint64_t *buffer, uint64_t message)
{
    if (rank % 2 == 0) {
        for (size_t i = 0; i < words; i++)
            buffer[i] = message << 32 | i;
        MPI_Send(buffer, (int)words, MPI_UINT64_T, rank + 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Recv(buffer, (int)words, MPI_UINT64_T, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < words; i++)
        wrong += buffer[i] != (message << 32 | i);
}

static void expose(uint64_t *buffer)
{
    MPI_Win window;

    MPI_Win_create(buffer, (MPI_Aint)(words * sizeof *buffer), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &window);
    MPI_Win_free(&window);
}

/* MPI_Barrier would spin, and take the processor from the ranks that have work. */
static void doze_until_all_are_here(void)
{
    MPI_Request barrier;

    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (int done = 0; !done; usleep(20000))
        MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int ranks;

    if (argc < 4) {
        fputs("usage: turns BYTES BUFFERS ROUNDS [windows]\n", stderr);
        return 2;
    }
    words = strtoul(argv[1], NULL, 10) / sizeof(uint64_t);
    size_t buffers = strtoul(argv[2], NULL, 10), rounds = strtoul(argv[3], NULL, 10);
    /* Caches merge neighbouring regions, so two pages that are never sent follow each buffer. */
    size_t stride = words + 2 * (size_t)getpagesize() / sizeof(uint64_t);
    uint64_t *memory = aligned_alloc((size_t)getpagesize(), buffers * stride * sizeof *memory);

    if (!memory)
        return EXIT_FAILURE;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    doze_until_all_are_here();
    for (int pair = 0; pair < ranks / 2; pair++) {
        for (size_t i = 0; i < rounds * buffers; i++) {
            if (argc > 4)
                expose(memory + i % buffers * stride);
            else if (rank / 2 == pair)
                pass_message(memory + i % buffers * stride, i + 1);
        }
        doze_until_all_are_here();
    }
    printf("finished rank=%d wrong=%lu\n", rank, wrong);
    fflush(stdout);
    MPI_Finalize();
    free(memory);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

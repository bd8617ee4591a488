/* SPDX-License-Identifier: BSD-3-Clause */
/* Each process puts into its neighbour from 24 private buffers in turn, and checks what it got. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 256 << 10, GAP = 8192, BUFFERS = 24 };

int main(void)
{
    shmem_init();
    int rank = shmem_my_pe();
    char *target = shmem_malloc(SIZE), *memory = malloc((size_t)BUFFERS * (SIZE + GAP));
    long wrong = 0;

    for (int message = 1; message <= 4 * BUFFERS; message++) {
        char *source = memory + (size_t)(message % BUFFERS) * (SIZE + GAP);

        memset(source, message, SIZE);
        shmem_putmem(target, source, SIZE, (rank + 1) % shmem_n_pes());
        shmem_barrier_all();
        wrong += memcmp(target, source, SIZE) != 0;
        shmem_barrier_all();
    }
    printf("finished rank=%d wrong=%ld\n", rank, wrong);
    fflush(stdout);
    shmem_finalize();
    free(memory);
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A plain MPI program: it knows pinpool only by the names of its performance variables. */
#ifndef PP_CONTRIB_OPENMPI_PINGPONG_PINGPONG_H
#define PP_CONTRIB_OPENMPI_PINGPONG_PINGPONG_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct job {
    MPI_Comm pair; /* this rank and its partner */
    int side;      /* 0 or 1: the rank in pair */
    size_t size;   /* of a message: a multiple of 8 */
    size_t buffers;
    size_t iterations;
    size_t threads;
};

struct outcome {
    uint64_t wrong_words;
    double round_trip_seconds; /* 0 unless the pattern is timed */
};

struct pattern {
    const char *name;
    const char *help;
    struct outcome (*run)(const struct job *job);
};

extern const struct pattern patterns[]; /* ending in one without a name */

_Noreturn void give_up(const char *why);

/* The performance variables of the selected pool; none under the stock cache. */
void counters_open(void);
/* Writes " name=value" for each: counters since the last call, the others as they stand. */
void counters_print(FILE *out);
void counters_close(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stand-in for libcuda.so.1, with two GPUs. It follows cuda.h, and was not compared with a real
 * driver: it shows that our logic is right, and nothing about NVIDIA's.
 *
 * A device address is inaccessible to the CPU, as on a real GPU. Its bytes are in a memfd, which is
 * mapped at another address, the backing. A free drops the memfd, and the next allocation gets the
 * same address with new pages. So whoever pinned the backing before then holds stale bytes.
 *
 * Where cuda.h promises nothing, it does the worst: stream-ordered memory and mapped chunks keep
 * their buffer id when they get new pages. Managed memory is inaccessible too, where a real driver
 * maps its device file.
 */
#ifndef PP_TEST_GPU_STAND_IN_STAND_IN_H
#define PP_TEST_GPU_STAND_IN_STAND_IN_H

#include "test/gpu/api.h"

#include <stdatomic.h>
#include <stdbool.h>

#define STAND_IN_GPUS 2
#define STAND_IN_MEMORY ((size_t)1 << 30)
#define STAND_IN_GRANULE ((size_t)64 << 10)

/* The library exports one, named stand_in. */
struct stand_in {
    /* NULL unless every page of the range is allocated. */
    char *(*backing)(pp_cu_address address, size_t length);

    /* A test sets these. */
    _Atomic pp_cu_result error; /* the answer to every call */
    atomic_bool cannot_export;
    atomic_bool chunks_have_a_context;
    _Atomic unsigned context_flags;

    _Atomic unsigned calls;
    _Atomic unsigned inits;
    _Atomic unsigned sync_memops_calls;
    _Atomic unsigned long long export_flags;       /* the last */
    _Atomic int context_references[STAND_IN_GPUS]; /* a primary context is active above 0 */
    _Atomic unsigned contexts_created;
    _Atomic int chunk_references; /* not counting mappings */
};

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of a test that is a CUDA program, on a real driver or on the stand-in. A driver call
   that fails here is reported, and ends the process. */
#ifndef PP_TEST_GPU_PROGRAM_H
#define PP_TEST_GPU_PROGRAM_H

#include "test/gpu/api.h"

#include <stdbool.h>

#define MUST(call) must_succeed((call), #call)

enum sort { SORT_PLAIN, SORT_STREAM_ORDERED, SORT_MAPPED, SORT_MANAGED, SORT_HOST };

extern struct cuda_api {
    ALL_CUDA_CALLS(PP_LIBCUDA_FIELD)
} cu;

void must_succeed(pp_cu_result result, const char *call);

/* Fills in cu, and gives dlopen()'s handle. After NULL, dlerror() says why. */
void *load_cuda(const char *file);
/* Makes the GPU's primary context current. */
void use_gpu(int gpu);

/* On the GPU that is in use. Mapped memory is one chunk, so its size is a multiple of chunk_size().
 */
pp_cu_address allocate(enum sort sort, size_t size);
size_t chunk_size(void);
pp_cu_address reserve(size_t size);
/* The mapping has the only reference to the new chunk. */
void map_new_chunk(pp_cu_address address, size_t size);
void fill(pp_cu_address address, unsigned char byte, size_t size);

/* It has no current context. */
void on_a_new_thread(void (*work)(pp_cu_address address), pp_cu_address address);

#endif

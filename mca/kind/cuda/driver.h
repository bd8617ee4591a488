/* SPDX-License-Identifier: BSD-3-Clause */
/* Questions to the CUDA driver, if the program has loaded it. Any thread may ask them. */
#ifndef PP_MCA_KIND_CUDA_DRIVER_H
#define PP_MCA_KIND_CUDA_DRIVER_H

#include "mca/kind/cuda/libcuda.h"

#include <stdbool.h>
#include <stdint.h>

/* All zero for an address that the driver does not know. */
struct pp_cuda_pointer {
    unsigned type;
    unsigned is_managed;
    unsigned syncs_memops;
    int gpu;
    unsigned long long id;
    pp_cu_context context; /* NULL for stream-ordered and mapped memory */
    pp_cu_pool pool;       /* of stream-ordered memory */
};

/* What pp_cuda_enter() did to the calling thread. */
struct pp_cuda_scope {
    int device;
    bool pushed;
    bool retained;
};

/* NULL if libcuda is not loaded, or must not be used. It calls the loader until it has found it. */
const struct pp_libcuda *pp_cuda_find(void);
/* What pp_cuda_find() last gave. It never calls the loader. */
const struct pp_libcuda *pp_cuda_found(void);

/* False if the driver gives no answer, as before cuInit(). These two need no context. */
bool pp_cuda_describe(const struct pp_libcuda *cuda, uint64_t address,
                      struct pp_cuda_pointer *pointer);
/* 0 if nothing is allocated there. */
uint64_t pp_cuda_buffer_id(const struct pp_libcuda *cuda, uint64_t address);

/* Makes an allocation's context current until pp_cuda_leave(); for NULL, the GPU's primary one. If
   the program has not started that, the thread stays as it is. */
struct pp_cuda_scope pp_cuda_enter(const struct pp_libcuda *cuda, pp_cu_context context, int gpu);
void pp_cuda_leave(const struct pp_libcuda *cuda, struct pp_cuda_scope scope);

#endif

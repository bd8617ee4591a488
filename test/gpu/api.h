/* SPDX-License-Identifier: BSD-3-Clause */
/* What a CUDA program uses of the driver, beyond what the component does. It is declared in the
   same way as mca/kind/cuda/libcuda.h, and compared with cuda.h by the same test. */
#ifndef PP_TEST_GPU_API_H
#define PP_TEST_GPU_API_H

#include "mca/kind/cuda/libcuda.h"

typedef struct CUstream_st *pp_cu_stream;

enum {
    PP_CUDA_ERROR_INVALID_VALUE = 1,
    PP_CUDA_ERROR_OUT_OF_MEMORY = 2,
    PP_CUDA_ERROR_NOT_INITIALIZED = 3,
    PP_CUDA_ERROR_DEINITIALIZED = 4,
    PP_CUDA_ERROR_STUB_LIBRARY = 34,
    PP_CUDA_ERROR_NO_DEVICE = 100,
    PP_CUDA_ERROR_INVALID_DEVICE = 101,
    PP_CUDA_ERROR_INVALID_CONTEXT = 201,
    PP_CUDA_ERROR_NOT_FOUND = 500,
    PP_CUDA_ERROR_NOT_SUPPORTED = 801,
    PP_CU_POINTER_ATTRIBUTE_MAPPING_SIZE = 18,
    PP_CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR = 19,
    PP_CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID = 20,
    PP_CU_MEMORYTYPE_HOST = 1,
    PP_CU_MEM_ATTACH_GLOBAL = 1,
    PP_CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    PP_CU_MEM_LOCATION_TYPE_DEVICE = 1,
    PP_CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
    PP_CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
    PP_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED = 110,
    PP_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED = 116,
    PP_CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED = 124
};

/* The calls take cuda.h's own structs, to which these two are cast. */
struct CUmemAllocationProp_st;
struct CUmemAccessDesc_st;

struct chunk_properties {
    unsigned type;
    unsigned handle_types;
    unsigned location_type;
    int location;
    void *for_windows;
    unsigned char compression;
    unsigned char for_rdma;
    unsigned char unused[6];
};

struct chunk_access {
    unsigned location_type;
    int location;
    unsigned flags;
};

#define PROGRAM_CALLS(X) \
    X(cuCtxGetCurrent, , (pp_cu_context * context)) \
    X(cuCtxSetCurrent, , (pp_cu_context context)) \
    X(cuCtxSynchronize, , (void)) \
    X(cuDeviceGetAttribute, , (int *value, unsigned attribute, int device)) \
    X(cuDeviceGetDefaultMemPool, , (pp_cu_pool * pool, int device)) \
    X(cuDeviceGetName, , (char *name, int size, int device)) \
    X(cuDriverGetVersion, , (int *version)) \
    X(cuInit, , (unsigned flags)) \
    X(cuMemAddressReserve, , \
      (pp_cu_address * address, size_t size, size_t alignment, pp_cu_address hint, \
       unsigned long long flags)) \
    X(cuMemAlloc, _v2, (pp_cu_address * address, size_t size)) \
    X(cuMemAllocAsync, , (pp_cu_address * address, size_t size, pp_cu_stream stream)) \
    X(cuMemAllocHost, _v2, (void **address, size_t size)) \
    X(cuMemAllocManaged, , (pp_cu_address * address, size_t size, unsigned flags)) \
    X(cuMemCreate, , \
      (pp_cu_chunk * chunk, size_t size, const struct CUmemAllocationProp_st *properties, \
       unsigned long long flags)) \
    X(cuMemFree, _v2, (pp_cu_address address)) \
    X(cuMemFreeAsync, , (pp_cu_address address, pp_cu_stream stream)) \
    X(cuMemGetAllocationGranularity, , \
      (size_t * size, const struct CUmemAllocationProp_st *properties, unsigned option)) \
    X(cuMemGetInfo, _v2, (size_t * available, size_t * total)) \
    X(cuMemMap, , \
      (pp_cu_address address, size_t size, size_t offset, pp_cu_chunk chunk, \
       unsigned long long flags)) \
    X(cuMemPoolTrimTo, , (pp_cu_pool pool, size_t keep)) \
    X(cuMemSetAccess, , \
      (pp_cu_address address, size_t size, const struct CUmemAccessDesc_st *access, size_t count)) \
    X(cuMemUnmap, , (pp_cu_address address, size_t size)) \
    X(cuMemsetD8, _v2, (pp_cu_address address, unsigned char byte, size_t count)) \
    X(cuPointerGetAttribute, , (void *value, unsigned attribute, pp_cu_address address))

#define ALL_CUDA_CALLS(X) PP_LIBCUDA_CALLS(X) PROGRAM_CALLS(X)

#endif

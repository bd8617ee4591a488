/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The part of CUDA's driver interface that the component uses, so that it builds without CUDA. A
 * constant has its name in cuda.h, behind PP_. Wherever cuda.h is installed,
 * test/integration/cuda/declarations.sh compares every value, symbol and signature with it.
 */
#ifndef PP_MCA_KIND_CUDA_LIBCUDA_H
#define PP_MCA_KIND_CUDA_LIBCUDA_H

#include <stddef.h>

#define PP_LIBCUDA_SONAME "libcuda.so.1"

typedef unsigned pp_cu_result;
typedef unsigned long long pp_cu_address;
typedef unsigned long long pp_cu_chunk; /* physical memory, for cuMemMap() */
typedef struct CUctx_st *pp_cu_context;
typedef struct CUmemPoolHandle_st *pp_cu_pool;

enum {
    PP_CUDA_SUCCESS = 0,
    PP_CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    PP_CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS = 6,
    PP_CU_POINTER_ATTRIBUTE_BUFFER_ID = 7,
    PP_CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    PP_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    PP_CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE = 17,
    PP_CU_MEMORYTYPE_DEVICE = 2,
    PP_CU_CTX_SYNC_MEMOPS = 0x80,
    PP_CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD = 1,
    PP_CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE = 1
};

/* X(name, what cuda.h appends to it, parameters). The symbol without that suffix is an older call
   with other types. The newest of these is the export, from CUDA 11.7. */
#define PP_LIBCUDA_CALLS(X) \
    X(cuCtxGetFlags, , (unsigned *flags)) \
    X(cuCtxPopCurrent, _v2, (pp_cu_context * context)) \
    X(cuCtxPushCurrent, _v2, (pp_cu_context context)) \
    X(cuDeviceGet, , (int *device, int ordinal)) \
    X(cuDeviceGetPCIBusId, , (char *text, int size, int device)) \
    X(cuDevicePrimaryCtxGetState, , (int device, unsigned *flags, int *active)) \
    X(cuDevicePrimaryCtxRelease, _v2, (int device)) \
    X(cuDevicePrimaryCtxRetain, , (pp_cu_context * context, int device)) \
    X(cuDeviceTotalMem, _v2, (size_t * bytes, int device)) \
    X(cuMemGetAddressRange, _v2, (pp_cu_address * base, size_t * size, pp_cu_address address)) \
    X(cuMemGetHandleForAddressRange, , \
      (void *handle, pp_cu_address address, size_t size, unsigned type, unsigned long long flags)) \
    X(cuMemRelease, , (pp_cu_chunk chunk)) \
    X(cuMemRetainAllocationHandle, , (pp_cu_chunk * chunk, void *address)) \
    X(cuPointerGetAttributes, , \
      (unsigned count, unsigned *attributes, void **values, pp_cu_address address)) \
    X(cuPointerSetAttribute, , (const void *value, unsigned attribute, pp_cu_address address))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define PP_LIBCUDA_FIELD(name, suffix, parameters) pp_cu_result(*name) parameters;

struct pp_libcuda {
    PP_LIBCUDA_CALLS(PP_LIBCUDA_FIELD)
};

#endif

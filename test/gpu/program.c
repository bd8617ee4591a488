/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/gpu/program.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct cuda_api cu;
static int device_in_use;

void must_succeed(pp_cu_result result, const char *call)
{
    if (result == PP_CUDA_SUCCESS)
        return;
    printf("  %s gave error %u\n", call, result);
    exit(EXIT_FAILURE);
}

#define LOOK_UP(name, suffix, parameters) \
    if (!(cu.name = dlsym(library, #name #suffix))) \
        return NULL;

void *load_cuda(const char *file)
{
    void *library = dlopen(file, RTLD_LAZY);

    if (!library)
        return NULL;
    ALL_CUDA_CALLS(LOOK_UP)
    return library;
}

void use_gpu(int gpu)
{
    pp_cu_context context;

    MUST(cu.cuDeviceGet(&device_in_use, gpu));
    MUST(cu.cuDevicePrimaryCtxRetain(&context, device_in_use));
    MUST(cu.cuCtxSetCurrent(context));
}

static struct chunk_properties chunk_properties(void)
{
    int for_rdma = 0;

    cu.cuDeviceGetAttribute(
        &for_rdma, PP_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device_in_use);
    return (struct chunk_properties){.type = PP_CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location_type = PP_CU_MEM_LOCATION_TYPE_DEVICE,
                                     .location = device_in_use,
                                     .for_rdma = for_rdma != 0};
}

size_t chunk_size(void)
{
    struct chunk_properties properties = chunk_properties();
    size_t size;

    MUST(cu.cuMemGetAllocationGranularity(&size, (const void *)&properties,
                                          PP_CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    return size;
}

pp_cu_address reserve(size_t size)
{
    pp_cu_address address;

    MUST(cu.cuMemAddressReserve(&address, size, 0, 0, 0));
    return address;
}

void map_new_chunk(pp_cu_address address, size_t size)
{
    struct chunk_properties properties = chunk_properties();
    struct chunk_access access = {PP_CU_MEM_LOCATION_TYPE_DEVICE, device_in_use,
                                  PP_CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    pp_cu_chunk chunk;
    pp_cu_result result = cu.cuMemCreate(&chunk, size, (const void *)&properties, 0);

    /* Some virtual machines claim that chunks can be used for RDMA, and then refuse the flag. */
    if (result != PP_CUDA_SUCCESS) {
        printf("  (a chunk for RDMA gave error %u, so this is an ordinary one)\n", result);
        properties.for_rdma = 0;
        MUST(cu.cuMemCreate(&chunk, size, (const void *)&properties, 0));
    }
    MUST(cu.cuMemMap(address, size, 0, chunk, 0));
    MUST(cu.cuMemRelease(chunk));
    MUST(cu.cuMemSetAccess(address, size, (const void *)&access, 1));
}

pp_cu_address allocate(enum sort sort, size_t size)
{
    pp_cu_address address = 0;
    void *host;

    switch (sort) {
    case SORT_PLAIN:
        MUST(cu.cuMemAlloc(&address, size));
        break;
    case SORT_STREAM_ORDERED:
        MUST(cu.cuMemAllocAsync(&address, size, NULL));
        MUST(cu.cuCtxSynchronize());
        break;
    case SORT_MAPPED:
        address = reserve(size);
        map_new_chunk(address, size);
        break;
    case SORT_MANAGED:
        MUST(cu.cuMemAllocManaged(&address, size, PP_CU_MEM_ATTACH_GLOBAL));
        break;
    case SORT_HOST:
        MUST(cu.cuMemAllocHost(&host, size));
        address = (pp_cu_address)host;
        break;
    }
    return address;
}

void fill(pp_cu_address address, unsigned char byte, size_t size)
{
    MUST(cu.cuMemsetD8(address, byte, size));
    MUST(cu.cuCtxSynchronize());
}

struct job {
    void (*work)(pp_cu_address address);
    pp_cu_address address;
};

static void *run_job(void *argument)
{
    const struct job *job = argument;

    job->work(job->address);
    return NULL;
}

void on_a_new_thread(void (*work)(pp_cu_address address), pp_cu_address address)
{
    struct job job = {work, address};
    pthread_t thread;

    if (pthread_create(&thread, NULL, run_job, &job) != 0) {
        puts("  cannot start a thread");
        exit(EXIT_FAILURE);
    }
    pthread_join(thread, NULL);
}

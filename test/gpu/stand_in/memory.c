/* SPDX-License-Identifier: BSD-3-Clause */
/* The stand-in's calls that allocate, map, fill and free. */
#include "test/gpu/stand_in/inside.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a pp_cu_chunk points to. */
struct chunk {
    int fd;
    int gpu;
};

static pp_cu_result allocate_here(enum sort sort, pp_cu_address *address, size_t size)
{
    ENTER(NEEDS_CONTEXT);
    const struct allocation *allocation = size ? space_allocate(sort, size, current_gpu()) : NULL;
    if (!allocation)
        return size ? PP_CUDA_ERROR_OUT_OF_MEMORY : PP_CUDA_ERROR_INVALID_VALUE;
    *address = allocation->base;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemAlloc_v2(pp_cu_address *address, size_t size)
{
    return allocate_here(SORT_PLAIN, address, size);
}

pp_cu_result cuMemAllocAsync(pp_cu_address *address, size_t size, pp_cu_stream stream)
{
    return allocate_here(SORT_STREAM_ORDERED, address, size);
}

pp_cu_result cuMemAllocManaged(pp_cu_address *address, size_t size, unsigned flags)
{
    return allocate_here(SORT_MANAGED, address, size);
}

pp_cu_result cuMemAllocHost_v2(void **address, size_t size)
{
    pp_cu_address base = 0;
    pp_cu_result result = allocate_here(SORT_HOST, &base, size);

    *address = (void *)base;
    return result;
}

pp_cu_result cuMemFree_v2(pp_cu_address address)
{
    ENTER(NEEDS_CONTEXT);
    struct allocation *allocation = space_allocation_at(address);
    if (!allocation || allocation->base != address)
        return PP_CUDA_ERROR_INVALID_VALUE;
    space_free(allocation);
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemFreeAsync(pp_cu_address address, pp_cu_stream stream)
{
    return cuMemFree_v2(address);
}

pp_cu_result cuMemUnmap(pp_cu_address address, size_t size)
{
    return cuMemFree_v2(address);
}

pp_cu_result cuDeviceGetDefaultMemPool(pp_cu_pool *pool, int device)
{
    ENTER(NEEDS_INIT);
    *pool = (pp_cu_pool)context_of(device);
    return PP_CUDA_SUCCESS;
}

/* A pool keeps nothing. */
pp_cu_result cuMemPoolTrimTo(pp_cu_pool pool, size_t keep)
{
    ENTER(NEEDS_INIT);
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemGetInfo_v2(size_t *available, size_t *total)
{
    ENTER(NEEDS_CONTEXT);
    *available = STAND_IN_MEMORY - space_used(current_gpu());
    *total = STAND_IN_MEMORY;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemsetD8_v2(pp_cu_address address, unsigned char byte, size_t count)
{
    ENTER(NEEDS_CONTEXT);
    char *backing = space_backing(address, count);
    if (!backing)
        return PP_CUDA_ERROR_INVALID_VALUE;
    memset(backing, byte, count);
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemGetAllocationGranularity(size_t *size,
                                           const struct CUmemAllocationProp_st *properties,
                                           unsigned option)
{
    ENTER(NEEDS_INIT);
    *size = STAND_IN_GRANULE;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemAddressReserve(pp_cu_address *address, size_t size, size_t alignment,
                                 pp_cu_address hint, unsigned long long flags)
{
    ENTER(NEEDS_INIT);
    if (!size || size % STAND_IN_GRANULE)
        return PP_CUDA_ERROR_INVALID_VALUE;
    const struct block *block = space_reserve(size);
    if (!block)
        return PP_CUDA_ERROR_OUT_OF_MEMORY;
    *address = block->base;
    return PP_CUDA_SUCCESS;
}

static pp_cu_result make_chunk(pp_cu_chunk *chunk, int fd, int gpu)
{
    struct chunk *made = malloc(sizeof *made);

    if (!made || fd < 0)
        abort();
    *made = (struct chunk){fd, gpu};
    *chunk = (pp_cu_chunk)made;
    stand_in.chunk_references++;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemCreate(pp_cu_chunk *chunk, size_t size,
                         const struct CUmemAllocationProp_st *properties, unsigned long long flags)
{
    ENTER(NEEDS_INIT);
    return make_chunk(chunk, space_new_pages(size),
                      ((const struct chunk_properties *)properties)->location);
}

pp_cu_result cuMemRetainAllocationHandle(pp_cu_chunk *chunk, void *address)
{
    ENTER(NEEDS_INIT);
    const struct allocation *allocation = space_allocation_at((pp_cu_address)address);
    if (!allocation || allocation->sort != SORT_MAPPED)
        return PP_CUDA_ERROR_INVALID_VALUE;
    return make_chunk(chunk, fcntl(allocation->block->fd, F_DUPFD_CLOEXEC, 0),
                      allocation->block->gpu);
}

pp_cu_result cuMemRelease(pp_cu_chunk chunk)
{
    ENTER(NEEDS_INIT);
    close(((struct chunk *)chunk)->fd);
    free((struct chunk *)chunk);
    stand_in.chunk_references--;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemMap(pp_cu_address address, size_t size, size_t offset, pp_cu_chunk chunk,
                      unsigned long long flags)
{
    const struct chunk *mapped = (const struct chunk *)chunk;

    ENTER(NEEDS_INIT);
    if (offset || address % STAND_IN_GRANULE || space_block_at(address))
        return PP_CUDA_ERROR_INVALID_VALUE;
    space_map(address, size, fcntl(mapped->fd, F_DUPFD_CLOEXEC, 0), mapped->gpu);
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemSetAccess(pp_cu_address address, size_t size,
                            const struct CUmemAccessDesc_st *access, size_t count)
{
    ENTER(NEEDS_INIT);
    return space_backing(address, size) ? PP_CUDA_SUCCESS : PP_CUDA_ERROR_INVALID_VALUE;
}

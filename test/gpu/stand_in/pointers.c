/* SPDX-License-Identifier: BSD-3-Clause */
/* The stand-in's answers about an address, and its exports. */
#include "test/gpu/stand_in/inside.h"

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool has_a_context(const struct allocation *allocation)
{
    return allocation->sort == SORT_MAPPED ? stand_in.chunks_have_a_context
                                           : allocation->sort != SORT_STREAM_ORDERED;
}

static bool put_int(void *value, unsigned answer)
{
    return memcpy(value, &answer, sizeof answer);
}

static bool put_wide(void *value, unsigned long long answer)
{
    return memcpy(value, &answer, sizeof answer);
}

static bool put_pointer(void *value, const void *answer)
{
    return memcpy(value, &answer, sizeof answer);
}

/* An address that is not allocated has zeros. */
static bool answer(const struct allocation *at, unsigned attribute, void *value)
{
    const void *context = at ? context_of(at->block->gpu) : NULL;

    switch (attribute) {
    case PP_CU_POINTER_ATTRIBUTE_CONTEXT:
        return put_pointer(value, at && has_a_context(at) ? context : NULL);
    case PP_CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return put_pointer(value, at && at->sort == SORT_STREAM_ORDERED ? context : NULL);
    case PP_CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        if (at && at->sort == SORT_HOST)
            return put_int(value, PP_CU_MEMORYTYPE_HOST);
        return put_int(value, at ? PP_CU_MEMORYTYPE_DEVICE : 0);
    case PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return put_int(value, at && at->syncs_memops);
    case PP_CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return put_int(value, at && at->sort == SORT_MANAGED);
    case PP_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return put_int(value, at ? (unsigned)at->block->gpu : 0);
    case PP_CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return put_wide(value, at ? at->id : 0);
    case PP_CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return put_wide(value, at ? at->block->id : 0);
    case PP_CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return put_wide(value, at ? at->block->base : 0);
    case PP_CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return put_wide(value, at ? at->block->size : 0);
    default:
        return false;
    }
}

pp_cu_result cuPointerGetAttributes(unsigned count, unsigned *attributes, void **values,
                                    pp_cu_address address)
{
    ENTER(NEEDS_INIT);
    for (unsigned i = 0; i < count; i++) {
        if (!answer(space_allocation_at(address), attributes[i], values[i]))
            return PP_CUDA_ERROR_INVALID_VALUE;
    }
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuPointerGetAttribute(void *value, unsigned attribute, pp_cu_address address)
{
    ENTER(NEEDS_INIT);
    const struct allocation *allocation = space_allocation_at(address);
    return allocation && answer(allocation, attribute, value) ? PP_CUDA_SUCCESS
                                                              : PP_CUDA_ERROR_INVALID_VALUE;
}

pp_cu_result cuPointerSetAttribute(const void *value, unsigned attribute, pp_cu_address address)
{
    ENTER(NEEDS_CONTEXT);
    struct allocation *allocation = space_allocation_at(address);
    if (!allocation || attribute != PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return PP_CUDA_ERROR_INVALID_VALUE;
    stand_in.sync_memops_calls++;
    if (allocation->sort == SORT_MAPPED)
        return PP_CUDA_ERROR_NOT_SUPPORTED;
    allocation->syncs_memops = *(const unsigned *)value;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuMemGetAddressRange_v2(pp_cu_address *base, size_t *size, pp_cu_address address)
{
    ENTER(NEEDS_CONTEXT);
    const struct allocation *allocation = space_allocation_at(address);
    if (!allocation)
        return PP_CUDA_ERROR_NOT_FOUND;
    *base = allocation->base;
    *size = allocation->size;
    return PP_CUDA_SUCCESS;
}

/* Without udmabuf it is no real dma-buf, but the memfd opened again, with the range's start as its
   file position. */
static int export_pages(int memfd, size_t offset, size_t size)
{
    struct udmabuf_create request = {(unsigned)memfd, UDMABUF_FLAGS_CLOEXEC, offset, size};
    int maker = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
    char path[32];
    int fd;

    if (maker >= 0) {
        fd = ioctl(maker, UDMABUF_CREATE, &request);
        close(maker);
        return fd;
    }
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", memfd);
    fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        lseek(fd, (off_t)offset, SEEK_SET);
    return fd;
}

/* Unlike a driver, it cannot export across chunks. */
pp_cu_result cuMemGetHandleForAddressRange(void *handle, pp_cu_address address, size_t size,
                                           unsigned type, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    const struct block *block = space_block_at(address);
    stand_in.export_flags = flags;
    if (!block || type != PP_CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || block->gpu != current_gpu() ||
        (address | size) % (size_t)getpagesize())
        return PP_CUDA_ERROR_INVALID_VALUE;
    if (stand_in.cannot_export || address + size > block->base + block->size)
        return PP_CUDA_ERROR_NOT_SUPPORTED;
    int fd = export_pages(block->fd, address - block->base, size);
    if (fd < 0)
        return PP_CUDA_ERROR_OUT_OF_MEMORY;
    *(int *)handle = fd;
    return PP_CUDA_SUCCESS;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* What the driver does where cuda.h is silent. The stand-in guesses at these, and should be
   corrected from the answers. "error 0" is success. */
#include "mca/kind/cuda/bar1.h"
#include "mca/kind/cuda/driver.h"
#include "test/gpu/steps.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGE (32 * MIB)
#define SMALL 512

static int device_attribute(unsigned attribute, int device)
{
    int value = -1;

    cu.cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

static void ask_device(void)
{
    char bus_id[32] = "";
    size_t memory;
    int device;

    MUST(cu.cuDeviceGet(&device, 0));
    MUST(cu.cuDeviceTotalMem(&memory, device));
    cu.cuDeviceGetPCIBusId(bus_id, sizeof bus_id - 1, device);
    printf("  memory %zu MiB; bus id %s; BAR1 %zu MiB (0: not known; compare nvidia-smi -q)\n",
           memory / MIB, bus_id, (size_t)(pp_cuda_bar1_size(&pp_live_root, bus_id) / MIB));
    printf("  supports RDMA %d, RDMA on mapped chunks %d, dma-buf %d\n",
           device_attribute(PP_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, device),
           device_attribute(PP_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device),
           device_attribute(PP_CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, device));
}

static const struct pp_libcuda *our_driver(void)
{
    const struct pp_libcuda *cuda = pp_cuda_find();

    if (!cuda) {
        puts("  the component does not find the driver");
        exit(EXIT_FAILURE);
    }
    return cuda;
}

static void query_id(pp_cu_address address)
{
    pp_cuda_buffer_id(our_driver(), address);
}

static void query_id_singly(pp_cu_address address)
{
    unsigned long long id;

    cu.cuPointerGetAttribute(&id, PP_CU_POINTER_ATTRIBUTE_BUFFER_ID, address);
}

static void query_all(pp_cu_address address)
{
    struct pp_cuda_pointer pointer;

    pp_cuda_describe(our_driver(), address, &pointer);
}

static void query_extent(pp_cu_address address)
{
    pp_cu_address base;
    size_t size;

    cu.cuMemGetAddressRange(&base, &size, address);
}

static void ask_cost(void)
{
    pp_cu_address plain = allocate(SORT_PLAIN, LARGE);

    printf("  buffer id, as on a hit:    %.0f ns\n", mean_ns(query_id, plain));
    printf("  the same, singular call:   %.0f ns\n", mean_ns(query_id_singly, plain));
    printf("  attributes, as on a miss:  %.0f ns\n", mean_ns(query_all, plain));
    printf("  the same, of host memory:  %.0f ns\n", mean_ns(query_all, (pp_cu_address)&plain));
    printf("  extent:                    %.0f ns\n", mean_ns(query_extent, plain));
}

static void show_mapping(pp_cu_address address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];

    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        pp_cu_address start = strtoull(line, &rest, 16);
        if (address >= start && address < strtoull(rest + 1, NULL, 16))
            printf("    mapping: %s", line);
    }
    if (maps)
        (void)fclose(maps);
}

static void show_attributes(pp_cu_address address)
{
    struct pp_cuda_pointer is;
    pp_cu_address base = 0;
    size_t size = 0;
    unsigned on = 1;

    if (pp_cuda_describe(our_driver(), address, &is))
        printf("    type %u, managed %u, GPU %d, context %p, pool %p, id %llu, SYNC_MEMOPS %u\n",
               is.type, is.is_managed, is.gpu, (void *)is.context, (void *)is.pool, is.id,
               is.syncs_memops);
    else
        puts("    the attributes are refused");
    pp_cu_result result = cu.cuMemGetAddressRange(&base, &size, address);
    printf("    extent: error %u, %zu bytes at %#llx\n", result, size, base);
    printf("    setting SYNC_MEMOPS: error %u\n",
           cu.cuPointerSetAttribute(&on, PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
}

static void show_sort(const char *name, enum sort sort, size_t size)
{
    pp_cu_address address = allocate(sort, size);
    pp_cu_chunk chunk;

    printf("  %s, %zu bytes at %#llx\n", name, size, address);
    show_attributes(address);
    show_mapping(address);
    if (sort == SORT_PLAIN || sort == SORT_MAPPED)
        printf("    cuMemRetainAllocationHandle: error %u\n",
               cu.cuMemRetainAllocationHandle(&chunk, (void *)address));
}

static void ask_sorts(void)
{
    show_sort("plain", SORT_PLAIN, LARGE);
    show_sort("plain and small", SORT_PLAIN, SMALL);
    show_sort("its neighbour", SORT_PLAIN, 100);
    show_sort("pinned host memory", SORT_HOST, LARGE);
    show_sort("managed", SORT_MANAGED, LARGE);
    show_sort("stream-ordered", SORT_STREAM_ORDERED, LARGE);
    show_sort("mapped", SORT_MAPPED, chunk_size());
}

/* One at a time, since an older driver refuses the newer attributes. */
static void show_wide(const char *name, unsigned attribute, pp_cu_address address)
{
    unsigned long long answer = 0;
    void *value = &answer;
    pp_cu_result result = cu.cuPointerGetAttributes(1, &attribute, &value, address);

    if (result == PP_CUDA_SUCCESS)
        printf(", %s %#llx", name, answer);
    else
        printf(", %s: error %u", name, result);
}

static void show_ids(const char *when, pp_cu_address address)
{
    printf("  %-16s %#llx", when, address);
    show_wide("buffer id", PP_CU_POINTER_ATTRIBUTE_BUFFER_ID, address);
    show_wide("block id", PP_CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, address);
    show_wide("mapping", PP_CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, address);
    show_wide("size", PP_CU_POINTER_ATTRIBUTE_MAPPING_SIZE, address);
    putchar('\n');
}

static void show_ids_across_a_free(size_t size)
{
    pp_cu_address address = allocate(SORT_PLAIN, size);

    show_ids(size == SMALL ? "small:" : "large:", address);
    MUST(cu.cuMemFree(address));
    show_ids("freed:", address);
    show_ids("allocated again:", allocate(SORT_PLAIN, size));
}

static void ask_free(void)
{
    show_ids_across_a_free(LARGE);
    allocate(SORT_PLAIN, SMALL); /* keeps the page that small ones share */
    show_ids_across_a_free(SMALL);
}

static void show_chunks(const char *when, pp_cu_address base, size_t size)
{
    for (size_t i = 0; i < 3; i++)
        show_ids(i ? "" : when, base + i * size);
}

static void ask_remap(void)
{
    size_t size = chunk_size();
    pp_cu_address base = reserve(3 * size);
    pp_cu_address middle = base + size;
    pp_cu_chunk kept;

    for (size_t i = 0; i < 3; i++)
        map_new_chunk(base + i * size, size);
    show_chunks("three chunks:", base, size);
    MUST(cu.cuMemUnmap(middle, size));
    show_chunks("middle unmapped:", base, size);
    map_new_chunk(middle, size);
    show_chunks("a new middle:", base, size);
    MUST(cu.cuMemRetainAllocationHandle(&kept, (void *)middle));
    MUST(cu.cuMemUnmap(middle, size));
    MUST(cu.cuMemMap(middle, size, 0, kept, 0));
    show_ids("the same again:", middle);
}

/* The queries of freed memory come last, since they are undefined. */
static void ask_trim(void)
{
    pp_cu_address address = allocate(SORT_STREAM_ORDERED, LARGE);
    pp_cu_pool pool;

    MUST(cu.cuDeviceGetDefaultMemPool(&pool, 0));
    show_ids("allocated:", address);
    MUST(cu.cuMemFreeAsync(address, NULL));
    address = allocate(SORT_STREAM_ORDERED, LARGE);
    show_ids("freed, reused:", address);
    MUST(cu.cuMemFreeAsync(address, NULL));
    MUST(cu.cuCtxSynchronize());
    MUST(cu.cuMemPoolTrimTo(pool, 0));
    address = allocate(SORT_STREAM_ORDERED, LARGE);
    show_ids("trimmed, reused:", address);
    MUST(cu.cuMemFreeAsync(address, NULL));
    show_ids("freed:", address);
    MUST(cu.cuCtxSynchronize());
    MUST(cu.cuMemPoolTrimTo(pool, 0));
    show_ids("trimmed:", address);
}

/* Gives the descriptor, or -1. */
static int show_export(const char *what, pp_cu_address address, size_t size, unsigned flags)
{
    int fd = -1;
    pp_cu_result result = cu.cuMemGetHandleForAddressRange(
        &fd, address, size, PP_CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, flags);

    printf("  export of %s: error %u\n", what, result);
    return result == PP_CUDA_SUCCESS ? fd : -1;
}

static void query_without_a_context(pp_cu_address address)
{
    pp_cu_context context = NULL;

    show_attributes(address);
    show_export("it", address, chunk_size(), 0);
    cu.cuCtxGetCurrent(&context);
    printf("    the thread's context afterwards: %p\n", (void *)context);
}

static void ask_thread(void)
{
    puts("  plain");
    on_a_new_thread(query_without_a_context, allocate(SORT_PLAIN, LARGE));
    puts("  mapped");
    on_a_new_thread(query_without_a_context, allocate(SORT_MAPPED, chunk_size()));
}

static void ask_export(void)
{
    size_t page = (size_t)getpagesize();
    pp_cu_address plain = allocate(SORT_PLAIN, LARGE);
    size_t size = chunk_size();

    double start = now_ns();
    show_export("a whole allocation", plain, LARGE, 0);
    printf("    it took %.0f us\n", (now_ns() - start) / 1e3);
    show_export("the same again", plain, LARGE, 0);
    show_export("one page within it", plain + 3 * page, page, 0);
    show_export("it with the PCIe flag", plain, LARGE,
                PP_CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
    pp_cu_address first = allocate(SORT_PLAIN, SMALL);
    pp_cu_address second = allocate(SORT_PLAIN, SMALL);
    show_export("the page of two small ones", second / page * page, page, 0);
    MUST(cu.cuMemFree(first));
    show_export("that page, with the first freed", second / page * page, page, 0);
    show_export("stream-ordered memory", allocate(SORT_STREAM_ORDERED, LARGE), LARGE, 0);
    pp_cu_address chunks = reserve(2 * size);
    map_new_chunk(chunks, size);
    map_new_chunk(chunks + size, size);
    show_export("a mapped chunk", chunks, size, 0);
    show_export("two mapped chunks", chunks, 2 * size, 0);
}

static int must_export(pp_cu_address address)
{
    int fd = show_export("an allocation", address, LARGE, 0);

    if (fd < 0)
        exit(EXIT_FAILURE);
    return fd;
}

static void ask_held(void)
{
    printf("  free at the start:        %zu MiB\n", free_mib());
    pp_cu_address address = allocate(SORT_PLAIN, LARGE);
    int fd = must_export(address);
    printf("  with %zu MiB allocated:    %zu MiB\n", LARGE / MIB, free_mib());
    MUST(cu.cuMemFree(address));
    printf("  freed, with export open:  %zu MiB\n", free_mib());
    close(fd);
    printf("  export closed:            %zu MiB\n", free_mib());
}

static void ask_stale(void)
{
    pp_cu_address old = allocate(SORT_PLAIN, LARGE);
    const volatile unsigned char *view =
        mmap(NULL, LARGE, PROT_READ, MAP_SHARED, must_export(old), 0);

    if (view == MAP_FAILED) {
        printf("  mmap of it, which needs CUDA 13.3: %s\n", strerror(errno));
        exit(EXIT_FAILURE);
    }
    fill(old, 0xaa, LARGE);
    printf("  filled with 0xaa, the export reads %#x\n", view[0]);
    MUST(cu.cuMemFree(old));
    pp_cu_address address = allocate(SORT_PLAIN, LARGE);
    fill(address, 0xbb, LARGE);
    printf("  freed, allocated at %s address and filled with 0xbb, ",
           address == old ? "the same" : "another");
    printf("the old export reads %#x\n", view[0]);
}

const struct step questions[] = {
    {"device", "what does the GPU support?", ask_device},
    {"cost", "what does a query cost?", ask_cost},
    {"sorts", "how does each sort of memory look?", ask_sorts},
    {"free", "what becomes of the ids across a free?", ask_free},
    {"remap", "and when a middle chunk is replaced?", ask_remap},
    {"trim", "and when a stream-ordered pool is trimmed?", ask_trim},
    {"no-context", "what can a thread without a context ask?", ask_thread},
    {"export", "what can be exported as a dma-buf?", ask_export},
    {"held", "does an open export keep freed memory?", ask_held},
    {"stale", "does an old export show stale bytes?", ask_stale},
    {0},
};

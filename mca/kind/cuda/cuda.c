/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CUDA device memory.
 *
 * No monitor sees cudaFree(), and the next allocation often gets the same address. But each
 * allocation has a buffer id, which the driver never uses again in a process. So a registration
 * that lies within one allocation is good for as long as its address still has that id.
 *
 * The argument needs an allocation that keeps its pages, and an id that can be asked for after the
 * free. That holds for cudaMalloc() and cuMemAlloc(), here called plain, and not for the others:
 *
 * - Stream-ordered memory: a query after cudaFreeAsync() is undefined. Not cached.
 * - Chunks from cuMemMap(): one can be replaced, and its effect on the ids is not documented. Not
 *   cached.
 * - Managed memory moves between the host and the GPUs, and cannot be pinned. Refused.
 */
#include "mca/base/warn_once.h"
#include "mca/kind/cuda/bar1.h"
#include "mca/kind/cuda/driver.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <pinpool/component_kind.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The unit in which a GPU's memory takes up BAR1. */
#define GRANULE ((uint64_t)64 << 10)
/* That of a T4, for a GPU whose own cannot be read. */
#define SMALL_BAR1 ((uint64_t)256 << 20)
/* The default budget is this part of BAR1, or of the GPU's memory if that is less. The rest is for
   other processes and libraries. */
#define BUDGET_PART 4
/* By default, an allocation is registered whole up to these parts of the two. */
#define WHOLE_PART_OF_MEMORY 10
#define WHOLE_PART_OF_BUDGET 2
#define REMEMBERED_GPUS 64

enum token_word { WORD_ID, WORD_CONTEXT, WORD_GPU };

struct settings {
    uint64_t size_limit;
    uint64_t count_limit;
    uint64_t whole_limit;
};

struct gpu_sizes {
    uint64_t memory;
    uint64_t bar1;
};

static struct gpu_sizes read_sizes(const struct pp_libcuda *cuda, int gpu)
{
    char bus_id[32] = "";
    size_t memory = 0;
    int device;

    if (cuda->cuDeviceGet(&device, gpu) == PP_CUDA_SUCCESS) {
        cuda->cuDeviceTotalMem(&memory, device);
        cuda->cuDeviceGetPCIBusId(bus_id, sizeof bus_id - 1, device);
    }
    uint64_t bar1 = pp_cuda_bar1_size(&pp_live_root, bus_id);
    return (struct gpu_sizes){memory ? memory : SMALL_BAR1, bar1 ? bar1 : SMALL_BAR1};
}

/* Threads that race here store the same values. */
static struct gpu_sizes sizes_of(const struct pp_libcuda *cuda, int gpu)
{
    static _Atomic uint64_t memory[REMEMBERED_GPUS], bar1[REMEMBERED_GPUS];

    if (gpu < 0 || gpu >= REMEMBERED_GPUS)
        return read_sizes(cuda, gpu);
    if (!memory[gpu] || !bar1[gpu]) {
        struct gpu_sizes sizes = read_sizes(cuda, gpu);
        memory[gpu] = sizes.memory;
        bar1[gpu] = sizes.bar1;
    }
    return (struct gpu_sizes){memory[gpu], bar1[gpu]};
}

static uint64_t budget_for(const struct settings *settings, struct gpu_sizes sizes)
{
    if (settings->size_limit != PINPOOL_PARAM_AUTO)
        return settings->size_limit;
    return PP_MIN(sizes.bar1, sizes.memory) / BUDGET_PART;
}

static uint64_t whole_limit_for(const struct settings *settings, struct gpu_sizes sizes)
{
    uint64_t budget = budget_for(settings, sizes);

    if (settings->whole_limit != PINPOOL_PARAM_AUTO)
        return PP_MIN(settings->whole_limit, budget);
    return PP_MIN(sizes.memory / WHOLE_PART_OF_MEMORY, budget / WHOLE_PART_OF_BUDGET);
}

/* Without this, cudaMemcpy() may return before its bytes have arrived, and the card can overtake
   them. Mapped chunks refuse the attribute. A flag of the context does the same for them, but slows
   all of the program's copies, so it is left to the program. */
static void make_copies_synchronous(const struct pp_libcuda *cuda, uint64_t address)
{
    unsigned on = 1;
    unsigned flags = 0;
    pp_cu_result result =
        cuda->cuPointerSetAttribute(&on, PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);

    if (result == PP_CUDA_SUCCESS)
        return;
    cuda->cuCtxGetFlags(&flags);
    if (!(flags & PP_CU_CTX_SYNC_MEMOPS) && pp_first_warning_about("CUDA's SYNC_MEMOPS"))
        pp_log(PINPOOL_LOG_WARNING,
               "CUDA refused SYNC_MEMOPS for the GPU memory at %p (error %u), so a transfer can "
               "overtake a cudaMemcpy: synchronise the stream first, or give the context the flag "
               "CU_CTX_SYNC_MEMOPS",
               (void *)address, result);
}

/* That mapped chunks have no context is not documented, so the driver is also asked outright. */
static bool is_plain(const struct pp_libcuda *cuda, uint64_t address,
                     const struct pp_cuda_pointer *pointer)
{
    pp_cu_chunk chunk;

    if (!pointer->id || !pointer->context || pointer->pool)
        return false;
    if (cuda->cuMemRetainAllocationHandle(&chunk, (void *)address) != PP_CUDA_SUCCESS)
        return true;
    cuda->cuMemRelease(chunk);
    return false;
}

/* Widens the request to its whole allocation, or to the granules that it takes up anyway. Small
   allocations share a granule, so it stops at the allocation's ends. False if the request itself
   goes beyond them: one id cannot vouch for that. */
static bool widen(const struct pp_libcuda *cuda, uint64_t whole_limit,
                  struct pinpool_memory *memory)
{
    uint64_t asked_end = memory->start + memory->length;
    pp_cu_address start;
    size_t size;

    if (cuda->cuMemGetAddressRange(&start, &size, memory->start) != PP_CUDA_SUCCESS ||
        asked_end > start + size)
        return false;
    uint64_t end = start + size;
    if (size > whole_limit) {
        start = PP_MAX(start, memory->start & ~(GRANULE - 1));
        end = PP_MIN(end, (asked_end + GRANULE - 1) & ~(GRANULE - 1));
    }
    memory->start = start;
    memory->length = end - start;
    return true;
}

static void claim(const struct settings *settings, const struct pp_libcuda *cuda,
                  const struct pp_cuda_pointer *pointer, struct pinpool_memory *memory)
{
    struct gpu_sizes sizes = sizes_of(cuda, pointer->gpu);

    memory->traits = PINPOOL_MEMORY_FOREIGN;
    memory->token.words[WORD_ID] = pointer->id;
    memory->token.words[WORD_CONTEXT] = (uintptr_t)pointer->context;
    memory->token.words[WORD_GPU] = (unsigned)pointer->gpu;
    memory->budget = (unsigned)pointer->gpu;
    memory->budget_bytes = budget_for(settings, sizes);
    memory->budget_registrations = settings->count_limit;
    memory->granule = GRANULE;

    struct pp_cuda_scope scope = pp_cuda_enter(cuda, pointer->context, pointer->gpu);
    if (!pointer->syncs_memops)
        make_copies_synchronous(cuda, memory->start);
    bool has_room = memory->budget_bytes && memory->budget_registrations;
    if (!has_room || !is_plain(cuda, memory->start, pointer) ||
        !widen(cuda, whole_limit_for(settings, sizes), memory))
        memory->traits |= PINPOOL_MEMORY_UNCACHED;
    pp_cuda_leave(cuda, scope);
}

static int classify(void *context, struct pinpool_memory *memory)
{
    const struct pp_libcuda *cuda = memory->descriptor < 0 ? pp_cuda_find() : NULL;
    struct pp_cuda_pointer pointer;

    if (!cuda || !pp_cuda_describe(cuda, memory->start, &pointer))
        return 0;
    if (pointer.is_managed)
        return pp_fail(-EOPNOTSUPP,
                       "%p is CUDA managed memory, which migrates and cannot be pinned: copy the "
                       "data to memory from cudaMalloc or malloc",
                       (void *)memory->start);
    if (pointer.type != PP_CU_MEMORYTYPE_DEVICE)
        return 0;
    claim(context, cuda, &pointer, memory);
    return 1;
}

static int is_valid(__attribute__((unused)) void *context, const struct pinpool_token *token,
                    uint64_t start, __attribute__((unused)) uint64_t length)
{
    const struct pp_libcuda *cuda = pp_cuda_found();

    return cuda && pp_cuda_buffer_id(cuda, start) == token->words[WORD_ID];
}

static int export_dmabuf(__attribute__((unused)) void *context, const struct pinpool_token *token,
                         uint64_t start, uint64_t length, int *descriptor, uint64_t *offset)
{
    const struct pp_libcuda *cuda = pp_cuda_found();
    int exported = -1;

    if (!cuda)
        return -ENODEV;
    struct pp_cuda_scope scope =
        pp_cuda_enter(cuda, (pp_cu_context)token->words[WORD_CONTEXT], (int)token->words[WORD_GPU]);
    pp_cu_result result = cuda->cuMemGetHandleForAddressRange(
        &exported, start, length, PP_CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
    pp_cuda_leave(cuda, scope);
    if (result != PP_CUDA_SUCCESS)
        return -EOPNOTSUPP;
    *descriptor = exported;
    *offset = 0;
    return 0;
}

static int open_component(const struct pinpool_host *host, struct pinpool_kind *kind)
{
    struct settings *settings = malloc(sizeof *settings);

    if (!settings)
        return pp_fail(-ENOMEM, "out of memory while opening the cuda kind");
    *settings = (struct settings){
        .size_limit = host->number(host, "kind_cuda_size_limit"),
        .count_limit = host->number(host, "kind_cuda_count_limit"),
        .whole_limit = host->number(host, "kind_cuda_whole_limit"),
    };
    kind->context = settings;
    kind->classify = classify;
    kind->is_valid = is_valid;
    kind->export_dmabuf = export_dmabuf;
    kind->close = free;
    uint64_t interval = host->number(host, "kind_cuda_sweep_ms");
    kind->sweep_interval = interval == PINPOOL_UNLIMITED ? 0 : interval;
    return 0;
}

static const struct pinpool_param params[] = {
    {"kind_cuda_size_limit", PINPOOL_PARAM_SIZE, "auto",
     "The bytes of each GPU that a process may keep registered; auto is a quarter of BAR1 or of "
     "the GPU's memory, whichever is less",
     NULL},
    {"kind_cuda_count_limit", PINPOOL_PARAM_COUNT, "4096",
     "The registrations of each GPU that a process may keep", NULL},
    {"kind_cuda_whole_limit", PINPOOL_PARAM_SIZE, "auto",
     "The largest allocation that is registered whole; auto is a tenth of the GPU's memory or half "
     "of the size limit, whichever is less",
     NULL},
    {"kind_cuda_sweep_ms", PINPOOL_PARAM_COUNT, "1000",
     "How often to look for registrations of freed GPU memory; 0 for never", NULL},
    {0},
};

const struct pinpool_kind_component pinpool_kind_cuda_component = {
    .base = {PINPOOL_COMPONENT_ABI, -1, "kind", "cuda",
             "CUDA device memory, checked by buffer id; has run on a stand-in only", params},
    .open = open_component,
};

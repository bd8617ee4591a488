/* SPDX-License-Identifier: BSD-3-Clause */
/* The stand-in's start, its GPUs and their primary contexts. */
#include "test/gpu/stand_in/inside.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STACK_DEPTH 8

struct CUctx_st {
    int gpu;
};

static struct CUctx_st contexts[STAND_IN_GPUS] = {{0}, {1}};
static _Thread_local pp_cu_context stack[STACK_DEPTH];
static _Thread_local int depth;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pid_t initialised_by;

static char *backing(pp_cu_address address, size_t length)
{
    pthread_mutex_lock(&mutex);
    char *found = space_backing(address, length);
    pthread_mutex_unlock(&mutex);
    return found;
}

struct stand_in stand_in = {.backing = backing};

pp_cu_result enter(enum needs needs)
{
    stand_in.calls++;
    pthread_mutex_lock(&mutex);
    if (stand_in.error)
        return stand_in.error;
    if (initialised_by ? initialised_by != getpid() : needs != NEEDS_NOTHING)
        return PP_CUDA_ERROR_NOT_INITIALIZED;
    return needs == NEEDS_CONTEXT && !depth ? PP_CUDA_ERROR_INVALID_CONTEXT : PP_CUDA_SUCCESS;
}

void leave(const pp_cu_result *refusal)
{
    pthread_mutex_unlock(&mutex);
}

int current_gpu(void)
{
    return stack[depth - 1]->gpu;
}

pp_cu_context context_of(int gpu)
{
    return &contexts[gpu];
}

pp_cu_result cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    stand_in.inits++;
    ENTER(NEEDS_NOTHING);
    if (visible && !*visible)
        return PP_CUDA_ERROR_NO_DEVICE;
    if (!initialised_by && !space_open())
        return PP_CUDA_ERROR_OUT_OF_MEMORY;
    initialised_by = getpid();
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDriverGetVersion(int *version)
{
    ENTER(NEEDS_NOTHING);
    *version = 13000;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDeviceGet(int *device, int ordinal)
{
    ENTER(NEEDS_INIT);
    *device = ordinal;
    return ordinal >= 0 && ordinal < STAND_IN_GPUS ? PP_CUDA_SUCCESS : PP_CUDA_ERROR_INVALID_DEVICE;
}

pp_cu_result cuDeviceGetName(char *name, int size, int device)
{
    ENTER(NEEDS_INIT);
    (void)snprintf(name, (size_t)size, "a stand-in, not a GPU");
    return PP_CUDA_SUCCESS;
}

/* No machine has this domain, so the size of BAR1 is not known. */
pp_cu_result cuDeviceGetPCIBusId(char *text, int size, int device)
{
    ENTER(NEEDS_INIT);
    (void)snprintf(text, (size_t)size, "FFFE:FF:1F.%d", device);
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    ENTER(NEEDS_INIT);
    *value = attribute != PP_CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED || !stand_in.cannot_export;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    ENTER(NEEDS_INIT);
    *bytes = STAND_IN_MEMORY;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    ENTER(NEEDS_INIT);
    *flags = stand_in.context_flags;
    *active = stand_in.context_references[device] > 0;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDevicePrimaryCtxRetain(pp_cu_context *context, int device)
{
    ENTER(NEEDS_INIT);
    stand_in.contexts_created += stand_in.context_references[device]++ == 0;
    *context = &contexts[device];
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuDevicePrimaryCtxRelease_v2(int device)
{
    ENTER(NEEDS_INIT);
    if (stand_in.context_references[device]-- == 0)
        abort();
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuCtxPushCurrent_v2(pp_cu_context context)
{
    ENTER(NEEDS_INIT);
    if (!context || depth == STACK_DEPTH)
        abort();
    stack[depth++] = context;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuCtxPopCurrent_v2(pp_cu_context *context)
{
    ENTER(NEEDS_CONTEXT);
    *context = stack[--depth];
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuCtxSetCurrent(pp_cu_context context)
{
    ENTER(NEEDS_INIT);
    depth -= depth > 0;
    if (context)
        stack[depth++] = context;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuCtxGetCurrent(pp_cu_context *context)
{
    ENTER(NEEDS_INIT);
    *context = depth ? stack[depth - 1] : NULL;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuCtxGetFlags(unsigned *flags)
{
    ENTER(NEEDS_CONTEXT);
    *flags = stand_in.context_flags;
    return PP_CUDA_SUCCESS;
}

pp_cu_result cuCtxSynchronize(void)
{
    ENTER(NEEDS_CONTEXT);
    return PP_CUDA_SUCCESS;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The driver belongs to the program. Loading it, initialising it or creating a context would take
 * time and GPU memory, and leave the program's forked children unable to use CUDA. None of that is
 * needed: a program that has not done these things has no GPU memory to register.
 */
#include "mca/kind/cuda/driver.h"

#include "opal/sys/mappings/objects.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Set once, and never freed. The reference from dlopen() is kept too, so the calls stay valid if
   the program closes its own. */
static _Atomic(const struct pp_libcuda *) found;
static atomic_bool has_answered; /* so the program has initialised it */
static atomic_bool is_unusable;

/* A child may start a driver that its parent had only loaded, but not use one that was running. */
static void reset_in_child(void)
{
    if (has_answered)
        is_unusable = true;
}

static void *look_up(void *library, const char *symbol, const char **missing)
{
    void *call = dlsym(library, symbol);

    if (!call)
        *missing = symbol;
    return call;
}

#define LOOK_UP(name, suffix, parameters) cuda->name = look_up(library, #name #suffix, &missing);

static bool look_up_calls(void *library, struct pp_libcuda *cuda)
{
    const char *missing = NULL;

    PP_LIBCUDA_CALLS(LOOK_UP)
    if (missing && !atomic_exchange(&is_unusable, true))
        pp_log(PINPOOL_LOG_WARNING,
               "GPU memory is not recognised: " PP_LIBCUDA_SONAME " lacks %s, and the cuda kind "
               "needs a driver for CUDA 11.7 or later",
               missing);
    return !missing;
}

/* Takes no lock, because the loader has its own. Of several threads, the first to finish wins. */
static void adopt(void *library)
{
    const struct pp_libcuda *none = NULL;
    struct pp_libcuda *cuda = malloc(sizeof *cuda);

    pp_fork_on_child(reset_in_child);
    if (cuda && look_up_calls(library, cuda) && atomic_compare_exchange_strong(&found, &none, cuda))
        return;
    free(cuda);
    dlclose(library);
}

const struct pp_libcuda *pp_cuda_found(void)
{
    return is_unusable ? NULL : found;
}

const struct pp_libcuda *pp_cuda_find(void)
{
    /* The list of objects comes first: for a library that is not loaded, dlopen() searches the
       disk, even with RTLD_NOLOAD. */
    if (!found && !is_unusable && pp_object_is_loaded("libcuda.so")) {
        void *library = dlopen(PP_LIBCUDA_SONAME, RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            adopt(library);
    }
    return pp_cuda_found();
}

bool pp_cuda_describe(const struct pp_libcuda *cuda, uint64_t address,
                      struct pp_cuda_pointer *pointer)
{
    unsigned attributes[] = {
        PP_CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    PP_CU_POINTER_ATTRIBUTE_IS_MANAGED,
        PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,    PP_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        PP_CU_POINTER_ATTRIBUTE_BUFFER_ID,      PP_CU_POINTER_ATTRIBUTE_CONTEXT,
        PP_CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
    };
    void *values[] = {&pointer->type, &pointer->is_managed, &pointer->syncs_memops, &pointer->gpu,
                      &pointer->id,   &pointer->context,    &pointer->pool};

    *pointer = (struct pp_cuda_pointer){0};
    if (cuda->cuPointerGetAttributes(PP_COUNT_OF(attributes), attributes, values, address) !=
        PP_CUDA_SUCCESS)
        return false;
    if (!has_answered)
        has_answered = true;
    return true;
}

/* The call for one attribute would do, but is the slower in some drivers. */
uint64_t pp_cuda_buffer_id(const struct pp_libcuda *cuda, uint64_t address)
{
    unsigned attribute = PP_CU_POINTER_ATTRIBUTE_BUFFER_ID;
    unsigned long long id = 0;
    void *value = &id;

    return cuda->cuPointerGetAttributes(1, &attribute, &value, address) == PP_CUDA_SUCCESS ? id : 0;
}

/* Retaining a primary context that is not active would create it. */
static bool retain_primary(const struct pp_libcuda *cuda, int gpu, int *device,
                           pp_cu_context *context)
{
    unsigned flags;
    int active = 0;

    return cuda->cuDeviceGet(device, gpu) == PP_CUDA_SUCCESS &&
           cuda->cuDevicePrimaryCtxGetState(*device, &flags, &active) == PP_CUDA_SUCCESS &&
           active && cuda->cuDevicePrimaryCtxRetain(context, *device) == PP_CUDA_SUCCESS;
}

struct pp_cuda_scope pp_cuda_enter(const struct pp_libcuda *cuda, pp_cu_context context, int gpu)
{
    struct pp_cuda_scope scope = {0};

    if (!context)
        scope.retained = retain_primary(cuda, gpu, &scope.device, &context);
    scope.pushed = context && cuda->cuCtxPushCurrent(context) == PP_CUDA_SUCCESS;
    return scope;
}

void pp_cuda_leave(const struct pp_libcuda *cuda, struct pp_cuda_scope scope)
{
    pp_cu_context popped;

    if (scope.pushed)
        cuda->cuCtxPopCurrent(&popped);
    if (scope.retained)
        cuda->cuDevicePrimaryCtxRelease(scope.device);
}

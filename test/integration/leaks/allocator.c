/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/leaks/allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void glibc_free(void *block) __asm__("__libc_free");

static struct fault *injected;
static _Atomic long live_blocks;

void allocator_inject(struct fault *fault)
{
    injected = fault;
}

long allocator_live_blocks(void)
{
    return live_blocks;
}

static bool refuses(void)
{
    if (!injected || !fault_strikes(injected))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

void *malloc(size_t size)
{
    return refuses() ? NULL : counted(glibc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return refuses() ? NULL : counted(glibc_calloc(count, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return refuses() ? NULL : counted(glibc_memalign(alignment, size));
}

void *memalign(size_t alignment, size_t size)
{
    return aligned_alloc(alignment, size);
}

int posix_memalign(void **result, size_t alignment, size_t size)
{
    void *block = aligned_alloc(alignment, size);

    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    if (size && refuses())
        return NULL;
    live_blocks -= size == 0;
    return glibc_realloc(block, size);
}

void free(void *block)
{
    live_blocks -= block != NULL;
    glibc_free(block);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms in which glibc makes the system call. A block is known by its first whole page. */
#include "test/integration/monitor/forms.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define MAPPED_BLOCK ((size_t)1 << 20)
#define HEAP_BLOCK ((size_t)400 << 10)
#define THREAD_STACK ((size_t)1 << 20)
#define STACK_DEPTH ((size_t)512 << 10)

static char *volatile block;

static char *page_at(uintptr_t address)
{
    return (char *)((address + PAGE - 1) & ~(PAGE - 1));
}

/* Far enough in that a trim reaches it. */
static char *allocate(size_t size)
{
    mallopt(M_MMAP_THRESHOLD, (int)(HEAP_BLOCK + PAGE));
    mallopt(M_TOP_PAD, 0);
    block = malloc(size);
    return block ? page_at((uintptr_t)block + size / 2) : NULL;
}

static char *prepare_mapped_block(char *place)
{
    (void)place;
    return allocate(MAPPED_BLOCK);
}

static bool free_mapped_block(char *buffer)
{
    free(block);
    return allocate(MAPPED_BLOCK) == buffer;
}

static bool reallocate(char *buffer)
{
    block = realloc(block, 64 * MAPPED_BLOCK);
    return map_again(buffer, LENGTH);
}

static char *prepare_heap_block(char *place)
{
    (void)place;
    return allocate(HEAP_BLOCK);
}

static bool trim_heap(char *buffer)
{
    free(block);
    return allocate(HEAP_BLOCK) == buffer;
}

static bool trim_inside_heap(char *buffer)
{
    char *volatile above = malloc(HEAP_BLOCK);

    free(block);
    malloc_trim(0);
    bool is_back = allocate(HEAP_BLOCK) == buffer;
    free(above);
    return is_back;
}

static void *in_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *result = NULL;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    if (pthread_create(&thread, &attributes, run, argument) == 0)
        pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    return result;
}

static void *allocate_in_arena(void *unused)
{
    (void)unused;
    return allocate(HEAP_BLOCK);
}

static char *prepare_arena_block(char *place)
{
    return in_thread(allocate_in_arena, place);
}

static bool trim_arena(char *buffer)
{
    free(block);
    return in_thread(allocate_in_arena, NULL) == buffer;
}

static void *find_deep_stack(void *unused)
{
    (void)unused;
    return page_at((uintptr_t)__builtin_frame_address(0) - STACK_DEPTH);
}

/* glibc keeps the stack mapped for the next thread, and discards its pages as each one ends. */
static char *prepare_stack(char *place)
{
    return in_thread(find_deep_stack, place);
}

static bool reuse_stack(char *buffer)
{
    return in_thread(find_deep_stack, NULL) == buffer;
}

static void *module;

static char *load_module(char *place)
{
    (void)place;
    module = dlopen(module_path("storage"), RTLD_NOW);
    char *storage = module ? dlsym(module, "storage") : NULL;
    return storage ? page_at((uintptr_t)storage) : NULL;
}

static bool reload_module(char *buffer)
{
    return dlclose(module) == 0 && load_module(NULL) == buffer;
}

static char *prepare_bss(char *place)
{
    static char storage[(size_t)384 << 10];

    (void)place;
    return page_at((uintptr_t)storage);
}

static char *prepare_data(char *place)
{
    static char storage[(size_t)384 << 10] = {1};

    (void)place;
    return page_at((uintptr_t)storage);
}

static bool discard(char *buffer)
{
    return ROUTED(madvise, buffer, LENGTH, MADV_DONTNEED) == 0;
}

const struct form libc_forms[] = {
    {"free of a large block", prepare_mapped_block, free_mapped_block, 0},
    {"realloc", prepare_mapped_block, reallocate, 0},
    {"free that trims the heap", prepare_heap_block, trim_heap, 0},
    {"malloc_trim", prepare_heap_block, trim_inside_heap, 0},
    {"free that trims a thread's arena", prepare_arena_block, trim_arena, 0},
    {"a reused thread stack", prepare_stack, reuse_stack, 0},
    {"dlclose", load_module, reload_module, 0},
    {"MADV_DONTNEED on .bss", prepare_bss, discard, FORM_ROUTED},
    {"MADV_DONTNEED on .data", prepare_data, discard, FORM_ROUTED | FORM_OPTIONAL},
    {0},
};

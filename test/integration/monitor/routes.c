/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/monitor/forms.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

const char *const route_names[ROUTES] = {"libc", "syscall()", "inline"};
enum route route;

static void *inline_library;
static long (*inline_call)(long number, long a, long b, long c, long d, long e, long f);

const char *module_path(const char *name)
{
    static char path[4096];
    const char *folder = getenv("MONITOR_MODULES");

    (void)snprintf(path, sizeof path, "%s/%s.so",
                   folder ? folder : "test/integration/monitor/.libs", name);
    return path;
}

void open_route(void)
{
    if (route != VIA_INLINE)
        return;
    inline_library = dlopen(module_path("inline_calls"), RTLD_NOW);
    if (!inline_library || !(inline_call = dlsym(inline_library, "inline_call"))) {
        (void)fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
}

void close_route(void)
{
    if (inline_library)
        dlclose(inline_library);
    inline_library = NULL;
}

static long call_wrapper(long number, long a, long b, long c, long d, long e, long f)
{
    void *address = (void *)a;

    switch (number) {
    case SYS_mmap:
        return (long)mmap(address, b, (int)c, (int)d, (int)e, f);
    case SYS_munmap:
        return munmap(address, b);
    case SYS_mremap:
        return (long)mremap(address, b, c, (int)d, (void *)e);
    case SYS_madvise:
        return madvise(address, b, (int)c);
    case SYS_mprotect:
        return mprotect(address, b, (int)c);
    case SYS_brk:
        return brk(address) == 0 ? a : -1;
    case SYS_shmat:
        return (long)shmat((int)a, (void *)b, (int)c);
    case SYS_shmdt:
        return shmdt(address);
    case SYS_remap_file_pages:
        return remap_file_pages(address, b, (int)c, d, (int)e);
#if __GLIBC_PREREQ(2, 36)
    case SYS_process_madvise:
        return process_madvise((int)a, (void *)b, c, (int)d, (unsigned)e);
#endif
    default:
        return syscall(number, a, b, c, d, e, f);
    }
}

long routed_call(long number, long a, long b, long c, long d, long e, long f)
{
    if (route == VIA_LIBC)
        return call_wrapper(number, a, b, c, d, e, f);
    if (route == VIA_SYSCALL)
        return syscall(number, a, b, c, d, e, f);
    return inline_call(number, a, b, c, d, e, f);
}

bool map_again(char *start, size_t length)
{
    return ROUTED(mmap, start, length, READ_WRITE, ANONYMOUS, -1) == (long)start;
}

char *fresh_place(void)
{
    static uintptr_t next = (uintptr_t)64 << 30;

    next += (uintptr_t)8 << 20;
    return (char *)next;
}

char *prepare_private(char *place)
{
    return mmap(place, 3 * LENGTH, READ_WRITE, ANONYMOUS, -1, 0) == place ? place + LENGTH : NULL;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where a site sets LD_PRELOAD for everybody, it also reaches programs that bring an older glibc.
 * The loader would not start those if the preload needed a symbol version that their glibc lacks.
 *
 * So the preload has its own, hidden, definition of each call that got a new version after glibc
 * 2.17. libpinpool does not load in such a program, whose verbs calls then pass through.
 */
#include "contrib/tools/run/preload/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Until 2.34, these were in libdl and libpthread, which a program may not have loaded. */

#define FIND_REAL(name) \
    static void *_Atomic known; \
    __typeof__(name) *real = (__typeof__(name) *)pp_run_find_next(&known, #name)

void *dlopen(const char *file, int mode)
{
    FIND_REAL(dlopen);

    return real ? real(file, mode) : NULL;
}

char *dlerror(void)
{
    FIND_REAL(dlerror);

    return real ? real() : "the program has not loaded libdl";
}

int dladdr(const void *address, Dl_info *info)
{
    FIND_REAL(dladdr);

    return real ? real(address, info) : 0;
}

/* A program without libpthread has one thread. */
int pthread_once(pthread_once_t *once, void (*routine)(void))
{
    enum { DONE = 2 }; /* glibc's value, in case libpthread is loaded later */
    FIND_REAL(pthread_once);

    if (real)
        return real(once, routine);
    if (*once != DONE)
        routine();
    *once = DONE;
    return 0;
}

/* On Linux, sigprocmask() too acts on the calling thread. */
int pthread_sigmask(int how, const sigset_t *mask, sigset_t *old_mask)
{
    return sigprocmask(how, mask, old_mask) == 0 ? 0 : errno;
}

#ifdef SYS_newfstatat
int fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, fd, "", status, AT_EMPTY_PATH);
}
#endif

/* From 2.38 on, <stdlib.h> gives strtoul() this name, and lets it read binary numbers. */
unsigned long plain_strtoul(const char *text, char **rest, int base) __asm__("strtoul");
unsigned long pp_run_strtoul(const char *text, char **rest, int base) __asm__("__isoc23_strtoul");

unsigned long pp_run_strtoul(const char *text, char **rest, int base)
{
    return plain_strtoul(text, rest, base);
}

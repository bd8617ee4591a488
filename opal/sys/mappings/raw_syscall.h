/* SPDX-License-Identifier: BSD-3-Clause */
/* System calls that no hook sees, ours or another library's. They leave errno alone, return a
   negative errno, and are not cancellation points. */
#ifndef PP_OPAL_SYS_MAPPINGS_RAW_SYSCALL_H
#define PP_OPAL_SYS_MAPPINGS_RAW_SYSCALL_H

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline long pp_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__) && defined(__LP64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory", "cc");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;

    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory", "cc");
    return x0;
#else
    /* We have no hooks here, and the other libraries leave syscall() alone. */
    int saved_errno = errno;
    long result = syscall(number, a, b, c, d, e, f);

    if (result == -1)
        result = -errno;
    errno = saved_errno;
    return result;
#endif
}

static inline bool pp_raw_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

/* PP_RAW(munmap, address, length): arguments that are left out are 0. */
#define PP_RAW(name, ...) PP_RAW_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define PP_RAW_PADDED(number, a, b, c, d, e, f, ...) \
    pp_raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#endif

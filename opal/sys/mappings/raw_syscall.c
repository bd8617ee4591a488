/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/mappings/raw_syscall.h"

/* The linker gives the bounds of the function's section these names. */
extern const char section_start[] __asm__("__start_pp_raw") __attribute__((visibility("hidden")));
extern const char section_end[] __asm__("__stop_pp_raw") __attribute__((visibility("hidden")));

bool pp_is_raw_syscall(uintptr_t address)
{
    return address >= (uintptr_t)section_start && address < (uintptr_t)section_end;
}

__attribute__((noinline, used, section("pp_raw"))) long
pp_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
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

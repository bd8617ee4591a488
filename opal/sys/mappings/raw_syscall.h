/* SPDX-License-Identifier: BSD-3-Clause */
/* System calls that no hook sees, ours or another library's. They leave errno alone, return a
   negative errno, and are not cancellation points. */
#ifndef PP_OPAL_SYS_MAPPINGS_RAW_SYSCALL_H
#define PP_OPAL_SYS_MAPPINGS_RAW_SYSCALL_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It has the library's only system call instruction, so that a scan can tell that from others. */
long pp_raw_syscall(long number, long a, long b, long c, long d, long e, long f);
bool pp_is_raw_syscall(uintptr_t address);

static inline bool pp_raw_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

/* PP_RAW(munmap, address, length): arguments that are left out are 0. */
#define PP_RAW(name, ...) PP_RAW_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define PP_RAW_PADDED(number, a, b, c, d, e, f, ...) \
    pp_raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#endif

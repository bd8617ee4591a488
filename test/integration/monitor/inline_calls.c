/* SPDX-License-Identifier: BSD-3-Clause */
/* A library with a system call instruction of its own, as Go's runtime and some allocators have. */
#include "opal/sys/mappings/raw_syscall.h"

__attribute__((visibility("default"))) long inline_call(long number, long a, long b, long c, long d,
                                                        long e, long f);

long inline_call(long number, long a, long b, long c, long d, long e, long f)
{
    long result = pp_raw_syscall(number, a, b, c, d, e, f);

    return pp_raw_failed(result) ? -1 : result;
}

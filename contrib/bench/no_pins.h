/* SPDX-License-Identifier: BSD-3-Clause */
/* The callbacks of a device that pins nothing, so that only the library is timed. */
#ifndef PP_CONTRIB_BENCH_NO_PINS_H
#define PP_CONTRIB_BENCH_NO_PINS_H

#include <stddef.h>

static inline int pin_nothing(void *context, void *base, size_t length, unsigned flags,
                              void *handle)
{
    (void)context, (void)base, (void)length, (void)flags, (void)handle;
    return 0;
}

static inline int unpin_nothing(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base, (void)length, (void)handle;
    return 0;
}

#endif

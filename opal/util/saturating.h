/* SPDX-License-Identifier: BSD-3-Clause */
/* Arithmetic that stops at 0 and at UINT64_MAX, which limits use for "unlimited". */
#ifndef PP_OPAL_UTIL_SATURATING_H
#define PP_OPAL_UTIL_SATURATING_H

#include <stdint.h>

static inline uint64_t pp_excess(uint64_t value, uint64_t level)
{
    return value > level ? value - level : 0;
}

static inline uint64_t pp_saturating_sum(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

#endif

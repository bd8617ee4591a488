/* SPDX-License-Identifier: BSD-3-Clause */
/* Hashes of numbers and of short byte strings. They detect accidents, not forgery. */
#ifndef PP_OPAL_UTIL_HASH_H
#define PP_OPAL_UTIL_HASH_H

#include <stddef.h>
#include <stdint.h>

/* 2^64 over the golden ratio. Multiplying by it spreads a number's bits over the upper ones. */
#define PP_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* 64-bit FNV-1a with the lowest bit set, so that 0 can mean "none". The grdma ledger's checksums
   and folder names are made with it and are shared with other releases, so it must not change. */
static inline uint64_t pp_hash(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash | 1;
}

#endif

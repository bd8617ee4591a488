/* SPDX-License-Identifier: BSD-3-Clause */
/* The floor: two empty calls into a shared library. */
#include "contrib/bench/cache/contender.h"
#include "contrib/bench/cache/empty_calls.h"

static inline void *get(void *address, size_t length)
{
    void *registration;

    if (empty_get(address, length, &registration) != 0)
        die("empty_get");
    return registration;
}

static inline void put(void *registration)
{
    empty_put(registration);
}

#include "contrib/bench/cache/loops.h"

const char *contender_name(void)
{
    return "empty calls";
}

void contender_open(const struct cache_options *options)
{
    (void)options;
}

void contender_preload(void *address, size_t length)
{
    (void)address, (void)length;
}

void contender_close(void)
{
}

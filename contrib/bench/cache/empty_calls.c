/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/cache/empty_calls.h"

int empty_get(void *address, size_t length, void **registration)
{
    *registration = address;
    return length == 0;
}

int empty_put(void *registration)
{
    return registration == NULL;
}

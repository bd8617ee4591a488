/* SPDX-License-Identifier: BSD-3-Clause */
/* What a fuzz target defines, and what it may use. */
#ifndef PP_TEST_FUZZ_FUZZ_H
#define PP_TEST_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_REQUIRE(condition) \
    do { \
        if (!(condition)) { \
            (void)fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort(); \
        } \
    } while (0)

/* A terminated copy, for the caller to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);

    FUZZ_REQUIRE(text);
    return size ? memcpy(text, data, size) : text;
}

#endif

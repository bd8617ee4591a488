/* SPDX-License-Identifier: BSD-3-Clause */
/* cmocka, and what every test adds to it. */
#ifndef PP_TEST_SUPPORT_TESTING_H
#define PP_TEST_SUPPORT_TESTING_H

#include <errno.h>
#include <pinpool.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The params of pinpool_open(). */
#define PARAMS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define assert_ok(call) \
    do { \
        int result_ = (call); \
        if (result_ != 0) \
            fail_msg("%s gave %d: %s", #call, result_, pinpool_last_error()); \
    } while (0)

#define assert_contains(text, part) \
    do { \
        const char *text_ = (text); \
        if (!strstr(text_, (part))) \
            fail_msg("\"%s\" lacks \"%s\"", text_, (part)); \
    } while (0)

/* For what this machine lacks. CI must have everything, so there it is a failure. */
#define skip_for_lack_of(what) \
    do { \
        if (getenv("CI")) \
            fail_msg("CI needs %s", (what)); \
        print_message("skipped: needs %s\n", (what)); \
        skip(); \
    } while (0)

#endif

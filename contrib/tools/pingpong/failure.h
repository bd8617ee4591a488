/* SPDX-License-Identifier: BSD-3-Clause */
/* As in the library, a call that fails returns a negative errno and leaves a sentence behind. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_FAILURE_H
#define PP_CONTRIB_TOOLS_PINGPONG_FAILURE_H

#include <errno.h>
#include <stdbool.h>

#define FAILURE_MAX 1024

void explain(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define FAIL(error, ...) (explain(__VA_ARGS__), (error))

/* For a call that has just set errno: "cannot <action>: <cause>". */
int fail_to(const char *action);
/* Takes the sentence from pinpool_last_error() if result is an error, and returns result. */
int check_pool(int result);
/* For pools that are only tried out, whose warnings and statistics would appear twice. */
void mute_library(bool muted);

/* The last sentence, safe for a terminal. */
const char *failure(void);
/* Prints it on stderr. */
void print_failure(void);

#endif

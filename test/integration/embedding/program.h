/* SPDX-License-Identifier: BSD-3-Clause */
/* Plays the program that pinpool lives in. What it does cannot be undone, so it runs in a child. */
#ifndef PP_TEST_INTEGRATION_EMBEDDING_PROGRAM_H
#define PP_TEST_INTEGRATION_EMBEDDING_PROGRAM_H

#include "test/support/testing.h"

#define PROGRAM_PATIENCE_SECONDS 120

/* Fails the test if the program crashes, hangs or misses a requirement. */
void program_run(void (*program)(int variant), int variant);

/* For the child, which must not return into cmocka. */
#define require(condition) ((condition) ? (void)0 : program_fail(#condition, __LINE__))
_Noreturn void program_fail(const char *condition, int line);

/* Requires that the function leaves 4 KiB of a 16 KiB stack unused. */
void program_run_on_a_small_stack(void (*function)(void));

/* Private memory that has its pages. */
char *program_map(size_t length);
/* Registers and releases; returns the first error. */
int program_touch(pinpool_t *pool, void *memory, size_t length);
/* How many of the warnings so far contain that text. */
unsigned program_warnings(const char *text);

/*
 * Duplicates a socket of the program's over each of these descriptors, as if it had closed them and
 * opened its own. The second call requires that none was read, written or closed since, and that a
 * forked child has them all.
 */
#define LAST_TRAPPED 39
void program_set_traps(int first, int last);
void program_check_traps(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fails each allocation and each system call of open and register in turn, every time in a new
 * process, so that what only the first open does is covered too. Each must give an explained error
 * or a sound fallback. The process must then be able to do it all again, and end up holding no more
 * than one in which nothing failed.
 */
#ifndef PP_TEST_INTEGRATION_LEAKS_SWEEP_H
#define PP_TEST_INTEGRATION_LEAKS_SWEEP_H

/* A cmocka group's set-up. */
int sweep_prepare(void **state);
/* An error of 0 fails allocations instead of system calls. */
void fail_each_in_turn(const char *const *params, int system_call_error);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Root ignores the locked-memory limit, so a test of that limit must stop being root. */
#ifndef PP_TEST_SUPPORT_UNPRIVILEGED_H
#define PP_TEST_SUPPORT_UNPRIVILEGED_H

#include <stdint.h>

/*
 * Sets both locked-memory limits and, if the process is root, makes it for good a user that no
 * other test is: io_uring's charge and the ledger are per user. Children inherit both; a second
 * call only sets the limits. Returns 0 or a negative errno; -EPERM means that the hard limit is
 * lower.
 */
int become_unprivileged(uint64_t memlock_bytes);

#endif

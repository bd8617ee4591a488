/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes one system call of a child fail, in whichever of its threads, by ptrace. */
#ifndef PP_TEST_INTEGRATION_LEAKS_TRACER_H
#define PP_TEST_INTEGRATION_LEAKS_TRACER_H

#include "test/integration/leaks/fault.h"

#include <sys/types.h>

/* Called first in the child. False where tracing is forbidden, or off x86-64. */
bool tracer_attach_parent(void);

/* Follows the child to its end, and returns its wait status. */
int tracer_follow(pid_t child, struct fault *fault, int error);

#endif

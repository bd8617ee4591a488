/* SPDX-License-Identifier: BSD-3-Clause */
/* The event loop of each of the ping-pong's processes. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_WAIT_H
#define PP_CONTRIB_TOOLS_PINGPONG_WAIT_H

#include <stddef.h>

#define WAIT_FOR_EVER (-1)

/* Returns the index of the first descriptor that is readable or has ended, -ETIMEDOUT, or another
   explained error. Negative descriptors are passed over. */
int wait_for_input(const int *fds, size_t count, int milliseconds);

#endif

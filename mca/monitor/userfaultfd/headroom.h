/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A new mapping does not merge with a watched neighbour, and once both have pages of their own they
 * never will. So each watch can cost the process one of its limited number of mappings. Watching
 * stops while the process has half of that number.
 */
#ifndef PP_MCA_MONITOR_USERFAULTFD_HEADROOM_H
#define PP_MCA_MONITOR_USERFAULTFD_HEADROOM_H

#include <stdbool.h>

void pp_headroom_reset(void);
/* Whether there may be one more watch. It does not allocate or lock. */
bool pp_headroom_take(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_SWEEP_H
#define PP_CONTRIB_TOOLS_PINGPONG_SWEEP_H

#include "contrib/tools/pingpong/report.h"

/* Has the sides measure each size in each mode, and then meet the late peers. remote_fd is a
   channel to a listener, or -1 to start the responders here. */
int sweep(struct results *results, const struct report *report, int remote_fd);

#endif

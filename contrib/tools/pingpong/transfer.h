/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_TRANSFER_H
#define PP_CONTRIB_TOOLS_PINGPONG_TRANSFER_H

#include "contrib/tools/pingpong/transport.h"

enum direction { SEND, RECEIVE };

/* Moves one message, however little can be registered, and counts in tally what that took. */
int transfer(struct link *link, enum direction direction, char *message, size_t size,
             enum mode mode, struct tally *tally);

#endif

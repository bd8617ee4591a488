/* SPDX-License-Identifier: BSD-3-Clause */
/* Round trips over a link: filling, timing and verifying them. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_ROUNDS_H
#define PP_CONTRIB_TOOLS_PINGPONG_ROUNDS_H

#include "contrib/tools/pingpong/buffers.h"
#include "contrib/tools/pingpong/link.h"

/* Of both sides together. Warming up adds to the verified and the wrong bytes only. */
struct measurement {
    uint64_t rounds;
    uint64_t nanoseconds;
    struct tally tally;
};

struct initiator {
    const struct options *options;
    struct link *link;
    struct buffers buffers;
    uint64_t seed;
    uint64_t next_round;
};

/* Warms up, and then times as many rounds as the options ask for. */
int measure(struct initiator *initiator, uint64_t size, enum mode mode, struct measurement *result);
/* Adds so many rounds to result. */
int initiate(struct initiator *initiator, uint64_t size, enum mode mode, uint64_t rounds,
             struct measurement *result);
int say_goodbye(struct link *link);

/* Serves batches until the goodbye, and adds this side's part of them to total. A peer that was
   started along with this process may take any time between batches, and ask for any memory. */
int respond(struct link *link, const struct options *options, struct tally *total);

#endif

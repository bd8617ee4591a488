/* SPDX-License-Identifier: BSD-3-Clause */
/* The processes of a run, as seen by the one that starts them and prints. It has no pool itself. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_CREW_H
#define PP_CONTRIB_TOOLS_PINGPONG_CREW_H

#include "contrib/tools/pingpong/sides.h"

#include <sys/types.h>

#define MAX_MEMBERS (2 * MAX_PAIRS + MAX_LATE_PEERS)

struct member {
    pid_t pid;
    int fd; /* for orders and replies; -1 after the last reply */
    char name[48];
};

struct crew {
    const struct options *options;
    struct member members[MAX_MEMBERS];
    size_t count;
    struct member *initiators[MAX_PAIRS]; /* the first one contacts the late peers */
};

/* Starts all sides; or, given a channel to a listener rather than -1, the initiator alone.
   crew_end() is due whether this succeeds or not. */
int crew_start(struct crew *crew, const struct options *options, int remote_fd);
/* Kills those that have not finished. */
void crew_end(struct crew *crew);

void crew_order(const struct member *initiator, struct order order);
/* These two fail as soon as any member does. */
int crew_await_reply(struct crew *crew, struct member *initiator, struct reply *reply);
int crew_finish(struct crew *crew);

#endif

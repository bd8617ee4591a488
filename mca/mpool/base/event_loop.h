/* SPDX-License-Identifier: BSD-3-Clause */
/* A libevent base that behaves as a library must: it cannot end the process, and leaves no
   descriptor in a forked child. */
#ifndef PP_MCA_MPOOL_BASE_EVENT_LOOP_H
#define PP_MCA_MPOOL_BASE_EVENT_LOOP_H

#include <event2/event.h>

struct pp_event_loop {
    struct event_base *base;
    int signal_pipe[2]; /* libevent's; -1 if it could not be identified */
};

int pp_event_loop_create(struct pp_event_loop *loop);
void pp_event_loop_destroy(struct pp_event_loop *loop);

#endif

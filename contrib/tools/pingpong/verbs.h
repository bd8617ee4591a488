/* SPDX-License-Identifier: BSD-3-Clause */
/* What the three files of the RDMA transport share. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_VERBS_H
#define PP_CONTRIB_TOOLS_PINGPONG_VERBS_H

#include "contrib/tools/pingpong/transport.h"

#include <rdma/rdma_cma.h>

/* A peer can have two things on their way: the end of one message, and a window for the next. */
#define RECEIVE_SLOTS 4
#define SEND_SLOTS 2

struct verbs_device {
    struct rdma_cm_id *anchor; /* keeps the device open */
    struct rdma_event_channel *events;
    struct address address;
    struct ibv_pd *pd;
};

struct mailbox {
    struct window outgoing;
    struct window incoming[RECEIVE_SLOTS];
};

struct verbs_link {
    struct rdma_event_channel *events;
    struct rdma_cm_id *listener;
    struct rdma_cm_id *id;
    struct ibv_comp_channel *wakeups;
    struct ibv_cq *cq;
    size_t longest_write;
    struct mailbox *mailbox;
    pinpool_reg_t *mailbox_reg;

    bool sending;        /* what we posted last has not completed */
    bool window_open;    /* the peer has yet to fill the window that we offered */
    bool window_offered; /* the peer's next window is in offer, as it came */
    struct window offer;
    struct window window; /* what is left of the peer's window */
};

int verbs_reopen(struct endpoint *endpoint, const char *const *params, int channel_fd);
void verbs_close(struct endpoint *endpoint);

int verbs_listen(struct link *link, struct hello *own);
int verbs_accept(struct link *link, const struct hello *own);
int verbs_connect(struct link *link, const struct hello *peer);
void verbs_disconnect(struct link *link);

int verbs_post_receive(struct verbs_link *verbs, uint64_t slot);
/* Waits until fd can be read, for as long as the peer is there and not silent. */
int verbs_wait(const struct link *link, int fd);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How registered bytes get to the peer. Every transport is a stream: the two sides cut a message
 * into pieces as their own budgets allow, and need not agree.
 */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_TRANSPORT_H
#define PP_CONTRIB_TOOLS_PINGPONG_TRANSPORT_H

#include "contrib/tools/pingpong/channel.h"
#include "contrib/tools/pingpong/protocol.h"

#include <pinpool.h>

/* A process's pool, and the transport that goes with its pin component. */
struct endpoint {
    pinpool_t *pool;
    const struct transport *transport;
    struct verbs_device *device; /* for RDMA */
};

/* A connection to one peer. */
struct link {
    struct endpoint *endpoint;
    struct channel channel;
    struct verbs_link *verbs; /* for RDMA */
    char *bounce;             /* for MODE_COPIED */
    size_t bounce_size;
    pinpool_reg_t *bounce_reg;
};

struct piece {
    char *start;
    size_t length;
    pinpool_reg_t *reg;
    size_t message_left; /* this piece included */
};

struct transport {
    const char *name;
    enum carrier carrier;
    /* When these return, with an error or not, the device is done with the piece. */
    int (*send)(struct link *link, const struct piece *piece);
    int (*receive)(struct link *link, const struct piece *piece);

    /* The rest is for a transport that needs more than the channel. */

    /* Replaces the pool by one on the device through which the channel's peer is reached. */
    int (*reopen)(struct endpoint *endpoint, const char *const *params, int channel_fd);
    /* After the pool has been closed, and also after a reopen that failed. */
    void (*close)(struct endpoint *endpoint);
    /* The responder says in its hello how to reach it, and then accepts. */
    int (*listen)(struct link *link, struct hello *own);
    int (*accept)(struct link *link, const struct hello *own);
    int (*connect)(struct link *link, const struct hello *peer);
    /* Also after any of those three has failed. */
    void (*disconnect)(struct link *link);
};

extern const struct transport socket_transport;
extern const struct transport uring_transport;
extern const struct transport verbs_transport;

#endif

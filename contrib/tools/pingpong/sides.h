/* SPDX-License-Identifier: BSD-3-Clause */
/* What each process does from start to end. Pools are opened here, so after any fork. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_SIDES_H
#define PP_CONTRIB_TOOLS_PINGPONG_SIDES_H

#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/rounds.h"

/* What an initiator's pool turned out to be. */
struct setup {
    char mpool[64];
    char pin[64];
    char device[64];    /* empty unless it is an RDMA device */
    char monitors[128]; /* the active ones, between commas */
    char transport[16];
    bool caching;
    uint64_t limit_bytes;
    uint64_t limit_registrations;
};

enum order_kind { ORDER_MEASURE, ORDER_CONTACT, ORDER_FINISH };

/* From the process that prints to an initiator. */
struct order {
    enum order_kind kind;
    enum mode mode;
    uint64_t size;
};

/* An initiator sends one when it is connected and one for each order. Every side sends a last one,
   which has its error if there is any. */
struct reply {
    bool last;
    int error;
    char failure[FAILURE_MAX];
    struct setup setup;
    struct measurement measurement;
    bool cache_was_full; /* for ORDER_CONTACT */
};

struct side {
    const struct options *options;
    int channel_fd;
    int orders_fd;       /* a packet socket, for orders and replies */
    const int *late_fds; /* channels to the late peers */
    size_t late_count;
};

int run_initiator(const struct side *side);
int run_responder(const struct side *side, struct tally *total);

#endif

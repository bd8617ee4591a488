/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a pool, and connecting it to peers. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_LINK_H
#define PP_CONTRIB_TOOLS_PINGPONG_LINK_H

#include "contrib/tools/pingpong/options.h"
#include "contrib/tools/pingpong/transport.h"

enum role { INITIATOR, RESPONDER };

#define RECEIVE_RIGHTS (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE)

/* Opens a pool and closes it again. */
int try_pool(const struct options *options);

/* Each close is due whether its open succeeded or not. */

/* The channel tells which device leads to the peer. */
int endpoint_open(struct endpoint *endpoint, const struct options *options, int channel_fd);
/* Returns earlier_error if there is one, or else its own. */
int endpoint_close(struct endpoint *endpoint, int earlier_error);

/* The channel stays open, so that a peer learns of a failure only after the user could. */
int link_open(struct link *link, struct endpoint *endpoint, const struct channel *channel,
              enum role role);
void link_close(struct link *link);

/* For MODE_COPIED. Closing it when it is not open does nothing. */
int link_open_bounce_buffer(struct link *link);
void link_close_bounce_buffer(struct link *link);

/* Before each attempt at something that a connection needs. False once it is time to give up. */
bool make_room(pinpool_t *pool, unsigned refusals);

/* Whole pages that a connection cannot do without, registered for as long as it lasts. */
int reserved_memory_open(pinpool_t *pool, size_t size, unsigned rights, void **memory,
                         pinpool_reg_t **reg);
void reserved_memory_close(void *memory, pinpool_reg_t *reg);

struct pinpool_stats pool_stats(pinpool_t *pool);

#endif

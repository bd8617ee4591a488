/* SPDX-License-Identifier: BSD-3-Clause */
/* A reliable connection within one process, between devices of the Soft-RoCE guest. */
#ifndef PP_TEST_SUPPORT_CONNECTION_CONNECTION_H
#define PP_TEST_SUPPORT_CONNECTION_CONNECTION_H

#include <infiniband/verbs.h>
#include <stdbool.h>

struct connection {
    struct ibv_qp *near;
    struct ibv_qp *far;
};

/* An address as the device knows it, with the local key at the near end and the remote key at the
   far one. */
struct place {
    const void *address;
    uint32_t key;
};

/* These fail the test if a verb does. */
struct connection connection_open(struct ibv_pd *near, struct ibv_pd *far);
void connection_close(struct connection *connection);

/* RDMA from the near end. False if it completes with an error, which breaks the connection. */
bool connection_write(struct connection *connection, struct place near, struct place far,
                      size_t length);
bool connection_read(struct connection *connection, struct place near, struct place far,
                     size_t length);

#endif

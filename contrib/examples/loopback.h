/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs program that verbs_write.c builds on: one queue pair, connected to itself. It knows
   nothing of pinpool, and exits if anything fails. */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include <infiniband/verbs.h>

struct loopback {
    struct ibv_pd *pd;
    struct ibv_qp *qp;
};

struct loopback loopback_open(void);
void loopback_close(struct loopback *loopback);

/* One RDMA write, which has completed on return. */
void loopback_write(struct loopback *loopback, const void *from, uint32_t lkey, void *to,
                    uint32_t rkey, size_t length);

#endif

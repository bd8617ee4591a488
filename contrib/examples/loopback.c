/* SPDX-License-Identifier: BSD-3-Clause */
#include "loopback.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { PORT = 1, MAX_GIDS = 256 };

static void need(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "loopback: cannot %s\n", what);
    exit(EXIT_FAILURE);
}

static struct ibv_context *open_active_device(struct ibv_port_attr *port)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    for (int i = 0; devices && devices[i]; i++) {
        struct ibv_context *context = ibv_open_device(devices[i]);
        if (!context)
            continue;
        if (devices[i]->transport_type == IBV_TRANSPORT_IB &&
            ibv_query_port(context, PORT, port) == 0 && port->state == IBV_PORT_ACTIVE) {
            ibv_free_device_list(devices);
            return context;
        }
        ibv_close_device(context);
    }
    need(false, "find an InfiniBand or RoCE device with an active port");
    return NULL;
}

/* RoCE needs a GID, and the last one is the likeliest to have a route. */
static struct ibv_ah_attr own_address(struct ibv_context *context, const struct ibv_port_attr *port)
{
    struct ibv_ah_attr address = {.dlid = port->lid, .port_num = PORT, .grh.hop_limit = 1};
    union ibv_gid gid;

    address.is_global = port->link_layer == IBV_LINK_LAYER_ETHERNET;
    for (int i = 0; address.is_global && i < port->gid_tbl_len && i < MAX_GIDS; i++) {
        if (ibv_query_gid(context, PORT, i, &gid) != 0 || !gid.global.interface_id)
            break;
        address.grh.dgid = gid;
        address.grh.sgid_index = i;
    }
    return address;
}

static void connect_to_itself(struct ibv_qp *qp, const struct ibv_port_attr *port)
{
    struct ibv_qp_attr attr = {.port_num = PORT,
                               .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                               .ah_attr = own_address(qp->context, port),
                               .path_mtu = port->active_mtu,
                               .dest_qp_num = qp->qp_num,
                               .timeout = 18,
                               .retry_cnt = 7};
    const int needed_by[] = {[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                             [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                             IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                             IBV_QP_MIN_RNR_TIMER,
                             [IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                             IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC};

    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        need(ibv_modify_qp(qp, &attr, IBV_QP_STATE | needed_by[attr.qp_state]) == 0, "connect");
}

struct loopback loopback_open(void)
{
    struct ibv_port_attr port;
    struct ibv_context *context = open_active_device(&port);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr wish = {.send_cq = cq,
                                    .recv_cq = cq,
                                    .cap = {1, 1, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC,
                                    .sq_sig_all = 1};
    struct ibv_qp *qp = pd && cq ? ibv_create_qp(pd, &wish) : NULL;

    need(qp, "create a queue pair");
    connect_to_itself(qp, &port);
    return (struct loopback){pd, qp};
}

void loopback_close(struct loopback *loopback)
{
    struct ibv_context *context = loopback->pd->context;
    struct ibv_cq *cq = loopback->qp->send_cq;

    need(!ibv_destroy_qp(loopback->qp) && !ibv_destroy_cq(cq) && !ibv_dealloc_pd(loopback->pd) &&
             !ibv_close_device(context),
         "close the device");
}

void loopback_write(struct loopback *loopback, const void *from, uint32_t lkey, void *to,
                    uint32_t rkey, size_t length)
{
    struct ibv_sge piece = {(uintptr_t)from, (uint32_t)length, lkey};
    struct ibv_send_wr request = {.sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_WRITE,
                                  .wr.rdma = {(uintptr_t)to, rkey}};
    struct ibv_send_wr *refused;
    struct ibv_wc completion;
    int count;

    need(ibv_post_send(loopback->qp, &request, &refused) == 0, "post a write");
    while ((count = ibv_poll_cq(loopback->qp->send_cq, 1, &completion)) == 0) {
    }
    need(count == 1 && completion.status == IBV_WC_SUCCESS, "complete a write");
}

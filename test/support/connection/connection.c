/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/support/connection/connection.h"

#include "test/support/testing.h"

#include <time.h>
#include <unistd.h>

enum { PORT = 1, IPV4_GID = 1, PATIENCE_SECONDS = 240 };

static struct ibv_qp *create_end(struct ibv_pd *pd)
{
    struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr wish = {.send_cq = cq,
                                    .recv_cq = cq,
                                    .cap = {1, 1, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC,
                                    .sq_sig_all = 1};

    assert_non_null(cq);
    struct ibv_qp *qp = ibv_create_qp(pd, &wish);
    assert_non_null(qp);
    return qp;
}

static void connect_end(struct ibv_qp *qp, const struct ibv_qp *peer)
{
    struct ibv_qp_attr attr = {.port_num = PORT,
                               .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                               .ah_attr = {.is_global = 1,
                                           .port_num = PORT,
                                           .grh = {.sgid_index = IPV4_GID, .hop_limit = 1}},
                               .path_mtu = IBV_MTU_4096,
                               .dest_qp_num = peer->qp_num,
                               .max_rd_atomic = 1,
                               .max_dest_rd_atomic = 1,
                               .timeout = 19,
                               .retry_cnt = 7};
    const int needed_by[] = {[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                             [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                             IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                             IBV_QP_MIN_RNR_TIMER,
                             [IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                             IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC};

    assert_int_equal(ibv_query_gid(peer->context, PORT, IPV4_GID, &attr.ah_attr.grh.dgid), 0);
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | needed_by[attr.qp_state]), 0);
}

struct connection connection_open(struct ibv_pd *near, struct ibv_pd *far)
{
    struct connection connection = {create_end(near), create_end(far)};

    connect_end(connection.near, connection.far);
    connect_end(connection.far, connection.near);
    return connection;
}

static void destroy_end(struct ibv_qp *qp)
{
    struct ibv_cq *cq = qp->send_cq;

    assert_int_equal(ibv_destroy_qp(qp), 0);
    assert_int_equal(ibv_destroy_cq(cq), 0);
}

void connection_close(struct connection *connection)
{
    destroy_end(connection->near);
    destroy_end(connection->far);
}

static bool transfer(struct ibv_qp *qp, enum ibv_wr_opcode opcode, struct place near,
                     struct place far, size_t length)
{
    struct ibv_sge piece = {(uintptr_t)near.address, (uint32_t)length, near.key};
    struct ibv_send_wr request = {.sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = opcode,
                                  .wr.rdma = {(uintptr_t)far.address, far.key}};
    struct ibv_send_wr *refused;
    struct ibv_wc completion;
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    int count;

    assert_int_equal(ibv_post_send(qp, &request, &refused), 0);
    /* The device is software, and needs the processor. */
    while ((count = ibv_poll_cq(qp->send_cq, 1, &completion)) == 0 && time(NULL) < deadline)
        usleep(2000);
    assert_int_equal(count, 1);
    return completion.status == IBV_WC_SUCCESS;
}

bool connection_write(struct connection *connection, struct place near, struct place far,
                      size_t length)
{
    return transfer(connection->near, IBV_WR_RDMA_WRITE, near, far, length);
}

bool connection_read(struct connection *connection, struct place near, struct place far,
                     size_t length)
{
    return transfer(connection->near, IBV_WR_RDMA_READ, near, far, length);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a reliable connection, even when cached registrations have used everything up. */
#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/link.h"
#include "contrib/tools/pingpong/verbs.h"
#include "opal/util/compiler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define RESOLVE_TIMEOUT_MS 5000
#define MOST_RETRIES 7

static int create_with_room(struct link *link, bool (*create)(struct link *link),
                            const char *action)
{
    int error = -EAGAIN;

    for (unsigned refusals = 0;
         (error == -EAGAIN || error == -ENOMEM) && make_room(link->endpoint->pool, refusals);
         refusals++)
        error = create(link) ? 0 : fail_to(action);
    return error;
}

static bool create_cq(struct link *link)
{
    struct verbs_link *verbs = link->verbs;

    verbs->cq =
        ibv_create_cq(verbs->id->verbs, RECEIVE_SLOTS + SEND_SLOTS, NULL, verbs->wakeups, 0);
    return verbs->cq != NULL;
}

static bool create_qp(struct link *link)
{
    struct ibv_qp_init_attr attributes = {
        .send_cq = link->verbs->cq,
        .recv_cq = link->verbs->cq,
        .cap = {.max_send_wr = SEND_SLOTS,
                .max_recv_wr = RECEIVE_SLOTS,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };

    return rdma_create_qp(link->verbs->id, link->endpoint->device->pd, &attributes) == 0;
}

static int open_mailbox(struct link *link)
{
    struct verbs_link *verbs = link->verbs;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *memory;
    int error = reserved_memory_open(link->endpoint->pool, page, PINPOOL_LOCAL_WRITE, &memory,
                                     &verbs->mailbox_reg);

    if (!error)
        verbs->mailbox = memory;
    for (uint64_t slot = 0; !error && slot < RECEIVE_SLOTS; slot++)
        error = verbs_post_receive(verbs, slot);
    return error;
}

static int create_queues(struct link *link)
{
    struct verbs_link *verbs = link->verbs;
    struct ibv_port_attr port;

    if (verbs->id->verbs != link->endpoint->device->pd->context)
        return FAIL(-ENETUNREACH, "the route to the peer leads through %s, not the pool's device",
                    ibv_get_device_name(verbs->id->verbs->device));
    errno = ibv_query_port(verbs->id->verbs, verbs->id->port_num, &port);
    if (errno)
        return fail_to("query the RDMA port");
    verbs->longest_write = port.max_msg_sz;
    verbs->wakeups = ibv_create_comp_channel(verbs->id->verbs);
    if (!verbs->wakeups)
        return fail_to("create a completion channel");
    int error = create_with_room(link, create_cq, "create a completion queue");
    if (!error)
        error = create_with_room(link, create_qp, "create a queue pair");
    return error ? error : open_mailbox(link);
}

static int next_event(struct link *link, struct rdma_cm_event **event)
{
    int error = verbs_wait(link, link->verbs->events->fd);

    if (!error && rdma_get_cm_event(link->verbs->events, event) != 0)
        return fail_to("get an event from librdmacm");
    return error;
}

static int expect_event(struct link *link, enum rdma_cm_event_type expected)
{
    struct rdma_cm_event *event;
    int error = next_event(link, &event);

    if (error)
        return error;
    if (event->event != expected)
        error = FAIL(-ECONNREFUSED, "the RDMA connection failed: %s, status %d",
                     rdma_event_str(event->event), event->status);
    rdma_ack_cm_event(event);
    return error;
}

static int start_link(struct link *link)
{
    link->verbs = calloc(1, sizeof *link->verbs);
    if (link->verbs)
        link->verbs->events = rdma_create_event_channel();
    return link->verbs && link->verbs->events ? 0 : fail_to("start an RDMA connection");
}

int verbs_listen(struct link *link, struct hello *own)
{
    struct sockaddr *address = (struct sockaddr *)&link->endpoint->device->address.storage;
    int error = start_link(link);

    if (error)
        return error;
    struct verbs_link *verbs = link->verbs;
    if (getrandom(&own->token, sizeof own->token, 0) != sizeof own->token ||
        rdma_create_id(verbs->events, &verbs->listener, NULL, RDMA_PS_TCP) != 0 ||
        rdma_bind_addr(verbs->listener, address) != 0 || rdma_listen(verbs->listener, 1) != 0)
        return fail_to("listen for an RDMA connection");
    own->port = be16toh(rdma_get_src_port(verbs->listener));
    return 0;
}

/* Anyone on the fabric can ask to connect, but only the channel's peer knows the token. */
static void consider_request(struct verbs_link *verbs, struct rdma_cm_event *event, uint64_t token)
{
    struct rdma_cm_id *caller = event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->id : NULL;
    const struct rdma_conn_param *request = &event->param.conn;

    encode(&token, sizeof token);
    if (caller && request->private_data_len >= sizeof token &&
        memcmp(request->private_data, &token, sizeof token) == 0)
        verbs->id = caller;
    rdma_ack_cm_event(event);
    if (caller && !verbs->id) {
        rdma_reject(caller, NULL, 0);
        rdma_destroy_id(caller);
    }
}

int verbs_accept(struct link *link, const struct hello *own)
{
    struct verbs_link *verbs = link->verbs;
    struct rdma_conn_param reply = {.rnr_retry_count = MOST_RETRIES};

    while (!verbs->id) {
        struct rdma_cm_event *event;
        int error = next_event(link, &event);
        if (error)
            return error;
        consider_request(verbs, event, own->token);
    }
    rdma_destroy_id(verbs->listener);
    verbs->listener = NULL;
    int error = create_queues(link);
    if (!error && rdma_accept(verbs->id, &reply) != 0)
        return fail_to("accept the RDMA connection");
    return error ? error : expect_event(link, RDMA_CM_EVENT_ESTABLISHED);
}

/* The peer names the port, but never the host. */
static int find_route(struct link *link, uint16_t port)
{
    struct verbs_link *verbs = link->verbs;
    struct address *source = &link->endpoint->device->address;
    struct address target = peer_address(link->channel.fd);

    if (address_is_loopback(&target))
        target = *source;
    address_set_port(&target, port);
    if (rdma_create_id(verbs->events, &verbs->id, NULL, RDMA_PS_TCP) != 0 ||
        rdma_resolve_addr(verbs->id, (struct sockaddr *)&source->storage,
                          (struct sockaddr *)&target.storage, RESOLVE_TIMEOUT_MS) != 0)
        return fail_to("resolve the peer's RDMA address");
    int error = expect_event(link, RDMA_CM_EVENT_ADDR_RESOLVED);
    if (!error && rdma_resolve_route(verbs->id, RESOLVE_TIMEOUT_MS) != 0)
        return fail_to("find an RDMA route to the peer");
    return error ? error : expect_event(link, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int verbs_connect(struct link *link, const struct hello *peer)
{
    uint64_t token = peer->token;
    struct rdma_conn_param request = {.private_data = &token,
                                      .private_data_len = sizeof token,
                                      .retry_count = MOST_RETRIES,
                                      .rnr_retry_count = MOST_RETRIES};
    int error = start_link(link);

    encode(&token, sizeof token);
    if (!error)
        error = find_route(link, (uint16_t)peer->port);
    if (!error)
        error = create_queues(link);
    if (!error && rdma_connect(link->verbs->id, &request) != 0)
        return fail_to("make the RDMA connection");
    return error ? error : expect_event(link, RDMA_CM_EVENT_ESTABLISHED);
}

void verbs_disconnect(struct link *link)
{
    struct verbs_link *verbs = link->verbs;

    if (!verbs)
        return;
    if (verbs->id && verbs->id->qp)
        rdma_destroy_qp(verbs->id);
    if (verbs->cq)
        ibv_destroy_cq(verbs->cq);
    if (verbs->wakeups)
        ibv_destroy_comp_channel(verbs->wakeups);
    if (verbs->id)
        rdma_destroy_id(verbs->id);
    if (verbs->listener)
        rdma_destroy_id(verbs->listener);
    if (verbs->events)
        rdma_destroy_event_channel(verbs->events);
    reserved_memory_close(verbs->mailbox, verbs->mailbox_reg);
    free(verbs);
}

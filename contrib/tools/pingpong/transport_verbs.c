/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RDMA writes over a reliable connection. The receiver offers each of its pieces as a window. The
 * sender writes into that from its own pieces, and follows the write that fills it with an empty
 * send, since iWARP has no write with an immediate.
 */
#include "contrib/tools/pingpong/clock.h"
#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/verbs.h"
#include "contrib/tools/pingpong/wait.h"
#include "opal/util/compiler.h"

#include <pinpool/verbs.h>

/* A fast fabric answers sooner than a sleeping thread wakes. */
#define SPIN_NS 100000

int verbs_wait(const struct link *link, int fd)
{
    const int fds[] = {fd, link->channel.fd};
    size_t count = PP_COUNT_OF(fds);
    char byte;

    for (uint64_t silence = 0; silence < link->channel.timeout;) {
        int ready = wait_for_input(fds, count, WAIT_MS);

        if (ready == -ETIMEDOUT)
            silence++;
        else if (ready <= 0)
            return ready;
        else if (recv(link->channel.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0)
            return fail_peer_gone();
        else
            count = 1; /* the peer has only spoken ahead */
    }
    return fail_peer_silent(&link->channel);
}

static struct ibv_sge gather(const void *start, size_t length, const pinpool_reg_t *reg)
{
    return (struct ibv_sge){(uintptr_t)start, (uint32_t)length, pinpool_verbs_mr(reg)->lkey};
}

int verbs_post_receive(struct verbs_link *verbs, uint64_t slot)
{
    struct ibv_sge memory =
        gather(&verbs->mailbox->incoming[slot], sizeof(struct window), verbs->mailbox_reg);
    struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &memory, .num_sge = 1};
    struct ibv_recv_wr *refused;

    errno = ibv_post_recv(verbs->id->qp, &request, &refused);
    return errno ? fail_to("post an RDMA receive") : 0;
}

/* The last request of the list is the one that is signaled. */
static int post_send(struct verbs_link *verbs, struct ibv_send_wr *requests)
{
    struct ibv_send_wr *refused;

    verbs->sending = true;
    errno = ibv_post_send(verbs->id->qp, requests, &refused);
    return errno ? fail_to("post an RDMA send") : 0;
}

static int take_arrival(struct verbs_link *verbs, const struct ibv_wc *arrival)
{
    if (arrival->byte_len == 0) {
        if (!verbs->window_open)
            return FAIL(-EPROTO, "the peer wrote although it had no window");
        verbs->window_open = false;
    } else {
        if (verbs->window_offered || arrival->byte_len != sizeof verbs->offer)
            return FAIL(-EPROTO, "the peer sent something that is not its next window");
        verbs->offer = verbs->mailbox->incoming[arrival->wr_id];
        verbs->window_offered = true;
    }
    return verbs_post_receive(verbs, arrival->wr_id);
}

static int take_completion(struct verbs_link *verbs, const struct ibv_wc *completion)
{
    if (completion->status == IBV_WC_RETRY_EXC_ERR || completion->status == IBV_WC_WR_FLUSH_ERR)
        return fail_peer_gone();
    /* The kernel may free a dead process's regions before its queue pair. */
    if (completion->status == IBV_WC_REM_ACCESS_ERR)
        return FAIL(-EIO, "remote access error: the peer has gone, or offered a bad key");
    if (completion->status != IBV_WC_SUCCESS)
        return FAIL(-EIO, "an RDMA transfer failed: %s", ibv_wc_status_str(completion->status));
    if (completion->opcode & IBV_WC_RECV)
        return take_arrival(verbs, completion);
    verbs->sending = false;
    return 0;
}

static int sleep_until_woken(struct link *link)
{
    struct ibv_cq *cq;
    void *context;
    int error = verbs_wait(link, link->verbs->wakeups->fd);

    if (error)
        return error;
    if (ibv_get_cq_event(link->verbs->wakeups, &cq, &context) != 0)
        return fail_to("get a completion event");
    ibv_ack_cq_events(cq, 1);
    return 0;
}

/* Waits for one completion and acts on it. */
static int progress(struct link *link)
{
    uint64_t spin_end = now_ns() + SPIN_NS;
    struct ibv_wc completion;
    bool armed = false;
    int found;

    while ((found = ibv_poll_cq(link->verbs->cq, 1, &completion)) == 0) {
        if (now_ns() < spin_end)
            continue;
        /* Between arming and sleeping comes one more poll, for what arrived just before. */
        int error = armed ? sleep_until_woken(link) : ibv_req_notify_cq(link->verbs->cq, 0);
        if (error)
            return armed ? error : FAIL(-EIO, "cannot arm the completion queue");
        armed = !armed;
    }
    if (found < 0)
        return FAIL(-EIO, "cannot poll the completion queue");
    return take_completion(link->verbs, &completion);
}

/* After a failure, the device must not go on with memory that is about to be released. */
static int stop_on_error(struct verbs_link *verbs, int error)
{
    struct ibv_qp_attr stopped = {.qp_state = IBV_QPS_ERR};

    if (error)
        ibv_modify_qp(verbs->id->qp, &stopped, IBV_QP_STATE);
    return error;
}

static int await_window(struct link *link, size_t message_left)
{
    struct verbs_link *verbs = link->verbs;

    while (!verbs->window_offered) {
        int error = progress(link);
        if (error)
            return error;
    }
    verbs->window_offered = false;
    verbs->window = verbs->offer;
    return decode_window(&verbs->window, message_left);
}

static int write_to_window(struct link *link, struct ibv_sge memory)
{
    struct verbs_link *verbs = link->verbs;
    struct window *window = &verbs->window;
    bool fills = memory.length == window->length;
    struct ibv_send_wr notice = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr request = {
        .next = fills ? &notice : NULL,
        .sg_list = &memory,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = fills ? 0 : IBV_SEND_SIGNALED,
        .wr.rdma = {.remote_addr = window->address, .rkey = (uint32_t)window->key},
    };
    int error = post_send(verbs, &request);

    window->address += memory.length;
    window->length -= memory.length;
    while (!error && verbs->sending)
        error = progress(link);
    return error;
}

static int send_piece(struct link *link, const struct piece *piece)
{
    struct verbs_link *verbs = link->verbs;
    int error = 0;

    for (size_t done = 0; !error && done < piece->length;) {
        if (!verbs->window.length) {
            error = await_window(link, piece->message_left - done);
            continue;
        }
        size_t most = PP_MIN(verbs->window.length, verbs->longest_write);
        size_t length = PP_MIN(piece->length - done, most);
        error = write_to_window(link, gather(piece->start + done, length, piece->reg));
        done += length;
    }
    return stop_on_error(verbs, error);
}

static int receive_piece(struct link *link, const struct piece *piece)
{
    struct verbs_link *verbs = link->verbs;
    struct window *offer = &verbs->mailbox->outgoing;
    struct ibv_sge memory = gather(offer, sizeof *offer, verbs->mailbox_reg);
    struct ibv_send_wr request = {
        .sg_list = &memory, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};

    *offer =
        (struct window){(uintptr_t)piece->start, piece->length, pinpool_verbs_mr(piece->reg)->rkey};
    encode(offer, sizeof *offer);
    verbs->window_open = true;
    int error = post_send(verbs, &request);
    while (!error && (verbs->sending || verbs->window_open))
        error = progress(link);
    return stop_on_error(verbs, error);
}

const struct transport verbs_transport = {
    .name = "rdma",
    .carrier = CARRIER_RDMA,
    .send = send_piece,
    .receive = receive_piece,
    .reopen = verbs_reopen,
    .close = verbs_close,
    .listen = verbs_listen,
    .accept = verbs_accept,
    .connect = verbs_connect,
    .disconnect = verbs_disconnect,
};

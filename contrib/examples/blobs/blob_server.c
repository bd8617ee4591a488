/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * blob_server PORT DEVICE...: serves ranges of blobs by RDMA, from one libevent loop that does
 * not wait for pins. It ends at SIGINT or SIGTERM.
 *
 * Each device has a pool and a channel. Heap blobs are registered as clients ask for them. The
 * largest blob is allocated in huge pages, once, and is a hit on every device. A range for which
 * there is no room goes through a stream, and only then may the loop have to wait.
 *
 *     cc blob_server.c $(pkg-config --cflags --libs pinpool libevent_core librdmacm libibverbs)
 */
#include "blobs.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <pinpool/verbs.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A slot is free again a little after its client has the answer, hence twice the client's depth. */
enum { MOST_DEVICES = 8, MOST_CLIENTS = 64, SLOTS = 2 * CLIENT_DEPTH };

struct device {
    struct ibv_pd *pd;
    struct ibv_comp_channel *transfers;
    pinpool_t *pool;
    pinpool_channel_t *channel;
    pinpool_reg_t *inbox_reg;
    uint64_t streams;
};

/* One request, from its receive to the end of its write. */
struct slot {
    struct client *client;
    struct blob_request *request; /* in the inbox */
    pinpool_reg_t *reg;           /* of the range, while it is being written */
    pinpool_stream_t *stream;     /* in place of that */
    const struct pinpool_piece *piece;
};

struct client {
    struct rdma_cm_id *id; /* NULL while this place is free */
    struct device *device;
    struct ibv_cq *cq;
    struct slot slots[SLOTS];
};

static struct event_base *base;
static struct event *events[2 * MOST_DEVICES + 3];
static size_t event_count;
static struct device devices[MOST_DEVICES];
static size_t device_count;
static struct client clients[MOST_CLIENTS];
static struct blob_request *inbox;
static const unsigned char *blobs[BLOB_COUNT];

static void check(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s", pinpool_last_error());
}

/* Serving a request. */

static const unsigned char *first_byte(const struct blob_request *request)
{
    return blobs[be32toh(request->blob)] + be32toh(request->offset);
}

static bool is_last(const struct slot *slot, const struct pinpool_piece *piece)
{
    return piece->offset + piece->length == be32toh(slot->request->length);
}

static void release(struct slot *slot)
{
    if (slot->reg)
        check(pinpool_deregister(slot->reg));
    check(pinpool_stream_close(slot->stream));
    slot->reg = NULL;
    slot->stream = NULL;
}

/* The last write carries the answer. With an error there is no piece, and nothing is written. */
static void write_piece(struct slot *slot, const struct pinpool_piece *piece, int error)
{
    const struct blob_request *request = slot->request;
    struct ibv_sge range = {0};
    struct ibv_send_wr *refused;
    struct ibv_send_wr write = {.wr_id = (uintptr_t)slot,
                                .sg_list = &range,
                                .num_sge = piece != NULL,
                                .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                                .imm_data = htobe32(blob_answer(be16toh(request->tag), error)),
                                .wr.rdma = {be64toh(request->address), be32toh(request->rkey)}};

    if (piece) {
        range = (struct ibv_sge){(uintptr_t)piece->addr, (uint32_t)piece->length,
                                 pinpool_verbs_mr(piece->reg)->lkey};
        write.wr.rdma.remote_addr += piece->offset;
        if (!is_last(slot, piece))
            write.opcode = IBV_WR_RDMA_WRITE;
    }
    if (ibv_post_send(slot->client->id->qp, &write, &refused) != 0)
        rdma_disconnect(slot->client->id);
}

static void refuse(struct slot *slot, int error, const char *why)
{
    warnx("%s", why);
    release(slot);
    write_piece(slot, NULL, -error);
}

/* A slot has one piece out at a time, so its stream never asks it to wait. */
static void write_next_piece(struct slot *slot)
{
    int error = pinpool_stream_next(slot->stream, 0, &slot->piece);

    if (error)
        refuse(slot, error, pinpool_last_error());
    else
        write_piece(slot, slot->piece, 0);
}

/* Goes on once the channel has registered the range, or has failed to. */
static void answer(struct slot *slot, pinpool_reg_t *reg, int error, const char *why)
{
    const struct iovec range = {(void *)first_byte(slot->request), be32toh(slot->request->length)};
    struct device *device = slot->client->device;

    if (!error) {
        slot->reg = reg;
        write_piece(slot, &(struct pinpool_piece){range.iov_base, range.iov_len, 0, reg}, 0);
    } else if (error != -EAGAIN && error != -E2BIG) {
        refuse(slot, error, why);
    } else if ((error = pinpool_stream_open(device->pool, &range, 1, 0, &slot->stream))) {
        refuse(slot, error, pinpool_last_error());
    } else {
        device->streams++;
        write_next_piece(slot);
    }
}

static void serve(struct slot *slot, size_t received)
{
    uint32_t blob = be32toh(slot->request->blob);
    uint32_t length = be32toh(slot->request->length);
    pinpool_reg_t *reg = NULL;

    if (received != sizeof *slot->request || blob >= BLOB_COUNT || length == 0 ||
        (uint64_t)be32toh(slot->request->offset) + length > blob_sizes[blob]) {
        write_piece(slot, NULL, ERANGE);
        return;
    }
    /* The huge blob is registered already, and another ordering would need a region of its own. */
    unsigned access = blob == HUGE_BLOB ? 0 : IBV_ACCESS_RELAXED_ORDERING;
    int error = pinpool_verbs_submit(slot->client->device->channel, first_byte(slot->request),
                                     length, access, slot, &reg);
    if (error != -EINPROGRESS) /* or else on_pins() goes on */
        answer(slot, reg, error, pinpool_last_error());
}

static void on_pins(evutil_socket_t fd, short what, void *argument)
{
    const struct device *device = argument;
    struct pinpool_completion done = {.struct_size = sizeof done};

    (void)fd, (void)what;
    while (pinpool_collect(device->channel, &done) == 0) {
        if (done.context) /* a pin ahead has none */
            answer(done.context, done.reg, done.error, done.message);
    }
}

static int await_request(struct slot *slot)
{
    return rdma_post_recv(slot->client->id, slot, slot->request, sizeof *slot->request,
                          pinpool_verbs_mr(slot->client->device->inbox_reg));
}

static void on_transfer(const struct ibv_wc *transfer)
{
    struct slot *slot = (struct slot *)(uintptr_t)transfer->wr_id;

    if (transfer->status == IBV_WC_SUCCESS && slot->stream && !is_last(slot, slot->piece)) {
        check(pinpool_stream_done(slot->stream, slot->piece, slot->piece->length));
        write_next_piece(slot);
        return;
    }
    release(slot);
    if (transfer->status == IBV_WC_SUCCESS && transfer->opcode == IBV_WC_RECV)
        serve(slot, transfer->byte_len);
    else if (transfer->status != IBV_WC_SUCCESS || await_request(slot) != 0)
        rdma_disconnect(slot->client->id);
}

static void on_transfers(evutil_socket_t fd, short what, void *argument)
{
    const struct device *device = argument;
    struct ibv_wc transfer;
    struct ibv_cq *cq;
    void *unused;

    (void)fd, (void)what;
    while (ibv_get_cq_event(device->transfers, &cq, &unused) == 0) {
        ibv_ack_cq_events(cq, 1);
        ibv_req_notify_cq(cq, 0);
        while (ibv_poll_cq(cq, 1, &transfer) == 1)
            on_transfer(&transfer);
    }
}

/* Connections. */

/* The queue pair goes first, so that the device reads no range that has been released. */
static void drop_client(struct client *client)
{
    if (client->id->qp)
        rdma_destroy_qp(client->id);
    for (struct slot *slot = client->slots; slot < client->slots + SLOTS; slot++) {
        pinpool_cancel(client->device->channel, slot);
        release(slot);
    }
    if (client->cq)
        ibv_destroy_cq(client->cq);
    rdma_destroy_id(client->id);
    *client = (struct client){0};
}

static int set_up_client(struct client *client)
{
    struct ibv_qp_init_attr queues = {
        .cap = {SLOTS, SLOTS, 1, 1, 0}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};

    client->cq = ibv_create_cq(client->id->verbs, SLOTS, NULL, client->device->transfers, 0);
    queues.send_cq = queues.recv_cq = client->cq;
    if (!client->cq || ibv_req_notify_cq(client->cq, 0) != 0 ||
        rdma_create_qp(client->id, client->device->pd, &queues) != 0)
        return -1;
    for (size_t i = 0; i < SLOTS; i++) {
        client->slots[i] =
            (struct slot){.client = client, .request = &inbox[(client - clients) * SLOTS + i]};
        if (await_request(&client->slots[i]) != 0)
            return -1;
    }
    return rdma_accept(client->id, &(struct rdma_conn_param){.rnr_retry_count = 7});
}

static void add_client(struct rdma_cm_id *id)
{
    struct device *device = devices;
    struct client *client = clients;

    while (device < devices + device_count && device->pd->context != id->verbs)
        device++;
    while (client < clients + MOST_CLIENTS && client->id)
        client++;
    if (device == devices + device_count || client == clients + MOST_CLIENTS) {
        warnx("refusing a client: its device is not served, or there are too many");
        rdma_reject(id, NULL, 0);
        rdma_destroy_id(id);
        return;
    }
    *client = (struct client){.id = id, .device = device};
    id->context = client;
    if (set_up_client(client) != 0) {
        warn("cannot accept a client");
        drop_client(client);
    }
}

static void on_connections(evutil_socket_t fd, short what, void *connections)
{
    struct rdma_cm_event *event;

    (void)fd, (void)what;
    while (rdma_get_cm_event(connections, &event) == 0) {
        enum rdma_cm_event_type type = event->event;
        struct rdma_cm_id *id = event->id;

        rdma_ack_cm_event(event);
        if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
            add_client(id);
        else if (type != RDMA_CM_EVENT_ESTABLISHED && id->context)
            drop_client(id->context);
    }
}

/* Starting and ending. */

static void watch(int fd, short what, event_callback_fn callback, void *argument)
{
    struct event *event = event_new(base, fd, (short)(what | EV_PERSIST), callback, argument);

    if (!event || (what == EV_READ && evutil_make_socket_nonblocking(fd) != 0) ||
        event_add(event, NULL) != 0)
        errx(EXIT_FAILURE, "cannot add an event to the loop");
    events[event_count++] = event;
}

static void open_device(struct ibv_context **contexts, const char *name)
{
    static const char *const params[] = {"mpool_base_defer_unpin=true", "mpool_base_hugetlb=prefer",
                                         NULL};
    struct device *device = &devices[device_count++];
    int fd;

    while (*contexts && strcmp(ibv_get_device_name((*contexts)->device), name) != 0)
        contexts++;
    if (!*contexts)
        errx(EXIT_FAILURE, "there is no RDMA device %s", name);
    if (!(device->pd = ibv_alloc_pd(*contexts)) ||
        !(device->transfers = ibv_create_comp_channel(*contexts)))
        err(EXIT_FAILURE, "cannot set up %s", name);
    check(pinpool_verbs_open(device->pd, params, &device->pool));
    if (device != devices)
        check(pinpool_mirror_blocks(devices->pool, device->pool));
    check(pinpool_channel_open(device->pool, &device->channel, &fd));
    watch(fd, EV_READ, on_pins, device);
    watch(device->transfers->fd, EV_READ, on_transfers, device);
}

static void *allocate_registered(size_t size)
{
    void *block;

    check(pinpool_alloc(devices->pool, size, 0, &block));
    return block;
}

static void set_up_memory(void)
{
    const size_t inbox_size = sizeof *inbox * MOST_CLIENTS * SLOTS;

    for (size_t blob = 0; blob < BLOB_COUNT; blob++) {
        size_t size = blob_sizes[blob];
        unsigned char *bytes = blob == HUGE_BLOB ? allocate_registered(size) : malloc(size);

        if (!bytes)
            err(EXIT_FAILURE, "cannot allocate a blob");
        for (size_t offset = 0; offset < size; offset++)
            bytes[offset] = blob_byte(blob, offset);
        blobs[blob] = bytes;
    }
    inbox = allocate_registered(inbox_size);
    for (struct device *device = devices; device < devices + device_count; device++) {
        check(pinpool_verbs_register(device->pool, inbox, inbox_size, IBV_ACCESS_LOCAL_WRITE,
                                     &device->inbox_reg));
        /* Every client begins with the first blob, so that is pinned ahead. */
        int error = pinpool_verbs_submit(device->channel, blobs[0], blob_sizes[0],
                                         IBV_ACCESS_RELAXED_ORDERING, NULL, NULL);
        check(error == -EINPROGRESS ? 0 : error);
    }
}

static struct rdma_cm_id *listen_on(const char *port)
{
    struct rdma_addrinfo hints = {.ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
    struct rdma_event_channel *connections = rdma_create_event_channel();
    struct rdma_addrinfo *address;
    struct rdma_cm_id *id;

    if (!connections || rdma_getaddrinfo(NULL, port, &hints, &address) != 0 ||
        rdma_create_id(connections, &id, NULL, RDMA_PS_TCP) != 0 ||
        rdma_bind_addr(id, address->ai_src_addr) != 0 || rdma_listen(id, MOST_CLIENTS) != 0)
        err(EXIT_FAILURE, "cannot listen on port %s", port);
    rdma_freeaddrinfo(address);
    watch(connections->fd, EV_READ, on_connections, connections);
    return id;
}

static void close_device(struct device *device)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    check(pinpool_get_stats(device->pool, &stats));
    printf("%s: %" PRIu64 " hits, %" PRIu64 " misses, %" PRIu64 " streams\n",
           ibv_get_device_name(device->pd->context->device), stats.hits, stats.misses,
           device->streams);
    check(pinpool_channel_close(device->channel));
    check(pinpool_deregister(device->inbox_reg));
    check(pinpool_close(device->pool));
    ibv_destroy_comp_channel(device->transfers);
    ibv_dealloc_pd(device->pd);
}

static void on_signal(evutil_socket_t number, short what, void *unused)
{
    (void)number, (void)what, (void)unused;
    event_base_loopbreak(base);
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 2 + MOST_DEVICES)
        errx(2, "usage: blob_server PORT DEVICE... (at most %d)", MOST_DEVICES);
    struct ibv_context **contexts = rdma_get_devices(NULL);
    if (!contexts || !(base = event_base_new()))
        errx(EXIT_FAILURE, "there is no RDMA device, or no event loop");
    for (int i = 2; i < argc; i++)
        open_device(contexts, argv[i]);
    set_up_memory();
    struct rdma_cm_id *listener = listen_on(argv[1]);
    watch(SIGINT, EV_SIGNAL, on_signal, NULL);
    watch(SIGTERM, EV_SIGNAL, on_signal, NULL);
    printf("listening on port %d\n", be16toh(rdma_get_src_port(listener)));
    (void)fflush(stdout);

    int result = event_base_dispatch(base);

    while (event_count)
        event_free(events[--event_count]);
    for (struct client *client = clients; client < clients + MOST_CLIENTS; client++) {
        if (client->id)
            drop_client(client);
    }
    while (device_count)
        close_device(&devices[--device_count]);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

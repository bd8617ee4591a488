/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * blob_client ADDRESS PORT [ROUNDS]: reads every blob of blob_server in ranges of many lengths, and
 * verifies each byte. It has no event loop, so it uses the calls that wait.
 *
 *     cc blob_client.c $(pkg-config --cflags --libs pinpool librdmacm libibverbs)
 */
#include "blobs.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <pinpool/verbs.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_RANGE_BITS = 18 };

/* A request that has not been answered. Its tag is its place in the table. */
static struct range {
    size_t blob;
    size_t offset;
    size_t length;
    unsigned char *bytes; /* NULL while this place is free */
    pinpool_reg_t *reg;
} ranges[CLIENT_DEPTH];

static struct rdma_cm_id *id;
static pinpool_t *pool;
static size_t unanswered;
static size_t verified_bytes;

static void check(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s", pinpool_last_error());
}

static void connect_to(const char *host, const char *port)
{
    struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP};
    struct ibv_qp_init_attr queues = {.cap = {1, CLIENT_DEPTH, 1, 1, sizeof(struct blob_request)},
                                      .sq_sig_all = 1};
    struct rdma_conn_param retries = {.retry_count = 7, .rnr_retry_count = 7};
    struct rdma_addrinfo *address;

    if (rdma_getaddrinfo(host, port, &hints, &address) != 0 ||
        rdma_create_ep(&id, address, NULL, &queues) != 0 || rdma_connect(id, &retries) != 0)
        err(EXIT_FAILURE, "cannot connect to %s, port %s", host, port);
    rdma_freeaddrinfo(address);
}

static void verify(const struct range *range, int error)
{
    bool exists = range->offset + range->length <= blob_sizes[range->blob];

    if (error != (exists ? 0 : ERANGE))
        errx(EXIT_FAILURE, "for %zu bytes at %zu of blob %zu the server says: %s", range->length,
             range->offset, range->blob, strerror(error));
    for (size_t i = 0; exists && i < range->length; i++, verified_bytes++) {
        if (range->bytes[i] != blob_byte(range->blob, range->offset + i))
            errx(EXIT_FAILURE, "byte %zu of blob %zu is wrong", range->offset + i, range->blob);
    }
}

static void take_answer(void)
{
    struct ibv_wc received;

    if (rdma_get_recv_comp(id, &received) != 1 || received.status != IBV_WC_SUCCESS)
        errx(EXIT_FAILURE, "the connection broke while waiting for an answer");
    uint32_t answer = be32toh(received.imm_data);
    if (answer >> 16 >= CLIENT_DEPTH || !ranges[answer >> 16].bytes)
        errx(EXIT_FAILURE, "the server answered a request that was not made");
    struct range *range = &ranges[answer >> 16];

    verify(range, (uint16_t)answer);
    check(pinpool_deregister(range->reg));
    free(range->bytes);
    range->bytes = NULL;
    unanswered--;
}

static void send_request(const struct range *range)
{
    struct blob_request request = {.address = htobe64((uintptr_t)range->bytes),
                                   .rkey = htobe32(pinpool_verbs_mr(range->reg)->rkey),
                                   .blob = htobe32(range->blob),
                                   .offset = htobe32(range->offset),
                                   .length = htobe32(range->length),
                                   .tag = htobe16(range - ranges)};
    struct ibv_wc sent;

    if (rdma_post_recvv(id, NULL, NULL, 0) != 0 ||
        rdma_post_send(id, NULL, &request, sizeof request, NULL, IBV_SEND_INLINE) != 0 ||
        rdma_get_send_comp(id, &sent) != 1 || sent.status != IBV_WC_SUCCESS)
        errx(EXIT_FAILURE, "the connection broke while sending a request");
    unanswered++;
}

static void ask_for(size_t blob, size_t offset, size_t length)
{
    struct range *range = ranges;

    if (unanswered == CLIENT_DEPTH)
        take_answer();
    while (range->bytes)
        range++;
    *range = (struct range){blob, offset, length, malloc(length), NULL};
    if (!range->bytes)
        err(EXIT_FAILURE, "cannot allocate a buffer");
    for (size_t i = 0; i < length; i++) /* so that a byte that is not written is wrong */
        range->bytes[i] = ~blob_byte(blob, offset + i);
    check(pinpool_verbs_register(pool, range->bytes, length,
                                 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &range->reg));
    send_request(range);
}

static void read_blob(size_t blob)
{
    for (size_t offset = 0, length; offset < blob_sizes[blob]; offset += length) {
        length = 1 + random() % (1L << (LONGEST_RANGE_BITS - random() % 8));
        if (length > blob_sizes[blob] - offset)
            length = blob_sizes[blob] - offset;
        ask_for(blob, offset, length);
    }
    ask_for(blob, blob_sizes[blob] - 1, 2); /* which the server must refuse */
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long rounds = argc == 4 ? strtol(argv[3], &end, 10) : 1;

    if (argc < 3 || argc > 4 || rounds < 1 || (end && *end))
        errx(2, "usage: blob_client ADDRESS PORT [ROUNDS]");
    connect_to(argv[1], argv[2]);
    /* The server is trusted with keys that outlive a read. Otherwise each read would register. */
    check(
        pinpool_verbs_open(id->pd, (const char *[]){"mpool_base_trusted_peers=true", NULL}, &pool));
    for (; rounds; rounds--) {
        for (size_t blob = 0; blob < BLOB_COUNT; blob++)
            read_blob(blob);
    }
    while (unanswered)
        take_answer();
    printf("%zu bytes verified over %s\n", verified_bytes, ibv_get_device_name(id->verbs->device));
    rdma_disconnect(id);
    check(pinpool_close(pool));
    rdma_destroy_ep(id);
    return EXIT_SUCCESS;
}

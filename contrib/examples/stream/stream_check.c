/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * stream_check PORT MIB FILE: the peer of stream_send. It receives one message and checks each
 * byte. It is a plain verbs program, since a stream asks nothing of the other end.
 *
 *     cc stream_check.c $(pkg-config --cflags --libs librdmacm libibverbs)
 */
#include "message.h"

#include <endian.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>

static char inbox[DEPTH][LONGEST_SEND];
static size_t pattern_size;
static struct iovec file;

static struct rdma_cm_id *await_sender(const char *port)
{
    struct rdma_addrinfo hints = {.ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
    struct ibv_qp_init_attr queues = {.cap = {1, DEPTH, 1, 1, 0}};
    struct rdma_addrinfo *address;
    struct rdma_cm_id *listener;
    struct rdma_cm_id *id;

    if (rdma_getaddrinfo(NULL, port, &hints, &address) != 0 ||
        rdma_create_ep(&listener, address, NULL, &queues) != 0 || rdma_listen(listener, 1) != 0)
        err(EXIT_FAILURE, "cannot listen on port %s", port);
    rdma_freeaddrinfo(address);
    printf("listening on port %d\n", be16toh(rdma_get_src_port(listener)));
    (void)fflush(stdout);
    if (rdma_get_request(listener, &id) != 0)
        err(EXIT_FAILURE, "cannot take a connection");
    return id;
}

static void post_receive(struct rdma_cm_id *id, char *buffer, struct ibv_mr *mr)
{
    if (rdma_post_recv(id, buffer, buffer, LONGEST_SEND, mr) != 0)
        err(EXIT_FAILURE, "cannot post a receive");
}

static void verify(const char *bytes, size_t length, size_t offset)
{
    static uint64_t words[LONGEST_SEND / sizeof(uint64_t) + 1];
    size_t of_pattern = offset < pattern_size ? pattern_size - offset : 0;

    if (length > pattern_size + file.iov_len - offset)
        errx(EXIT_FAILURE, "the message is too long");
    if (of_pattern > length)
        of_pattern = length;
    for (size_t i = 0; i <= (of_pattern + sizeof *words - 1) / sizeof *words; i++)
        words[i] = pattern_word(offset / sizeof *words + i);
    if (memcmp(bytes, (char *)words + offset % sizeof *words, of_pattern) != 0 ||
        (length > of_pattern &&
         memcmp(bytes + of_pattern, (char *)file.iov_base + (offset + of_pattern - pattern_size),
                length - of_pattern) != 0))
        errx(EXIT_FAILURE, "some of the %zu bytes at %zu are wrong", length, offset);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: stream_check PORT MIB FILE");
    pattern_size = parse_mib(argv[2]);
    file = map_privately(argv[3]);
    struct rdma_cm_id *id = await_sender(argv[1]);
    struct ibv_mr *mr = rdma_reg_msgs(id, inbox, sizeof inbox);
    if (!mr)
        err(EXIT_FAILURE, "cannot register the inbox");
    for (size_t i = 0; i < DEPTH; i++)
        post_receive(id, inbox[i], mr);
    if (rdma_accept(id, NULL) != 0)
        err(EXIT_FAILURE, "cannot accept the connection");
    /* A send that finds no receive posted is tried again after 10 us, and not after 655 ms. */
    ibv_modify_qp(id->qp, &(struct ibv_qp_attr){.min_rnr_timer = 1}, IBV_QP_MIN_RNR_TIMER);

    size_t verified = 0;
    while (verified < pattern_size + file.iov_len) {
        struct ibv_wc received;

        if (rdma_get_recv_comp(id, &received) != 1 || received.status != IBV_WC_SUCCESS)
            errx(EXIT_FAILURE, "the connection broke after %zu bytes", verified);
        char *buffer = (char *)(uintptr_t)received.wr_id;
        verify(buffer, received.byte_len, verified);
        verified += received.byte_len;
        post_receive(id, buffer, mr);
    }
    printf("%zu bytes verified\n", verified);

    /* The sender disconnects once it has its last acknowledgement. */
    struct rdma_cm_event *disconnection;
    return rdma_get_cm_event(id->channel, &disconnection) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

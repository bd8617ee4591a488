/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * stream_send ADDRESS PORT MIB FILE: sends a heap buffer of that size and a mapped file to
 * stream_check, as one message. Both may be far larger than `ulimit -l`.
 *
 *     cc stream_send.c $(pkg-config --cflags --libs pinpool librdmacm libibverbs)
 */
#include "message.h"

#include <errno.h>
#include <pinpool/verbs.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>

static void check(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s", pinpool_last_error());
}

static void send_message(struct rdma_cm_id *id, pinpool_t *pool, const struct iovec *iov,
                         size_t count)
{
    pinpool_stream_t *stream;
    int in_flight = 0;

    check(pinpool_stream_open(pool, iov, count, 0, &stream));
    for (;;) {
        const struct pinpool_piece *piece;
        struct ibv_wc sent;

        for (; in_flight < DEPTH; in_flight++) {
            int error = pinpool_stream_next(stream, LONGEST_SEND, &piece);
            if (error == -EAGAIN || error == -ENODATA)
                break;
            check(error);
            if (rdma_post_send(id, (void *)piece, piece->addr, piece->length,
                               pinpool_verbs_mr(piece->reg), IBV_SEND_SIGNALED) != 0)
                err(EXIT_FAILURE, "cannot post a send");
        }
        if (in_flight == 0) /* -EAGAIN comes only while a piece is out, so this is the end */
            break;
        if (rdma_get_send_comp(id, &sent) != 1 || sent.status != IBV_WC_SUCCESS)
            errx(EXIT_FAILURE, "the connection broke");
        piece = (const struct pinpool_piece *)(uintptr_t)sent.wr_id;
        check(pinpool_stream_done(stream, piece, piece->length));
        in_flight--;
    }
    check(pinpool_stream_close(stream));
}

static struct rdma_cm_id *connect_to(const char *host, const char *port)
{
    struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP};
    struct ibv_qp_init_attr queues = {.cap = {DEPTH, 1, 1, 1, 0}};
    struct rdma_conn_param retries = {.retry_count = 7, .rnr_retry_count = 7};
    struct rdma_addrinfo *address;
    struct rdma_cm_id *id;

    if (rdma_getaddrinfo(host, port, &hints, &address) != 0 ||
        rdma_create_ep(&id, address, NULL, &queues) != 0 || rdma_connect(id, &retries) != 0)
        err(EXIT_FAILURE, "cannot connect to %s, port %s", host, port);
    rdma_freeaddrinfo(address);
    return id;
}

static long anonymous_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = -1;

    while (status && kib < 0 && fgets(line, sizeof line, status))
        (void)sscanf(line, "RssAnon: %ld", &kib);
    if (kib < 0 || fclose(status) != 0)
        errx(EXIT_FAILURE, "cannot read RssAnon in /proc/self/status");
    return kib;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: stream_send ADDRESS PORT MIB FILE");
    size_t size = parse_mib(argv[3]);
    uint64_t *words = malloc(size);
    if (!words)
        err(EXIT_FAILURE, "cannot allocate %s MiB", argv[3]);
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = pattern_word(i);
    const struct iovec message[] = {{words, size}, map_privately(argv[4])};

    struct rdma_cm_id *id = connect_to(argv[1], argv[2]);
    pinpool_t *pool;
    check(pinpool_verbs_open(id->pd, NULL, &pool));
    long before = anonymous_kib();
    send_message(id, pool, message, 2);
    printf("sent; anonymous memory grew by %ld KiB\n", anonymous_kib() - before);

    rdma_disconnect(id);
    check(pinpool_close(pool));
    rdma_destroy_ep(id);
    free(words);
    return EXIT_SUCCESS;
}

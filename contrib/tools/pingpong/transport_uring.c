/* SPDX-License-Identifier: BSD-3-Clause */
/* Fixed reads and writes on the channel: the kernel copies from and to the pinned pages. */
#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/transport.h"
#include "opal/util/compiler.h"

#include <liburing.h>
#include <pinpool/uring.h>

#define LONGEST_REQUEST ((size_t)1 << 30)

static int wait_for_completion(struct io_uring *ring, const struct channel *channel, int *result)
{
    struct __kernel_timespec wait = {.tv_sec = WAIT_MS / 1000};
    struct io_uring_cqe *completion;
    uint64_t silence = 0;
    int error;

    while ((error = io_uring_wait_cqe_timeout(ring, &completion, &wait)) != 0) {
        if (error != -ETIME && error != -EINTR) {
            errno = -error;
            return fail_to("wait on the io_uring");
        }
        /* This ends the request, which must not outlive the registration that it uses. */
        if (error == -ETIME && ++silence >= channel->timeout)
            shutdown(channel->fd, SHUT_RDWR);
    }
    *result = completion->res;
    io_uring_cqe_seen(ring, completion);
    return silence >= channel->timeout ? fail_peer_silent(channel) : 0;
}

static int move_piece(struct link *link, const struct piece *piece, bool outward)
{
    struct io_uring *ring = pinpool_uring_ring(link->endpoint->pool);
    int index = pinpool_uring_index(piece->reg);

    for (size_t done = 0; done < piece->length;) {
        struct io_uring_sqe *request = io_uring_get_sqe(ring);
        unsigned length = (unsigned)PP_MIN(piece->length - done, LONGEST_REQUEST);
        if (outward)
            io_uring_prep_write_fixed(request, link->channel.fd, piece->start + done, length, 0,
                                      index);
        else
            io_uring_prep_read_fixed(request, link->channel.fd, piece->start + done, length, 0,
                                     index);
        int result = io_uring_submit(ring);
        if (result < 0)
            return fail_stream(-result);
        int error = wait_for_completion(ring, &link->channel, &result);
        if (error)
            return error;
        if (result <= 0)
            return fail_stream(-result);
        done += (size_t)result;
    }
    return 0;
}

static int send_piece(struct link *link, const struct piece *piece)
{
    return move_piece(link, piece, true);
}

static int receive_piece(struct link *link, const struct piece *piece)
{
    return move_piece(link, piece, false);
}

const struct transport uring_transport = {
    .name = "io_uring",
    .carrier = CARRIER_SOCKET,
    .send = send_piece,
    .receive = receive_piece,
};

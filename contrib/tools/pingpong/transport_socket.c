/* SPDX-License-Identifier: BSD-3-Clause */
/* A plain socket, for mlock and for any pin component that gives no handle to send through. */
#include "contrib/tools/pingpong/transport.h"

static int send_piece(struct link *link, const struct piece *piece)
{
    return channel_write(&link->channel, piece->start, piece->length);
}

static int receive_piece(struct link *link, const struct piece *piece)
{
    return channel_read(&link->channel, piece->start, piece->length);
}

const struct transport socket_transport = {
    .name = "socket",
    .carrier = CARRIER_SOCKET,
    .send = send_piece,
    .receive = receive_piece,
};

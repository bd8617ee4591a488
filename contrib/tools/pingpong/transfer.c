/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The modes compare registering with copying, so a message is registered whole or is all copied. If
 * the pool refuses it, a stream takes over. A program that only wants its messages moved needs
 * nothing but move_by_stream().
 */
#include "contrib/tools/pingpong/transfer.h"

#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/link.h"
#include "opal/util/compiler.h"

#include <string.h>

static int move(struct link *link, enum direction direction, const struct piece *piece)
{
    const struct transport *transport = link->endpoint->transport;

    return direction == SEND ? transport->send(link, piece) : transport->receive(link, piece);
}

static int move_by_copying(struct link *link, enum direction direction, char *next, size_t left)
{
    while (left) {
        struct piece piece = {link->bounce, PP_MIN(left, link->bounce_size), link->bounce_reg,
                              left};
        if (direction == SEND)
            memcpy(piece.start, next, piece.length);
        int error = move(link, direction, &piece);
        if (error)
            return error;
        if (direction == RECEIVE)
            memcpy(next, piece.start, piece.length);
        next += piece.length;
        left -= piece.length;
    }
    return 0;
}

static int move_by_stream(struct link *link, enum direction direction, char *message, size_t size,
                          unsigned flags, struct tally *tally)
{
    const struct iovec whole = {message, size};
    pinpool_stream_t *stream = NULL;
    bool bounced = false;
    int error = check_pool(pinpool_stream_open(link->endpoint->pool, &whole, 1, flags, &stream));

    for (size_t left = size; left && !error;) {
        const struct pinpool_piece *next;

        error = check_pool(pinpool_stream_next(stream, 0, &next));
        if (error)
            break;
        bounced |= next->addr != message + next->offset;
        error = move(link, direction, &(struct piece){next->addr, next->length, next->reg, left});
        left -= next->length;
        if (!error)
            error = check_pool(pinpool_stream_done(stream, next, next->length));
    }
    pinpool_stream_close(stream);
    tally->bounced += bounced;
    tally->split += !bounced;
    return error;
}

int transfer(struct link *link, enum direction direction, char *message, size_t size,
             enum mode mode, struct tally *tally)
{
    unsigned flags = (direction == RECEIVE ? RECEIVE_RIGHTS : 0) |
                     (mode == MODE_UNCACHED ? PINPOOL_CACHE_BYPASS : 0);
    struct piece piece = {.start = message, .length = size, .message_left = size};

    if (mode == MODE_COPIED)
        return move_by_copying(link, direction, message, size);
    int error = pinpool_register(link->endpoint->pool, message, size, flags, &piece.reg);
    if (error == -EAGAIN || error == -E2BIG)
        return move_by_stream(link, direction, message, size, flags, tally);
    if (error)
        return check_pool(error);
    error = move(link, direction, &piece);
    pinpool_deregister(piece.reg);
    return error;
}

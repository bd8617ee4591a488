/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pattern to copy: register just before a transfer and release just after it, and leave the
 * keeping to the pool. A refusal is no error. Go on with less, and in the end copy through memory
 * that was registered beforehand. Never wait for room: the peer may be waiting for it too.
 */
#include "contrib/tools/pingpong/transfer.h"

#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/link.h"
#include "opal/util/compiler.h"

#include <string.h>

/* Pinning and unpinning less than this at a time costs more than copying it. */
#define SMALLEST_PIECE ((size_t)64 << 10)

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

/* Halves the piece until it is granted. -EAGAIN once copying would be better. */
static int register_piece(struct link *link, unsigned flags, struct piece *piece)
{
    for (;;) {
        int error =
            pinpool_register(link->endpoint->pool, piece->start, piece->length, flags, &piece->reg);
        if (error != -EAGAIN && error != -E2BIG)
            return check_pool(error);
        piece->length -= piece->length / 2;
        if (piece->length < SMALLEST_PIECE)
            return -EAGAIN;
    }
}

int transfer(struct link *link, enum direction direction, char *message, size_t size,
             enum mode mode, struct tally *tally)
{
    unsigned flags = (direction == RECEIVE ? RECEIVE_RIGHTS : 0) |
                     (mode == MODE_UNCACHED ? PINPOOL_CACHE_BYPASS : 0);
    struct piece piece = {.start = message, .length = size, .message_left = size};

    if (mode == MODE_COPIED)
        return move_by_copying(link, direction, message, size);
    while (piece.message_left) {
        piece.length = PP_MIN(piece.length, piece.message_left);
        int error = register_piece(link, flags, &piece);
        if (error == -EAGAIN) {
            tally->bounced++;
            return move_by_copying(link, direction, piece.start, piece.message_left);
        }
        if (error)
            return error;
        error = move(link, direction, &piece);
        pinpool_deregister(piece.reg);
        if (error)
            return error;
        piece.start += piece.length;
        piece.message_left -= piece.length;
    }
    tally->split += piece.length < size;
    return 0;
}

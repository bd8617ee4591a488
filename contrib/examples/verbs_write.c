/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pool under an existing verbs program. Where that called ibv_reg_mr() and ibv_dereg_mr() for
 * each message, it now opens a stream at each end, and so no longer fails if a message is more than
 * can be pinned. Try it under `ulimit -l 512`.
 *
 *     cc verbs_write.c loopback.c $(pkg-config --cflags --libs pinpool libibverbs)
 */
#include "loopback.h"

#include <errno.h>
#include <pinpool/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_MESSAGE = 1024 * 1024 };

static struct loopback connection;
static pinpool_t *pool;

static void check(int result)
{
    if (result == 0)
        return;
    (void)fprintf(stderr, "verbs_write: %s\n", pinpool_last_error());
    exit(EXIT_FAILURE);
}

static pinpool_stream_t *open_stream(char *message, size_t length, unsigned access)
{
    pinpool_stream_t *stream;

    check(pinpool_stream_open(pool, &(struct iovec){message, length}, 1, access, &stream));
    return stream;
}

/* The two ends may cut the message differently, so each target is filled from its own sources. */
static void fill(const struct pinpool_piece *target, pinpool_stream_t *outgoing)
{
    for (size_t done = 0; done < target->length;) {
        const struct pinpool_piece *source;

        check(pinpool_stream_next(outgoing, target->length - done, &source));
        loopback_write(&connection, source->addr, pinpool_verbs_mr(source->reg)->lkey,
                       (char *)target->addr + done, pinpool_verbs_mr(target->reg)->rkey,
                       source->length);
        done += source->length;
        check(pinpool_stream_done(outgoing, source, source->length));
    }
}

static void write_message(char *to, char *from, size_t length)
{
    pinpool_stream_t *outgoing = open_stream(from, length, 0);
    pinpool_stream_t *incoming = open_stream(to, length, IBV_ACCESS_REMOTE_WRITE);
    const struct pinpool_piece *target;
    int error;

    while ((error = pinpool_stream_next(incoming, 0, &target)) == 0) {
        fill(target, outgoing);
        check(pinpool_stream_done(incoming, target, target->length)); /* its key dies here */
    }
    if (error != -ENODATA)
        check(error);
    check(pinpool_stream_close(incoming));
    check(pinpool_stream_close(outgoing));
}

static void send_message(size_t length)
{
    char *from = malloc(length);
    char *to = calloc(1, length);

    if (!from || !to)
        abort();
    for (size_t i = 0; i < length; i++)
        from[i] = (char)((i + length) % 251);
    write_message(to, from, length);
    printf("%zu bytes: %s\n", length, memcmp(to, from, length) == 0 ? "intact" : "damaged");
    free(from); /* the pool notices, and drops what it cached */
    free(to);
}

int main(void)
{
    connection = loopback_open();
    check(pinpool_verbs_open(connection.pd, NULL, &pool));
    for (size_t length = 1024; length <= LARGEST_MESSAGE; length *= 4)
        send_message(length);
    check(pinpool_close(pool));
    loopback_close(&connection);
    return EXIT_SUCCESS;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pool under an existing verbs program. Where that called ibv_reg_mr() and ibv_dereg_mr() for
 * each message, it now asks the pool; and when nothing more can be pinned, it copies through a
 * small buffer instead of failing. Try it under `ulimit -l 512`.
 *
 *     cc verbs_write.c loopback.c $(pkg-config --cflags --libs pinpool libibverbs)
 */
#include "loopback.h"

#include <errno.h>
#include <pinpool/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BOUNCE_SIZE = 16 * 1024, LARGEST_MESSAGE = 1024 * 1024 };

static struct loopback connection;
static pinpool_t *pool;
static char *bounce; /* one half for each end */
static pinpool_reg_t *bounce_reg;

static void check(int result)
{
    if (result == 0)
        return;
    (void)fprintf(stderr, "verbs_write: %s\n", pinpool_last_error());
    exit(EXIT_FAILURE);
}

static int write_directly(char *to, char *from, size_t length)
{
    pinpool_reg_t *source;
    pinpool_reg_t *target;
    int error = pinpool_verbs_register(pool, from, length, 0, &source);

    if (error)
        return error;
    error = pinpool_verbs_register(pool, to, length, IBV_ACCESS_REMOTE_WRITE, &target);
    if (!error) {
        loopback_write(&connection, from, pinpool_verbs_mr(source)->lkey, to,
                       pinpool_verbs_mr(target)->rkey, length);
        pinpool_deregister(target); /* it stays pinned for the next message */
    }
    pinpool_deregister(source);
    return error;
}

static void write_by_copying(char *to, const char *from, size_t length)
{
    const struct ibv_mr *mr = pinpool_verbs_mr(bounce_reg);

    for (size_t done = 0; done < length; done += BOUNCE_SIZE) {
        size_t piece = length - done < BOUNCE_SIZE ? length - done : BOUNCE_SIZE;
        memcpy(bounce, from + done, piece);
        loopback_write(&connection, bounce, mr->lkey, bounce + BOUNCE_SIZE, mr->rkey, piece);
        memcpy(to + done, bounce + BOUNCE_SIZE, piece);
    }
}

static void send_message(size_t length)
{
    char *from = malloc(length);
    char *to = calloc(1, length);

    if (!from || !to)
        abort();
    for (size_t i = 0; i < length; i++)
        from[i] = (char)((i + length) % 251);

    int error = write_directly(to, from, length);
    if (error == -EAGAIN || error == -E2BIG)
        write_by_copying(to, from, length);
    else
        check(error);

    printf("%zu bytes %s: %s\n", length, error ? "copied" : "written directly",
           memcmp(to, from, length) == 0 ? "intact" : "damaged");
    free(from); /* the pool notices, and drops what it cached */
    free(to);
}

int main(void)
{
    const size_t both_halves = (size_t)2 * BOUNCE_SIZE;
    void *block;

    connection = loopback_open();
    /* The only peer is this process, so a key may outlive its message. */
    check(pinpool_verbs_open(connection.pd, (const char *[]){"mpool_base_trusted_peers=true", NULL},
                             &pool));
    /* The fallback gets its memory first, so that it never depends on what is left. */
    check(pinpool_alloc(pool, both_halves, 0, &block));
    check(pinpool_verbs_register(pool, block, both_halves, IBV_ACCESS_REMOTE_WRITE, &bounce_reg));
    bounce = block;

    for (size_t length = 1024; length <= LARGEST_MESSAGE; length *= 4)
        send_message(length);

    check(pinpool_deregister(bounce_reg));
    check(pinpool_close(pool));
    loopback_close(&connection);
    return EXIT_SUCCESS;
}

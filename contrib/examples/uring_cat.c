/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * io_uring file I/O: copies stdin to stdout through an ordinary malloc'd buffer. Each operation
 * registers what it uses; only the first pins, and the rest are hits.
 *
 *     cc uring_cat.c $(pkg-config --cflags --libs pinpool liburing)
 */
#include <liburing.h>
#include <pinpool/uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_SIZE = 256 * 1024 };

#define RING_FLAGS (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN)

static void fail(const char *reason)
{
    (void)fprintf(stderr, "uring_cat: %s\n", reason);
    exit(EXIT_FAILURE);
}

static int run_and_wait(struct io_uring *ring)
{
    struct io_uring_cqe *cqe;
    int result = io_uring_submit(ring);

    if (result < 0 || (result = io_uring_wait_cqe(ring, &cqe)) < 0)
        return result;
    result = cqe->res;
    io_uring_cqe_seen(ring, cqe);
    return result;
}

/* Reads stdin or writes stdout, and returns how many bytes that moved. */
static int transfer(pinpool_t *pool, int fd, char *data, int length)
{
    const __u64 file_position = -1;
    struct io_uring *ring = pinpool_uring_ring(pool);
    struct io_uring_sqe *sqe = io_uring_get_sqe(ring);
    pinpool_reg_t *reg = NULL;

    /* What cannot be pinned still goes through, by the operations that need no fixed buffer. */
    pinpool_register(pool, data, length, PINPOOL_LOCAL_WRITE, &reg);
    if (reg && fd == STDIN_FILENO)
        io_uring_prep_read_fixed(sqe, fd, data, length, file_position, pinpool_uring_index(reg));
    else if (reg)
        io_uring_prep_write_fixed(sqe, fd, data, length, file_position, pinpool_uring_index(reg));
    else if (fd == STDIN_FILENO)
        io_uring_prep_read(sqe, fd, data, length, file_position);
    else
        io_uring_prep_write(sqe, fd, data, length, file_position);

    int result = run_and_wait(ring);
    if (reg)
        pinpool_deregister(reg); /* not before the completion */
    if (result < 0)
        fail(strerror(-result));
    return result;
}

int main(void)
{
    char *buffer = calloc(1, BUFFER_SIZE);
    struct io_uring ring;
    pinpool_t *pool;

    /* Kernels before 6.1 lack the flags. */
    if (!buffer ||
        (io_uring_queue_init(1, &ring, RING_FLAGS) != 0 && io_uring_queue_init(1, &ring, 0) != 0))
        fail("cannot set up io_uring");
    /* A ring could discard memory unseen. Naming the hooks promises that this one will not. */
    if (pinpool_uring_open(&ring, (const char *[]){"monitor=hooks", NULL}, &pool) != 0)
        fail(pinpool_last_error());

    for (int length; (length = transfer(pool, STDIN_FILENO, buffer, BUFFER_SIZE)) > 0;) {
        for (int done = 0; done < length;)
            done += transfer(pool, STDOUT_FILENO, buffer + done, length - done);
        pinpool_progress(pool); /* on such a ring, this is what unpins memory that was freed */
    }

    pinpool_close(pool);
    io_uring_queue_exit(&ring);
    free(buffer);
    return EXIT_SUCCESS;
}

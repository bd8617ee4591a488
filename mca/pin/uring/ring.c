/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/pin/uring/ring.h"

#include "opal/sys/rings.h"
#include "opal/util/descriptor.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OLD_MAX_LENGTH ((size_t)1 << 30)

/* IORING_REGISTER_USE_REGISTERED_RING, from liburing 2.4. */
#define USE_REGISTERED_RING (1U << 31)
/* A thread has 16 registered rings. The highest numbers stand for them; no descriptor gets there.
 */
#define FIRST_REGISTERED_FD (INT_MAX - 15)

/* The kernel takes a list of what is allowed. Each opcode in it must be one that the kernel knows.
 */
static int allow(int fd, unsigned operations, unsigned registrations)
{
    struct io_uring_restriction *list = calloc(operations + registrations + 1, sizeof *list);
    unsigned count = 0;

    if (!list)
        return -ENOMEM;
    list[count++] = (struct io_uring_restriction){.opcode = IORING_RESTRICTION_SQE_FLAGS_ALLOWED,
                                                  .sqe_flags = UINT8_MAX};
    for (unsigned op = 0; op < operations; op++) {
        if (op != IORING_OP_MADVISE)
            list[count++] =
                (struct io_uring_restriction){.opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = op};
    }
    for (unsigned op = 0; op < registrations; op++)
        list[count++] = (struct io_uring_restriction){.opcode = IORING_RESTRICTION_REGISTER_OP,
                                                      .register_op = op};
    int error = pp_ring_register(fd, IORING_REGISTER_RESTRICTIONS, list, count);
    free(list);
    return error;
}

/* The program may do I/O on the ring, and a discard made that way would pass the hooks. */
static int forbid_madvise(int fd)
{
    /* Nothing tells how many of these the kernel has, so the count goes down until it is taken. */
    static _Atomic unsigned most_registrations = 64;
    struct io_uring_probe probe = {0};
    unsigned registrations = most_registrations;
    int error = pp_ring_register(fd, IORING_REGISTER_PROBE, &probe, 0);

    if (error)
        return error;
    while ((error = allow(fd, probe.last_op + 1U, registrations)) == -EINVAL && registrations)
        registrations--;
    if (error)
        return error;
    most_registrations = registrations;
    return pp_ring_register(fd, IORING_REGISTER_ENABLE_RINGS, NULL, 0);
}

static int create(struct io_uring *ring, unsigned entries)
{
    struct pp_fd_plugs plugs;
    int error = pp_fd_plug(&plugs, &(int){0}, 1);

    if (error)
        return error;
    error = io_uring_queue_init(entries, ring, IORING_SETUP_R_DISABLED);
    pp_fd_unplug(&plugs);
    if (error)
        return error;
    ring->flags &= ~IORING_SETUP_R_DISABLED;
    error = forbid_madvise(ring->ring_fd);
    if (!error)
        error = pp_fd_adopt(ring->ring_fd);
    if (!error)
        error = io_uring_ring_dontfork(ring);
    if (error) {
        pp_fd_forget(ring->ring_fd);
        io_uring_queue_exit(ring);
    }
    return error;
}

int pp_ring_open(struct io_uring *ring, unsigned entries)
{
    pp_rings_begin_own();
    int error = create(ring, entries);
    pp_rings_end_own();
    return error;
}

void pp_ring_close(struct io_uring *ring)
{
    int fd = ring->ring_fd;

    /* If the program has closed the descriptor, liburing only unmaps, which ends the ring. */
    ring->ring_fd = pp_fd_checked(fd);
    pp_fd_forget(fd);
    io_uring_queue_exit(ring);
}

int pp_ring_fd(const struct io_uring *ring, bool is_own)
{
    return is_own ? pp_fd_checked(ring->ring_fd) : ring->ring_fd;
}

int pp_ring_registered_fd(const struct io_uring *ring)
{
    int index = ring->enter_ring_fd;

    return index >= 0 && index <= INT_MAX - FIRST_REGISTERED_FD ? FIRST_REGISTERED_FD + index : -1;
}

int pp_ring_register(int fd, unsigned opcode, const void *argument, unsigned count)
{
    if (fd >= FIRST_REGISTERED_FD) {
        fd -= FIRST_REGISTERED_FD;
        opcode |= USE_REGISTERED_RING;
    }
    while (syscall(SYS_io_uring_register, fd, opcode, argument, count) < 0) {
        if (errno != EINTR)
            return -errno;
    }
    return 0;
}

void pp_ring_cancel_all(int fd)
{
    const struct io_uring_sync_cancel_reg request = {.flags = IORING_ASYNC_CANCEL_ANY,
                                                     .timeout.tv_sec = 1};

    pp_ring_register(fd, IORING_REGISTER_SYNC_CANCEL, &request, 1);
}

int pp_ring_create_table(int fd, unsigned slots)
{
    struct io_uring_rsrc_register request = {.nr = slots, .flags = IORING_RSRC_REGISTER_SPARSE};
    int error = pp_ring_register(fd, IORING_REGISTER_BUFFERS2, &request, sizeof request);

    if (error != -EINVAL)
        return error;
    /* Before Linux 5.19, empty slots must be spelt out. */
    struct iovec *empty = calloc(slots, sizeof *empty);
    if (!empty)
        return -ENOMEM;
    request = (struct io_uring_rsrc_register){.nr = slots, .data = (uintptr_t)empty};
    error = pp_ring_register(fd, IORING_REGISTER_BUFFERS2, &request, sizeof request);
    free(empty);
    return error;
}

int pp_ring_set_slot(int fd, unsigned slot, void *base, size_t length)
{
    struct iovec buffer = {base, length};
    struct io_uring_rsrc_update2 update = {.offset = slot, .data = (uintptr_t)&buffer, .nr = 1};

    return pp_ring_register(fd, IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof update);
}

/* The kernel looks at a buffer's length (EFAULT) before it sees that its end wraps (EOVERFLOW). */
int pp_ring_probe_slot(int fd, unsigned slot, uint64_t *max_length)
{
    int error = pp_ring_set_slot(fd, slot, (void *)-pp_page_size, OLD_MAX_LENGTH + pp_page_size);

    if (error != -EFAULT && error != -EOVERFLOW)
        return error;
    *max_length = error == -EFAULT ? OLD_MAX_LENGTH : 0;
    return 0;
}

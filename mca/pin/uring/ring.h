/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings and their tables, as the kernel offers them. Calls return 0 or a negative errno. */
#ifndef PP_MCA_PIN_URING_RING_H
#define PP_MCA_PIN_URING_RING_H

#include <liburing.h>
#include <stdbool.h>

#define PP_URING_MAX_SLOTS 16384U /* the kernel's limit */

/* A ring that refuses IORING_OP_MADVISE, and that a forked child neither maps nor keeps open. */
int pp_ring_open(struct io_uring *ring, unsigned entries);
void pp_ring_close(struct io_uring *ring);

/* The descriptor to use. For a ring from pp_ring_open() that the program has closed, -1. */
int pp_ring_fd(const struct io_uring *ring, bool is_own);

/* For a ring whose only descriptor is registered to the calling thread: what to give the calls
   below in place of a descriptor. */
int pp_ring_registered_fd(const struct io_uring *ring);

/* io_uring_register(), which unlike liburing's wrappers is safe beside the ring's user: those may
   go through a descriptor that is registered to one thread. */
int pp_ring_register(int fd, unsigned opcode, const void *argument, unsigned count);

/* Ends all pending I/O, from Linux 6.0 on. */
void pp_ring_cancel_all(int fd);

int pp_ring_create_table(int fd, unsigned slots);
/* NULL and 0 empty the slot. After a failure the slot is as it was. */
int pp_ring_set_slot(int fd, unsigned slot, void *base, size_t length);

/* The longest buffer that a slot takes, or 0 for no limit that matters. Fails if there is no such
   slot, and does not change it. */
int pp_ring_probe_slot(int fd, unsigned slot, uint64_t *max_length);

#endif

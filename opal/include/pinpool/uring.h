/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pools that pin memory as io_uring fixed buffers. A pool changes slots of the ring's buffer table,
 * from any thread, and never touches the submission or completion queue.
 *
 * A ring with IORING_SETUP_SINGLE_ISSUER is called only on its own thread. Call pinpool_progress()
 * from that thread's loop, which unpins what the cache has given up. Other threads may have hits
 * and release; what would pin, unpin or close gives them -EEXIST.
 */
#ifndef PINPOOL_URING_H
#define PINPOOL_URING_H

#include <pinpool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct io_uring;

/* Opens a pool on the caller's ring, which must outlive it. The pool creates the ring's buffer
   table, and removes it at close. -EBUSY if there is one. */
PINPOOL_API int pinpool_uring_open(struct io_uring *ring, const char *const *params,
                                   pinpool_t **pool);

/* The same for a ring whose table is the caller's: the pool uses count empty slots, from first. */
PINPOOL_API int pinpool_uring_open_slots(struct io_uring *ring, unsigned first, unsigned count,
                                         const char *const *params, pinpool_t **pool);

/* The caller's ring, or the pool's own, on which the caller may do I/O until it closes the pool.
   NULL for another kind of pool. */
PINPOOL_API struct io_uring *pinpool_uring_ring(const pinpool_t *pool);

/* The buf_index for fixed reads and writes, until reg is released. reg is from a uring pool. */
PINPOOL_API int pinpool_uring_index(const pinpool_reg_t *reg);

#ifdef __cplusplus
}
#endif

#endif

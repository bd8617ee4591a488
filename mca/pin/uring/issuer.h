/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The issuer: the one thread that may call a ring which has IORING_SETUP_SINGLE_ISSUER, or whose
 * only descriptor is registered to a thread.
 */
#ifndef PP_MCA_PIN_URING_ISSUER_H
#define PP_MCA_PIN_URING_ISSUER_H

#include <liburing.h>
#include <stdbool.h>

struct pp_issuer {
    const struct io_uring *ring; /* NULL if any thread may call the ring */
    _Atomic uint64_t thread;     /* 0 until it is known */
};

/* On a thread that may call the ring. */
void pp_issuer_init(struct pp_issuer *issuer, const struct io_uring *ring);
/* Whether this thread may call the ring. It neither allocates nor takes a lock. */
bool pp_issuer_is_caller(struct pp_issuer *issuer);

#endif

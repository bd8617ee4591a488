/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The issuer is the thread that created the ring, and no other can open a pool on it. But a ring
 * that starts with IORING_SETUP_R_DISABLED is open to all threads until one enables it, which makes
 * that one the issuer. Nobody tells the pool of that. So until the issuer is known, each thread
 * asks the kernel, with calls that change nothing.
 */
#include "mca/pin/uring/issuer.h"

#include "mca/pin/uring/ring.h"
#include "opal/util/compiler.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Unlike a pthread_t or a thread id, this is never given to a later thread. */
static uint64_t this_thread(void)
{
    static _Atomic uint64_t threads;
    static PP_THREAD_LOCAL uint64_t number;

    if (PP_UNLIKELY(!number))
        number = ++threads;
    return number;
}

static bool is_disabled(const struct io_uring *ring)
{
    return (ring->flags & IORING_SETUP_R_DISABLED) &&
           syscall(SYS_io_uring_enter, ring->ring_fd, 0, 0, 0, NULL, 0) < 0 && errno == EBADFD;
}

void pp_issuer_init(struct pp_issuer *issuer, const struct io_uring *ring)
{
    if (!(ring->flags & IORING_SETUP_SINGLE_ISSUER) && ring->ring_fd >= 0)
        return;
    issuer->ring = ring;
    issuer->thread = is_disabled(ring) ? 0 : this_thread();
}

/* The kernel checks the thread (EEXIST) before it sees that the update is empty. */
static PP_NOINLINE bool ask_kernel(struct pp_issuer *issuer)
{
    if (is_disabled(issuer->ring))
        return true;
    int error = pp_ring_register(issuer->ring->ring_fd, IORING_REGISTER_BUFFERS_UPDATE, NULL, 0);
    if (error == -EEXIST || error == -EBADF)
        return false;
    issuer->thread = this_thread();
    return true;
}

bool pp_issuer_is_caller(struct pp_issuer *issuer)
{
    uint64_t thread = atomic_load_explicit(&issuer->thread, memory_order_relaxed);

    if (thread)
        return thread == this_thread();
    return !issuer->ring || ask_kernel(issuer);
}

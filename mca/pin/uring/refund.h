/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waiting for a refund: for the kernel to take a buffer off its count of locked memory. A late
 * kernel, one before Linux 6.4, does so a second after the slot was emptied, and not before all
 * older I/O on the ring's fixed resources has ended.
 */
#ifndef PP_MCA_PIN_URING_REFUND_H
#define PP_MCA_PIN_URING_REFUND_H

#include <liburing.h>
#include <pthread.h>
#include <stdbool.h>

struct pp_refunds {
    const struct io_uring *ring;
    bool ring_is_own;
    bool may_hurry;              /* false for a ring that a helper thread may not call */
    _Atomic uint64_t emptied;    /* slots emptied so far; counted only on a late kernel */
    _Atomic uint64_t emptied_ns; /* when the last one was emptied */
    _Atomic uint64_t refunded;   /* how many are known to be refunded; written under mutex */
    _Atomic bool refused;        /* the kernel said ENOMEM since pp_refunds_settle() last ran */
    _Atomic uint64_t last_exit_wait_ns; /* when we last waited for ended processes */

    pthread_mutex_t mutex; /* for the rest, and held while waiting */
    bool helper_runs;
    pthread_t helper;
    uint64_t helper_covers; /* the value of emptied when it started */
    uint64_t helper_deadline_ns;
};

void pp_refunds_init(struct pp_refunds *refunds, const struct io_uring *ring, bool ring_is_own,
                     bool may_hurry);
/* After emptying a slot: 0, or -EINPROGRESS if its refund comes later. */
int pp_refunds_expect(struct pp_refunds *refunds);
/* Waits for every refund that is expected by now. -ETIMEDOUT if I/O holds one up. Without
   may_hurry, it only sleeps and does not call the ring. */
int pp_refunds_settle(struct pp_refunds *refunds);
/* The last call. If asked to, it removes the ring's buffer table. Pending I/O can hold that up too;
   the table then goes when the I/O ends. */
void pp_refunds_finish(struct pp_refunds *refunds, bool remove_table);

#endif

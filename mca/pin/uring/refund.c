/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On a late kernel, an eviction makes no room until the kernel's timer fires a second later. This
 * file finds out whether the kernel is a late one, and shortens the wait.
 *
 * The direct way to learn of a refund is a tagged slot, but its completion would land in the
 * caller's queue. So we rely on two things that late kernels do. They free a ring's resources in
 * the order in which they were dropped. And unregistering a table skips the timer, and returns only
 * when that table is free. Registering and unregistering an empty file table therefore returns once
 * every slot emptied before it has been refunded.
 *
 * That call also blocks for as long as older I/O is pending, which may be for ever. So a helper
 * thread makes it, and the pool waits for the helper only until a deadline. A ring that only one
 * thread may call can have no helper, and its thread must not block, so there the timer is
 * outwaited.
 */
#include "mca/pin/uring/refund.h"

#include "mca/pin/uring/ring.h"
#include "opal/util/descriptor.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define UNHURRIED_REFUND_NS (1250 * PP_NS_PER_MS) /* the kernel's second, and its timer's slack */
#define DEADLINE_NS (2 * PP_NS_PER_SECOND)        /* for a helper */
#define GRACE_PERIOD_NS (20 * PP_NS_PER_MS) /* RCU's, where membarrier does not wait for one */
#define EXIT_REFUND_NS (25 * PP_NS_PER_MS)  /* for the rings of a process that has ended */
#define POLL_NS PP_NS_PER_MS
#define FEATURE_OF_LINUX_6_10 (1U << 14) /* IORING_FEAT_RECVSEND_BUNDLE */

enum timing { UNKNOWN, PROMPT, LATE };
static _Atomic enum timing kernel_timing;

static void sleep_until(uint64_t ns)
{
    struct timespec when = {(time_t)(ns / PP_NS_PER_SECOND), (long)(ns % PP_NS_PER_SECOND)};

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL) == EINTR) {
    }
}

/* Drops a tagged file, and sees whether its completion is there at once. The kernel frees files and
   buffers alike, and a file needs no room under RLIMIT_MEMLOCK. */
static enum timing time_a_release(struct io_uring *ring, int file)
{
    const __u64 tag = 1;
    int none = -1;

    if (io_uring_register_files_tags(ring, &file, &tag, 1) != 0 ||
        io_uring_register_files_update(ring, 0, &none, 1) != 1)
        return UNKNOWN;
    return io_uring_cq_ready(ring) ? PROMPT : LATE;
}

static enum timing probe_timing(void)
{
    struct io_uring ring;
    enum timing timing = UNKNOWN;
    int file = pp_fd_keep(eventfd(0, EFD_CLOEXEC));

    if (file >= 0 && pp_ring_open(&ring, 1) == 0) {
        timing = time_a_release(&ring, file);
        pp_ring_close(&ring);
    }
    pp_fd_close(file);
    return timing;
}

/* If the probe fails, the kernel counts as late: waiting is right on any kernel. */
static bool kernel_is_late(const struct io_uring *ring)
{
    if (ring->features & FEATURE_OF_LINUX_6_10)
        return false;
    if (kernel_timing == UNKNOWN)
        kernel_timing = probe_timing();
    return kernel_timing != PROMPT;
}

/* A helper has its own descriptor of the ring and shares no memory with the pool, so the pool can
   close while a helper is still blocked. */
static void *end_helper(int fd, int result)
{
    pp_fd_close(fd);
    return (void *)(intptr_t)result;
}

static void *hurry(void *argument)
{
    int fd = (int)(intptr_t)argument;
    int none = -1;
    uint64_t start = pp_now_ns();

    pp_thread_name_self("pinpool-refund");
    /* An emptied slot can be hurried only after an RCU grace period. membarrier waits for one,
       except on a single CPU or with nohz_full. */
    syscall(SYS_membarrier, MEMBARRIER_CMD_SHARED, 0, 0);
    sleep_until(start + GRACE_PERIOD_NS);
    int error = pp_ring_register(pp_fd_checked(fd), IORING_REGISTER_FILES, &none, 1);
    return end_helper(
        fd, error ? error : pp_ring_register(pp_fd_checked(fd), IORING_UNREGISTER_FILES, NULL, 0));
}

static void *remove_buffer_table(void *argument)
{
    int fd = (int)(intptr_t)argument;

    pp_thread_name_self("pinpool-refund");
    return end_helper(fd, pp_ring_register(pp_fd_checked(fd), IORING_UNREGISTER_BUFFERS, NULL, 0));
}

static int start_helper(struct pp_refunds *refunds, void *(*run)(void *))
{
    int fd = pp_fd_keep(fcntl(pp_ring_fd(refunds->ring, refunds->ring_is_own), F_DUPFD_CLOEXEC, 0));

    if (fd < 0)
        return fd;
    refunds->helper_covers = refunds->emptied;
    refunds->helper_deadline_ns = pp_now_ns() + DEADLINE_NS;
    int error = pp_thread_start(&refunds->helper, run, (void *)(intptr_t)fd);
    if (error)
        pp_fd_close(fd);
    refunds->helper_runs = !error;
    return error;
}

/* The deadline is the helper's, so I/O that never ends costs one wait, not one for each call. */
static int join_helper(struct pp_refunds *refunds)
{
    void *result;

    while (pthread_tryjoin_np(refunds->helper, &result) != 0) {
        uint64_t now = pp_now_ns();
        if (now >= refunds->helper_deadline_ns)
            return -ETIMEDOUT;
        sleep_until(now + POLL_NS);
    }
    refunds->helper_runs = false;
    if (!result)
        refunds->refunded = refunds->helper_covers;
    return (int)(intptr_t)result;
}

/* For a ring that has a file table of the caller's, or that can have no helper. */
static void wait_unhurried(struct pp_refunds *refunds)
{
    uint64_t emptied = refunds->emptied;

    sleep_until(refunds->emptied_ns + UNHURRIED_REFUND_NS);
    refunds->refunded = emptied;
}

static void note_refunded(struct pp_refunds *refunds, uint64_t count)
{
    pthread_mutex_lock(&refunds->mutex);
    if (refunds->refunded < count)
        refunds->refunded = count;
    pthread_mutex_unlock(&refunds->mutex);
}

static int await_refunds(struct pp_refunds *refunds, uint64_t wanted)
{
    int error = 0;

    if (!refunds->may_hurry) {
        if (refunds->refunded < wanted)
            sleep_until(refunds->emptied_ns + UNHURRIED_REFUND_NS);
        note_refunded(refunds, wanted);
        return 0;
    }
    pthread_mutex_lock(&refunds->mutex);
    while (refunds->refunded < wanted && error != -ETIMEDOUT) {
        error = refunds->helper_runs ? join_helper(refunds) : start_helper(refunds, hurry);
        if (error && error != -ETIMEDOUT)
            wait_unhurried(refunds);
    }
    pthread_mutex_unlock(&refunds->mutex);
    return error == -ETIMEDOUT ? error : 0;
}

/* io_uring's charge is per user, so a refusal may be due to another process that has just ended and
   is refunded some milliseconds later. Most refusals have other causes, so this waits at most once
   a second. */
static void wait_for_ended_processes(struct pp_refunds *refunds)
{
    uint64_t now = pp_now_ns();

    if (now - refunds->last_exit_wait_ns < PP_NS_PER_SECOND)
        return;
    sleep_until(now + EXIT_REFUND_NS);
    refunds->last_exit_wait_ns = now;
}

void pp_refunds_init(struct pp_refunds *refunds, const struct io_uring *ring, bool ring_is_own,
                     bool may_hurry)
{
    *refunds = (struct pp_refunds){.ring = ring,
                                   .ring_is_own = ring_is_own,
                                   .may_hurry = may_hurry,
                                   .mutex = PTHREAD_MUTEX_INITIALIZER};
}

int pp_refunds_expect(struct pp_refunds *refunds)
{
    if (!kernel_is_late(refunds->ring))
        return 0;
    /* The time first, so that whoever sees the count sees a time that is late enough. */
    refunds->emptied_ns = pp_now_ns();
    refunds->emptied++;
    return -EINPROGRESS;
}

int pp_refunds_settle(struct pp_refunds *refunds)
{
    bool refused = atomic_exchange(&refunds->refused, false);
    uint64_t wanted = refunds->emptied;

    if (refunds->refunded < wanted)
        return await_refunds(refunds, wanted);
    if (refused)
        wait_for_ended_processes(refunds);
    return 0;
}

static void abandon_helper(struct pp_refunds *refunds)
{
    if (refunds->helper_runs)
        pthread_detach(refunds->helper);
    refunds->helper_runs = false;
}

void pp_refunds_finish(struct pp_refunds *refunds, bool remove_table)
{
    await_refunds(refunds, refunds->emptied);
    abandon_helper(refunds);
    if (remove_table) {
        if (kernel_is_late(refunds->ring) && start_helper(refunds, remove_buffer_table) == 0)
            join_helper(refunds);
        else
            pp_ring_register(pp_ring_fd(refunds->ring, refunds->ring_is_own),
                             IORING_UNREGISTER_BUFFERS, NULL, 0);
        abandon_helper(refunds);
    }
    pthread_mutex_destroy(&refunds->mutex);
}

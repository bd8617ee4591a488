/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The way of a report from a monitor to the cache.
 *
 * Delivering it takes the range out of the known mappings, and then has the cache retire its
 * entries there. In that order, a miss that comes too late to be retired cannot find the old
 * mapping still marked as watched.
 *
 * The program's mmap, munmap or free must not wait for a lock. Its holder may be this very thread,
 * interrupted by a signal, or a thread that a garbage collector has stopped and will resume only
 * after its own mmap has returned. So if a lock is busy, the report is queued, and the gate is
 * raised until it has been delivered. No look-up passes the gate without first delivering the
 * queue, so none can find the old pages. While the program makes no look-up, a library thread
 * delivers it. If the queue overflows, all memory counts as released.
 */
#include "mca/monitor/base/internal.h"
#include "mca/monitor/base/known.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/lock.h"
#include "opal/util/pages.h"
#include "opal/util/thread.h"

#include <time.h>

#define CAPACITY 2048
#define PAUSE_NS 50000
#define PAUSES_WHEN_FULL 400
#define BYTES_WORTH_A_WAIT ((uint64_t)16 << 20)
#define BYTES_UNPINNED_IN_A_NS 4 /* at the least */
#define LONG_PATIENCE_NS (500 * PP_NS_PER_MS)
#define PATIENCE_FOR_TOKENS_NS (50 * PP_NS_PER_MS)

/* On a cache line of its own, since every hit reads it. */
_Alignas(PP_CACHE_LINE) _Atomic unsigned pp_monitor_gate;

/* The receiver. */

typedef _Atomic(const struct pp_receiver *) receiver_place;

/* It is kept in a page that the kernel zeroes in a child. A child can release memory before our
   fork handler has run, or with no handler at all, and must not touch the parent's cache, which
   another thread may have been changing. */
static receiver_place *_Atomic receiver_page;

int pp_reports_set_receiver(const struct pp_receiver *receiver)
{
    if (!receiver_page) {
        receiver_place *page = pp_pages_map(pp_page_size);
        receiver_place *none = NULL;

        if (!page)
            return -ENOMEM;
        madvise((void *)page, pp_page_size, MADV_WIPEONFORK);
        if (!atomic_compare_exchange_strong(&receiver_page, &none, page))
            pp_pages_unmap((void *)page, pp_page_size);
    }
    *receiver_page = receiver;
    return 0;
}

static const struct pp_receiver *current_receiver(void)
{
    receiver_place *page = receiver_page;

    return page ? *page : NULL;
}

/* Delivering. */

static bool changes_the_mapping(enum pinpool_change change)
{
    return change != PINPOOL_CHANGE_DISCARD && change != PINPOOL_CHANGE_MOVE;
}

static void deliver(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    if (changes_the_mapping(change))
        pp_known_forget(start, end);
    current_receiver()->release(start, end);
}

/* If a lock was busy, the whole report must be delivered later. */
static enum pp_delivery try_to_deliver(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    enum pp_delivery result = PP_CACHE_WAS_BUSY;

    if (pp_holds_leaf_lock()) /* a signal handler has interrupted the library */
        return result;
    if (changes_the_mapping(change) && !pp_known_try_forget(start, end))
        return result;
    for (int tries = 0; tries < PP_LOCK_TRIES && result == PP_CACHE_WAS_BUSY; tries++)
        result = current_receiver()->try_release(start, end);
    return result;
}

void pp_report_distrust(uint32_t monitors)
{
    const struct pp_receiver *receiver = current_receiver();

    pp_known_forget_monitors(monitors);
    if (receiver)
        receiver->distrust(monitors);
}

/* The queue. */

struct slot {
    _Atomic uint64_t filled; /* the report's ticket plus 1; storing it publishes the other fields */
    uintptr_t start;
    uintptr_t end;
    enum pinpool_change change;
};

static struct slot slots[CAPACITY];
static _Atomic uint64_t posted;    /* also the next ticket */
static _Atomic uint64_t delivered; /* written under delivery_lock, after the delivery */
static _Atomic unsigned lost;      /* reports dropped for want of a slot; lowered likewise */
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER; /* before the leaf locks */

/* Raw, since a hook must not be a cancellation point. */
static void pause_briefly(void)
{
    PP_RAW(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS});
}

static bool take_ticket(uint64_t *ticket)
{
    /* An overflow empties the cache, so a thread that merely lacks a CPU is given some 20 ms. After
       one overflow nobody pauses again until the queue has been delivered. */
    int pauses = !pp_holds_leaf_lock() && !lost ? PAUSES_WHEN_FULL : 0;

    for (;;) {
        uint64_t limit = delivered + CAPACITY;

        *ticket = posted;
        if (*ticket < limit) {
            if (atomic_compare_exchange_weak(&posted, ticket, *ticket + 1))
                return true;
        } else if (pauses-- > 0) {
            pause_briefly();
        } else {
            return false;
        }
    }
}

static void post(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    uint64_t ticket;

    pp_monitor_gate++;
    if (take_ticket(&ticket)) {
        struct slot *slot = &slots[ticket % CAPACITY];

        slot->start = start;
        slot->end = end;
        slot->change = change;
        slot->filled = ticket + 1;
    } else {
        lost++;
    }
    current_receiver()->hurry();
}

static void deliver_up_to(uint64_t limit)
{
    while (delivered < limit) {
        const struct slot *slot = &slots[delivered % CAPACITY];

        while (slot->filled != delivered + 1) /* its writer has the ticket, but was interrupted */
            pause_briefly();
        deliver(slot->start, slot->end, slot->change);
        delivered++;
        pp_monitor_gate--;
    }
}

void pp_monitor_deliver_queued(void)
{
    uint64_t limit = posted;

    pp_assert_no_leaf_lock();
    if (delivered >= limit && !lost)
        return;
    pthread_mutex_lock(&delivery_lock);
    deliver_up_to(limit);
    unsigned losses = lost;
    if (losses) {
        deliver(0, pp_page_floor(UINTPTR_MAX), PINPOOL_CHANGE_REPLACE);
        lost -= losses;
        pp_monitor_gate -= losses;
    }
    pthread_mutex_unlock(&delivery_lock);
}

bool pp_monitor_has_queued(void)
{
    return delivered < posted || lost;
}

/* Waiting for the unpin. */

/* This harmless advice is refused for reserved huge pages, and for locked ones. */
static bool may_be_hugetlb(uintptr_t start)
{
    return start % PP_HUGE_PAGE_SIZE == 0 &&
           PP_RAW(madvise, start, pp_page_size, MADV_COLD) == -EINVAL;
}

/*
 * A pin keeps its pages from being freed or moved until a library thread has ended it. The program
 * could notice that: reserved huge pages are few, a cgroup's limit counts the pages, and a move
 * fails. In those cases its call waits for the unpin. The wait has a limit, since the other thread
 * may need a lock that this one holds, such as malloc's.
 */
static void await_unpins(uintptr_t start, enum pinpool_change change)
{
    const struct pp_receiver *receiver = current_receiver();
    bool has_queued = pp_monitor_has_queued();
    uint64_t bytes = receiver->hurry();
    uint64_t patience = bytes < BYTES_WORTH_A_WAIT ? 0 : bytes / BYTES_UNPINNED_IN_A_NS;

    if ((has_queued || bytes) && (change == PINPOOL_CHANGE_MOVE || may_be_hugetlb(start)))
        patience += LONG_PATIENCE_NS;
    for (uint64_t deadline = patience ? pp_now_ns() + patience : 0;
         deadline && (pp_monitor_has_queued() || receiver->hurry()) && pp_now_ns() < deadline;)
        pause_briefly();
}

/* The token of shared memory is a second mapping of it, which would make a seal fail. */
static void await_tokens(void)
{
    const struct pp_receiver *receiver = current_receiver();

    if (!receiver->tokens_linger())
        return;
    receiver->hurry();
    for (uint64_t deadline = pp_now_ns() + PATIENCE_FOR_TOKENS_NS;
         receiver->tokens_linger() && pp_now_ns() < deadline;)
        pause_briefly();
}

/* Where reports come in. */

void pp_report_change(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    end = PP_MIN(end, pp_page_floor(UINTPTR_MAX));
    if (start >= end || !current_receiver())
        return;
    enum pp_delivery delivery = try_to_deliver(start, end, change);

    if (delivery == PP_CACHE_WAS_BUSY)
        post(start, end, change);
    if (delivery == PP_NOTHING_TO_UNPIN || change == PINPOOL_CHANGE_NEW || pp_holds_leaf_lock())
        return;
    await_tokens();
    if (change == PINPOOL_CHANGE_MOVE || end - start >= PP_HUGE_PAGE_SIZE)
        await_unpins(start, change);
}

void pp_monitor_report(uintptr_t start, uintptr_t end)
{
    pp_report_change(start, end, PINPOOL_CHANGE_REPLACE);
}

void pp_reports_reset_in_child(void)
{
    if (receiver_page) /* for emulators that ignore MADV_WIPEONFORK */
        *receiver_page = NULL;
    pthread_mutex_init(&delivery_lock, NULL);
    delivered = posted;
    lost = 0;
    pp_monitor_gate = 0;
}

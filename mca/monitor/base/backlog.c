/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/base/backlog.h"

#include "mca/monitor/base/report.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/lock.h"
#include "opal/util/thread.h"

#include <semaphore.h>
#include <time.h>

#define CAPACITY 1024
#define PAUSE_NS 50000
#define PAUSES_WHEN_FULL 2000

struct slot {
    _Atomic uint64_t filled; /* its ticket plus 1; the store publishes the rest */
    uintptr_t start;
    uintptr_t end;
    enum pinpool_change change;
};

static struct slot slots[CAPACITY];
static _Atomic uint64_t posted;
static _Atomic uint64_t delivered; /* written under delivery_lock, after the delivery */
static _Atomic unsigned lost;      /* lowered likewise */
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER; /* before the leaf locks */

static pthread_t courier;
static atomic_bool courier_runs;
static sem_t doorbell;

/* Raw, since a hook must not be a cancellation point. */
static void pause_briefly(void)
{
    PP_RAW(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS});
}

static bool take_ticket(uint64_t *ticket)
{
    /* A courier that is merely late is worth waiting for; one behind our own lock is not. */
    int pauses = courier_runs && !pp_holds_leaf_lock() && !lost ? PAUSES_WHEN_FULL : 0;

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

void pp_backlog_post(uintptr_t start, uintptr_t end, enum pinpool_change change)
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
    if (courier_runs)
        sem_post(&doorbell);
}

static void deliver_up_to(uint64_t limit)
{
    while (delivered < limit) {
        const struct slot *slot = &slots[delivered % CAPACITY];

        while (slot->filled != delivered + 1)
            sched_yield();
        pp_report_deliver(slot->start, slot->end, slot->change);
        delivered++;
        pp_monitor_gate--;
    }
}

void pp_backlog_deliver(void)
{
    uint64_t limit = posted;

    if (delivered >= limit && !lost)
        return;
    pthread_mutex_lock(&delivery_lock);
    deliver_up_to(limit);
    unsigned losses = lost;
    if (losses) {
        pp_report_deliver(0, UINTPTR_MAX, PINPOOL_CHANGE_REPLACE);
        lost -= losses;
        pp_monitor_gate -= losses;
    }
    pthread_mutex_unlock(&delivery_lock);
}

static void *run_courier(void *unused)
{
    pp_thread_name_self("pinpool-courier");
    while (courier_runs) {
        sem_wait(&doorbell);
        pp_backlog_deliver();
    }
    return unused;
}

int pp_courier_start(void)
{
    static bool has_doorbell;

    if (courier_runs)
        return 0;
    if (!has_doorbell)
        has_doorbell = sem_init(&doorbell, 0, 0) == 0;
    courier_runs = true;
    int error = pp_thread_start(&courier, run_courier, NULL);
    courier_runs = !error;
    return error;
}

void pp_courier_stop(void)
{
    if (!atomic_exchange(&courier_runs, false))
        return;
    sem_post(&doorbell);
    pthread_join(courier, NULL);
    pp_backlog_deliver();
}

bool pp_courier_runs(void)
{
    return courier_runs;
}

void pp_backlog_reset_in_child(void)
{
    pthread_mutex_init(&delivery_lock, NULL);
    sem_init(&doorbell, 0, 0);
    courier_runs = false;
    delivered = posted;
    lost = 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/base/registry.h"

#include "mca/monitor/base/backlog.h"
#include "mca/monitor/base/known.h"
#include "mca/monitor/base/report.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/fork.h"
#include "opal/util/lock.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>

struct monitor {
    struct pinpool_monitor_sink sink;
    const struct pinpool_monitor_component *component; /* set once, under lock */
    unsigned users;                                    /* under lock */
    _Atomic unsigned callers;  /* threads in watch or unwatch, whom a stop waits for */
    _Atomic unsigned holds;    /* odd between hold and resume; a futex */
    _Atomic unsigned sleepers; /* on holds */
    _Atomic unsigned doubts;   /* each holds the gate up until it is resolved */
    _Atomic(const char *) why_blind;
};

/* On a line of its own, since every hit reads it. */
_Alignas(PP_CACHE_LINE) _Atomic unsigned pp_monitor_gate;

/* Before the backlog's lock and the leaf locks. No hook and no thread of ours takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct monitor monitors[PP_MAX_COMPONENTS];
static struct pp_mappings mappings;
/* Written under lock. A blind monitor holds the gate up, so that look-ups learn of it. */
static _Atomic uint32_t running;
static _Atomic uint32_t blind;
static _Atomic uint32_t late;

static uint32_t bit_of(const struct monitor *monitor)
{
    return UINT32_C(1) << (monitor - monitors);
}

/* Removes one from the set; NULL once it is empty. */
static struct monitor *take_from(uint32_t *set)
{
    if (!*set)
        return NULL;
    struct monitor *monitor = &monitors[__builtin_ctz(*set)];
    *set &= *set - 1;
    return monitor;
}

static void hold(struct pinpool_monitor_sink *sink)
{
    PP_CONTAINER_OF(sink, struct monitor, sink)->holds++;
    pp_monitor_gate++;
}

static void resume(struct pinpool_monitor_sink *sink)
{
    struct monitor *monitor = PP_CONTAINER_OF(sink, struct monitor, sink);

    pp_monitor_gate--;
    monitor->holds++;
    if (monitor->sleepers)
        PP_RAW(futex, &monitor->holds, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void wait_for_resume(struct monitor *monitor)
{
    unsigned seen = monitor->holds;

    if (seen % 2 == 0)
        return;
    monitor->sleepers++;
    while (monitor->holds == seen)
        PP_RAW(futex, &monitor->holds, FUTEX_WAIT_PRIVATE, seen);
    monitor->sleepers--;
}

static void doubt(struct pinpool_monitor_sink *sink)
{
    pp_monitor_gate++;
    PP_CONTAINER_OF(sink, struct monitor, sink)->doubts++;
}

static void set_blind(struct monitor *monitor, const char *reason)
{
    bool was_blind = atomic_exchange(&monitor->why_blind, reason);

    if (reason && !was_blind) {
        pp_monitor_gate++;
        blind |= bit_of(monitor);
    } else if (!reason && was_blind) {
        blind &= ~bit_of(monitor);
        pp_monitor_gate--;
    }
}

/* Under lock. The doubts stand until the end, so that other look-ups queue up behind this one. */
static void resolve_doubts(struct monitor *monitor)
{
    unsigned doubts = monitor->doubts;

    if (!doubts)
        return;
    if (monitor->users) {
        set_blind(monitor, monitor->component->check());
        pp_report_all_watched();
    }
    monitor->doubts -= doubts;
    pp_monitor_gate -= doubts;
}

void pp_monitor_wait_for_gate(void)
{
    pp_assert_no_leaf_lock();
    /* One that has stopped can still have raised a last doubt. */
    for (size_t i = 0; i < PP_COUNT_OF(monitors); i++) {
        wait_for_resume(&monitors[i]);
        if (monitors[i].doubts) {
            PP_NO_CANCELLATION; /* a check runs through other libraries' hooks */
            pthread_mutex_lock(&lock);
            resolve_doubts(&monitors[i]);
            pthread_mutex_unlock(&lock);
        }
    }
    pp_backlog_deliver();
}

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    memset(monitors, 0, sizeof monitors);
    running = blind = late = 0;
    pp_monitor_gate = 0;
    pp_report_reset_in_child();
    pp_known_reset_in_child();
    pp_backlog_reset_in_child();
}

/* At load time, since releases can be reported to a pool that has no monitor. */
__attribute__((constructor)) static void prepare_for_fork(void)
{
    pp_fork_on_child(reset_in_child);
}

static struct monitor *enrol(const struct pinpool_monitor_component *component)
{
    for (struct monitor *each = monitors; each < monitors + PP_COUNT_OF(monitors); each++) {
        if (!each->component) {
            each->component = component;
            each->sink = (struct pinpool_monitor_sink){pp_report_change, hold, pp_backlog_post,
                                                       resume, doubt};
            late |= component->is_quiet ? bit_of(each) : 0;
        }
        if (each->component == component)
            return each;
    }
    return NULL;
}

static void drop_unused_services(void)
{
    if (!(running & late))
        pp_courier_stop();
    if (!running) {
        pp_mappings_close(&mappings);
        pp_known_clear();
    }
}

static int start(struct monitor *monitor, const struct pinpool_host *host)
{
    int error = running ? 0 : pp_mappings_open(&mappings);

    if (error)
        return error;
    error = monitor->component->start(host, &monitor->sink);
    if (error)
        drop_unused_services();
    else
        running |= bit_of(monitor);
    return error;
}

static void stop(struct monitor *monitor)
{
    running &= ~bit_of(monitor);
    while (monitor->callers)
        sched_yield();
    if (monitor->component->stop)
        monitor->component->stop();
    pp_known_forget_monitors(bit_of(monitor));
    resolve_doubts(monitor);
    set_blind(monitor, NULL);
    drop_unused_services();
}

int pp_monitor_acquire(const struct pinpool_monitor_component *component,
                       const struct pinpool_host *host, uint32_t *bit)
{
    int error = 0;

    pthread_mutex_lock(&lock);
    struct monitor *monitor = enrol(component);
    if (!monitor)
        error = pp_fail(-ENOSPC, "a process can use at most %d monitors", PP_MAX_COMPONENTS);
    else if (!monitor->users)
        error = start(monitor, host);
    if (monitor && !error) {
        monitor->users++;
        *bit = bit_of(monitor);
    }
    pthread_mutex_unlock(&lock);
    return error;
}

void pp_monitors_release(uint32_t set)
{
    pthread_mutex_lock(&lock);
    for (struct monitor *monitor; (monitor = take_from(&set));) {
        if (--monitor->users == 0)
            stop(monitor);
    }
    pthread_mutex_unlock(&lock);
}

int pp_monitors_expect_events(void)
{
    if (pp_courier_runs())
        return 0;
    pthread_mutex_lock(&lock);
    int error = pp_courier_start();
    pthread_mutex_unlock(&lock);
    return error;
}

const struct pp_mappings *pp_monitors_mappings(void)
{
    return &mappings;
}

uint32_t pp_monitors_sighted(uint32_t set)
{
    return set & ~blind;
}

const char *pp_monitor_why_blind(uint32_t bit)
{
    return take_from(&bit)->why_blind;
}

uint32_t pp_monitors_late(uint32_t set)
{
    return set & late;
}

bool pp_monitors_are_quiet(uint32_t set)
{
    set &= late;
    for (const struct monitor *monitor; (monitor = take_from(&set));) {
        if (!monitor->component->is_quiet())
            return false;
    }
    return true;
}

/* Pairs with stop(): either it sees the caller, or the caller sees that the monitor is gone. */
static bool enter(struct monitor *monitor)
{
    monitor->callers++;
    return running & bit_of(monitor);
}

int pp_monitors_watch(uint32_t set, uintptr_t start, uintptr_t end)
{
    int worst = 0;

    for (struct monitor *monitor; (monitor = take_from(&set));) {
        int error = enter(monitor) ? 0 : -ESHUTDOWN;

        if (!error && monitor->component->watch)
            error = monitor->component->watch(start, end);
        monitor->callers--;
        if (error && (!worst || worst == -EOPNOTSUPP))
            worst = error;
    }
    return worst;
}

void pp_monitors_unwatch(uint32_t set, uintptr_t start, uintptr_t end)
{
    for (struct monitor *monitor; (monitor = take_from(&set));) {
        if (enter(monitor) && monitor->component->unwatch)
            monitor->component->unwatch(start, end);
        monitor->callers--;
    }
}

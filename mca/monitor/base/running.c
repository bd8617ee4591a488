/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/base/running.h"

#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <time.h>

/* On a cache line of its own, since every hit reads it. */
_Alignas(PP_CACHE_LINE) _Atomic unsigned pp_monitor_gate;

static struct pp_monitor table[PP_MAX_COMPONENTS];
static _Atomic uint32_t enrolled;
static _Atomic uint32_t running;
static _Atomic uint32_t failed;
static _Atomic uint32_t async;

uint32_t pp_monitor_bit(const struct pp_monitor *monitor)
{
    return UINT32_C(1) << (monitor - table);
}

struct pp_monitor *pp_monitors_take(uint32_t *set)
{
    if (!*set)
        return NULL;
    struct pp_monitor *monitor = &table[__builtin_ctz(*set)];
    *set &= *set - 1;
    return monitor;
}

/* The thread that unmapped goes on as soon as its event is read, so the gate is raised first. */
static void hold(struct pinpool_monitor_sink *sink)
{
    PP_CONTAINER_OF(sink, struct pp_monitor, sink)->holds++;
    pp_monitor_gate++;
}

static void resume(struct pinpool_monitor_sink *sink)
{
    struct pp_monitor *monitor = PP_CONTAINER_OF(sink, struct pp_monitor, sink);

    pp_monitor_gate--;
    monitor->holds++;
    if (monitor->sleepers)
        PP_RAW(futex, &monitor->holds, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void wait_for_resume(struct pp_monitor *monitor, const struct timespec *timeout)
{
    unsigned seen = monitor->holds;

    if (seen % 2 == 0)
        return;
    monitor->sleepers++;
    while (monitor->holds == seen &&
           PP_RAW(futex, &monitor->holds, FUTEX_WAIT_PRIVATE, seen, timeout) != -ETIMEDOUT)
        continue;
    monitor->sleepers--;
}

void pp_monitors_wait_for_readers(const struct timespec *timeout)
{
    uint32_t set = enrolled;

    for (struct pp_monitor *monitor; (monitor = pp_monitors_take(&set));)
        wait_for_resume(monitor, timeout);
}

static void doubt(struct pinpool_monitor_sink *sink)
{
    pp_monitor_gate++;
    PP_CONTAINER_OF(sink, struct pp_monitor, sink)->doubts++;
}

struct pp_monitor *pp_monitor_enrol(const struct pinpool_monitor_component *component)
{
    for (struct pp_monitor *each = table; each < table + PP_COUNT_OF(table); each++) {
        if (!each->component) {
            each->component = component;
            each->sink =
                (struct pinpool_monitor_sink){.hold = hold, .resume = resume, .doubt = doubt};
            async |= component->is_quiet ? pp_monitor_bit(each) : 0;
            enrolled |= pp_monitor_bit(each);
        }
        if (each->component == component)
            return each;
    }
    return NULL;
}

void pp_monitor_mark_running(struct pp_monitor *monitor)
{
    running |= pp_monitor_bit(monitor);
}

void pp_monitor_mark_stopped(struct pp_monitor *monitor)
{
    running &= ~pp_monitor_bit(monitor);
    while (monitor->callers) /* a real-time thread that only yielded would never let them run */
        PP_RAW(nanosleep, &(struct timespec){.tv_nsec = 50000});
}

/* A failed monitor keeps the gate raised. That sends every hit to the slow path, which finds out
   whether the pool still has a working monitor. */
void pp_monitor_mark_failed(struct pp_monitor *monitor, const char *reason)
{
    bool had_failed = atomic_exchange(&monitor->failure, reason);

    if (reason && !had_failed) {
        pp_monitor_gate++;
        failed |= pp_monitor_bit(monitor);
    } else if (!reason && had_failed) {
        failed &= ~pp_monitor_bit(monitor);
        pp_monitor_gate--;
    }
}

uint32_t pp_monitors_enrolled(void)
{
    return enrolled;
}

uint32_t pp_monitors_running(void)
{
    return running;
}

uint32_t pp_monitors_working(uint32_t set)
{
    return set & ~failed;
}

/* A monitor is in `failed` only while its part of the gate is raised. */
bool pp_monitors_gate_is_passable(void)
{
    uint32_t set = failed;

    return pp_monitor_gate == (unsigned)__builtin_popcount(set) && failed == set;
}

uint32_t pp_monitors_async(uint32_t set)
{
    return set & async;
}

bool pp_monitors_are_quiet(uint32_t set)
{
    set &= async;
    for (const struct pp_monitor *monitor; (monitor = pp_monitors_take(&set));) {
        if (!monitor->component->is_quiet())
            return false;
    }
    return true;
}

/* Pairs with pp_monitor_mark_stopped(): either that sees this caller and waits, or this caller
   sees that the monitor has stopped. */
static bool enter(struct pp_monitor *monitor)
{
    monitor->callers++;
    return running & pp_monitor_bit(monitor);
}

int pp_monitors_watch(uint32_t set, uintptr_t start, uintptr_t end)
{
    int worst = 0;

    for (struct pp_monitor *monitor; (monitor = pp_monitors_take(&set));) {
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
    for (struct pp_monitor *monitor; (monitor = pp_monitors_take(&set));) {
        if (enter(monitor) && monitor->component->unwatch)
            monitor->component->unwatch(start, end);
        monitor->callers--;
    }
}

void pp_monitors_reset_in_child(void)
{
    memset(table, 0, sizeof table);
    enrolled = running = failed = async = 0;
    pp_monitor_gate = 0;
}

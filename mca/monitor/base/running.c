/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The monitors of this process: starting, stopping and retesting them, under one lock.
 *
 * The dynamic loader is never called under that lock. A library's constructor runs with the
 * loader's lock held and may open a pool, so a thread that took the two in the other order would
 * deadlock with it. What a monitor needs from the loader is done beforehand, in its
 * prepare callback.
 */
#include "mca/base/warn_once.h"
#include "mca/monitor/base/internal.h"
#include "mca/monitor/base/known.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <string.h>

#define MOST_REASONS 16
#define REFUSALS_BETWEEN_RETESTS 256

struct monitor {
    struct pinpool_monitor_sink sink;
    /* Under the lock. */
    const struct pinpool_monitor_component *component; /* set once */
    unsigned users;
    unsigned doubts_answered;

    /* Running totals. Each review keeps the gate raised until a retest has answered it. A doubt is
       a review after which the cache is emptied, whatever the retest finds. */
    _Atomic unsigned reviews;
    _Atomic unsigned reviews_answered;
    _Atomic unsigned doubts;
    _Atomic unsigned refusals;     /* the misses that were not cached since it began to fail */
    _Atomic(const char *) failure; /* why its last test failed */
};

/* Taken before the reports' lock and the leaf locks. No hook takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct monitor table[PP_MAX_COMPONENTS];
static _Atomic uint32_t enrolled;
/* The running monitors that, like the scan, check that another monitor misses nothing. */
static _Atomic uint32_t serving;
static unsigned running;
static enum pp_mappings_method method;

static uint32_t bit_of(const struct monitor *monitor)
{
    return UINT32_C(1) << (monitor - table);
}

/* Removes one monitor from the set and returns it; NULL once the set is empty. */
static struct monitor *take(uint32_t *set)
{
    if (!*set)
        return NULL;
    struct monitor *monitor = &table[__builtin_ctz(*set)];
    *set &= *set - 1;
    return monitor;
}

/* Reasons. */

/* Two threads may keep the same one, which only takes room. */
const char *pp_monitor_keep_reason(const char *reason)
{
    static struct {
        atomic_bool is_claimed;
        atomic_bool is_written;
        char text[PP_MESSAGE_MAX];
    } kept[MOST_REASONS];
    char escaped[PP_MESSAGE_MAX];

    pp_escape(escaped, sizeof escaped, reason);
    for (size_t i = 0; i < MOST_REASONS; i++) {
        if (!atomic_exchange(&kept[i].is_claimed, true)) {
            memcpy(kept[i].text, escaped, strlen(escaped) + 1);
            kept[i].is_written = true;
        }
        if (kept[i].is_written && strcmp(kept[i].text, escaped) == 0)
            return kept[i].text;
    }
    return "a monitor does not work";
}

void pp_monitor_warn(const char *reason)
{
    if (pp_first_warning_about(reason))
        pp_log(PINPOOL_LOG_WARNING, "registrations are not cached: %s", reason);
}

const char *pp_monitors_failure(uint32_t set)
{
    const char *failure = NULL;

    for (const struct monitor *monitor; !failure && (monitor = take(&set));)
        failure = monitor->failure;
    return failure;
}

/* Retesting. */

static void review(struct pinpool_monitor_sink *sink)
{
    pp_monitor_gate++;
    PP_CONTAINER_OF(sink, struct monitor, sink)->reviews++;
}

static void doubt(struct pinpool_monitor_sink *sink)
{
    PP_CONTAINER_OF(sink, struct monitor, sink)->doubts++;
    review(sink);
}

/* The failure is set before the cache is emptied, so that no miss gets in behind. A doubt that
   comes during the check counts too: the check may have overlooked what went away then. */
static void test(struct monitor *monitor, unsigned doubts_before)
{
    const char *failure = monitor->component->check();
    bool had_failed =
        atomic_exchange(&monitor->failure, failure ? pp_monitor_keep_reason(failure) : NULL);

    if (!had_failed)
        monitor->refusals = 0;
    if (!had_failed && (failure || monitor->doubts != monitor->doubts_answered))
        pp_report_distrust(bit_of(monitor));
    monitor->doubts_answered = doubts_before;
}

/* The gate is lowered last, so other look-ups wait too. */
static void answer(struct monitor *monitor, unsigned reviews, unsigned doubts)
{
    int count = (int)(reviews - monitor->reviews_answered);

    if (count <= 0)
        return;
    if (monitor->users)
        test(monitor, doubts);
    monitor->reviews_answered = reviews;
    pp_monitor_gate -= (unsigned)count;
}

static void retest(struct monitor *monitor)
{
    PP_NO_CANCELLATION;                  /* a test runs through other libraries' hooks */
    unsigned reviews = monitor->reviews; /* later ones may concern a library that comes later */
    unsigned doubts = monitor->doubts;
    int saved_errno = errno;

    if (monitor->component->prepare)
        monitor->component->prepare();
    pthread_mutex_lock(&lock);
    answer(monitor, reviews, doubts);
    const char *failure = monitor->failure;
    pthread_mutex_unlock(&lock);
    if (failure)
        pp_monitor_warn(failure);
    errno = saved_errno;
}

PP_NOINLINE void pp_monitor_wait_for_gate(void)
{
    uint32_t set = enrolled; /* one that has stopped can have asked for a last review */

    pp_monitor_deliver_queued();
    for (struct monitor *monitor; (monitor = take(&set));) {
        if (monitor->reviews != monitor->reviews_answered)
            retest(monitor);
    }
}

/* The cause of a failure can go away unseen, as when an io_uring is closed. So misses that are not
   cached ask for a retest, often at first and then rarely. */
void pp_monitor_note_refusal(const struct pp_monitor_stack *stack)
{
    uint32_t set = stack->members;

    for (struct monitor *monitor; (monitor = take(&set));) {
        unsigned count = monitor->failure ? ++monitor->refusals : 0;

        if (count && (count % REFUSALS_BETWEEN_RETESTS == 0 || !(count & (count - 1))))
            review(&monitor->sink);
    }
}

/* Without the scan, or while any monitor fails, a mapping could be replaced unseen: what a program
   promises covers only memory that it has registered. A stop or a failure after this look at the
   monitors raises the generation. */
static void note_private(struct pinpool_monitor_sink *sink, uintptr_t start, uintptr_t end)
{
    uint64_t generation = pp_known_generation;

    if (serving && !pp_monitors_failure(enrolled))
        pp_known_try_add_private(start, end, bit_of(PP_CONTAINER_OF(sink, struct monitor, sink)),
                                 generation);
}

/* Starting and stopping. */

/* The monitor's place in the table, given to it at the first call. NULL if the table is full. */
static struct monitor *enrol(const struct pinpool_monitor_component *component)
{
    for (struct monitor *each = table; each < table + PP_COUNT_OF(table); each++) {
        if (!each->component) {
            each->component = component;
            each->sink = (struct pinpool_monitor_sink){.report = pp_report_change,
                                                       .doubt = doubt,
                                                       .review = review,
                                                       .note_private = note_private};
            enrolled |= bit_of(each);
        }
        if (each->component == component)
            return each;
    }
    return NULL;
}

static void clean_up_if_none_runs(void)
{
    if (running)
        return;
    pp_mappings_close();
    pp_known_clear();
}

static int start(struct monitor *monitor, const struct pinpool_host *host)
{
    int error = running ? 0 : pp_mappings_open(&method);
    if (error)
        return error;
    monitor->doubts_answered = monitor->doubts;
    pp_known_forget_monitors(bit_of(monitor)); /* what a late call noted after its last stop */
    error = monitor->component->start(host, &monitor->sink);
    running += !error;
    if (!error && monitor->component->serves)
        serving |= bit_of(monitor);
    clean_up_if_none_runs();
    return error;
}

static void stop(struct monitor *monitor)
{
    if (monitor->component->stop)
        monitor->component->stop();
    serving &= ~bit_of(monitor);
    pp_known_forget_monitors(bit_of(monitor));
    answer(monitor, monitor->reviews, monitor->doubts);
    monitor->failure = NULL;
    running--;
    clean_up_if_none_runs();
}

int pp_monitor_acquire(const struct pinpool_monitor_component *component,
                       const struct pinpool_host *host, uint32_t *bit)
{
    int error = 0;

    if (component->prepare)
        component->prepare();
    pthread_mutex_lock(&lock);
    struct monitor *monitor = enrol(component);
    if (!monitor)
        error = pp_fail(-ENOSPC, "a process can use at most %d monitors", PP_MAX_COMPONENTS);
    else if (!monitor->users)
        error = start(monitor, host);
    else if (monitor->failure)
        review(&monitor->sink);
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
    for (struct monitor *monitor; (monitor = take(&set));) {
        if (--monitor->users == 0)
            stop(monitor);
    }
    pthread_mutex_unlock(&lock);
}

bool pp_monitors_watch(uint32_t set, uintptr_t start, uintptr_t end)
{
    for (const struct monitor *monitor; (monitor = take(&set));) {
        if (monitor->component->watch && monitor->component->watch(start, end) != 0)
            return false;
    }
    return true;
}

enum pp_mappings_method pp_monitors_method(void)
{
    return method;
}

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    memset(table, 0, sizeof table);
    enrolled = serving = running = 0;
    pp_reports_reset_in_child();
    pp_known_reset_in_child();
}

/* At load time, since releases can be reported to a pool that has no monitor. */
__attribute__((constructor)) static void prepare_for_fork(void)
{
    pp_fork_on_child(reset_in_child);
}

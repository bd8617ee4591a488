/* SPDX-License-Identifier: BSD-3-Clause */
/* The mutex, and waiting and waking under it. */
#include "mca/rcache/internal.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <time.h>

#define PATIENCE_SECONDS 30
/* Long enough for any step of a miss on another processor, and short for an event loop. */
#define LONGEST_SPIN_NS 10000

/* Reading the clock twice would be a large part of a callback that is quicker than this. Only one
   in so many of those is timed, and it stands for the others. */
#define QUICK_CALL_NS 1000
#define QUICK_CALLS_PER_SAMPLE 64

struct pp_engine pp_engine;
struct pp_posted pp_posted;

/* Also runs in a forked child, where it abandons the parent's caches. */
static void reset(void)
{
    pthread_condattr_t monotonic;

    pp_engine = (struct pp_engine){.mutex = PTHREAD_MUTEX_INITIALIZER};
    pp_list_init(&pp_engine.tokens_to_drop);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pp_engine.progress, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

__attribute__((constructor)) static void set_up(void)
{
    reset();
    pp_fork_on_child(reset);
}

static struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / PP_NS_PER_SECOND),
                             (long)(nanoseconds % PP_NS_PER_SECOND)};
}

bool pp_engine_lock_if_soon_free(void)
{
    for (uint64_t deadline = 0; !pp_leaf_try_lock(&pp_engine.mutex);) {
        uint64_t now = pp_now_ns();

        if (!deadline)
            deadline = now + LONGEST_SPIN_NS;
        else if (now >= deadline)
            return false;
    }
    return true;
}

/* The mutex is not fair: without the yield, this thread would have it back before a waiter woke. */
PP_NOINLINE void pp_engine_end_slice(void)
{
    pp_engine_unlock();
    sched_yield();
    pp_engine_lock();
}

bool pp_engine_wait_for_progress_until(uint64_t time)
{
    const struct timespec deadline = timespec_of(time);

    pp_engine.waiters++;
    int error = pthread_cond_timedwait(&pp_engine.progress, &pp_engine.mutex, &deadline);
    pp_engine.waiters--;
    return error != ETIMEDOUT;
}

/* The wait is for a device's callback on another thread, which nothing here can cut short. */
PP_NOINLINE void pp_engine_wait_for_progress(void)
{
    if (pp_engine_wait_for_progress_until(pp_now_ns() + PATIENCE_SECONDS * PP_NS_PER_SECOND))
        return;
    pp_engine_unlock();
    pp_log(PINPOOL_LOG_WARNING,
           "still waiting, after %d s, for a device's callback to return on another thread",
           PATIENCE_SECONDS);
    pp_engine_lock();
}

void pp_call_begin(struct pp_cache *cache, struct pp_call *call)
{
    call->cache = cache;
    call->ticket = ++pp_engine.tickets;
    call->thread = pthread_self();
    pp_list_append(&cache->config.device->calls, &call->in_device);
    pp_engine_unlock();
}

void pp_call_end(struct pp_call *call)
{
    pp_engine_lock();
    pp_list_remove(&call->in_device);
    pp_engine_announce_progress();
}

bool pp_device_has_call(const struct pp_device *device, const struct pp_account *account,
                        uint64_t ticket)
{
    for (struct pp_link *link = device->calls.next; link != &device->calls; link = link->next) {
        const struct pp_call *call = PP_CONTAINER_OF(link, struct pp_call, in_device);

        /* The oldest comes first. So a callback that calls back into its pool waits only for older
           ones: never for itself, and never for one that waits for it. */
        if (call->ticket <= ticket && pp_cache_draws_on(call->cache, account))
            return !pthread_equal(call->thread, pthread_self());
    }
    return false;
}

void pp_cache_await_calls(struct pp_cache *cache)
{
    uint64_t newest = pp_engine.tickets;

    while (pp_device_has_call(cache->config.device, pp_cache_account(cache, PP_TIER_POOL), newest))
        pp_engine_wait_for_progress();
}

uint64_t pp_stopwatch_start(struct pp_stopwatch *stopwatch)
{
    if (!stopwatch->calls_to_skip)
        return pp_now_ns();
    stopwatch->calls_to_skip--;
    return 0;
}

void pp_stopwatch_stop(struct pp_stopwatch *stopwatch, uint64_t started, uint64_t *total)
{
    if (!started)
        return;
    uint64_t taken = pp_now_ns() - started;
    stopwatch->calls_to_skip = taken < QUICK_CALL_NS ? QUICK_CALLS_PER_SAMPLE - 1 : 0;
    *total += taken * (stopwatch->calls_to_skip + 1);
}

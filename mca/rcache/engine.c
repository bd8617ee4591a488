/* SPDX-License-Identifier: BSD-3-Clause */
/* The mutex, and waiting under it. */
#include "mca/rcache/engine.h"

#include "opal/util/fork.h"
#include "opal/util/log.h"

#include <errno.h>
#include <time.h>

#define PATIENCE_SECONDS 30

struct pp_engine pp_engine;

/* Also in a forked child, where it abandons the parent's caches. */
static void reset(void)
{
    pthread_condattr_t monotonic;

    pp_engine = (struct pp_engine){.mutex = PTHREAD_MUTEX_INITIALIZER};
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

/* Only ever for a device's callback on another thread, which nothing here can cut short. */
void pp_engine_wait_for_progress(void)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    pp_engine.waiters++;
    int error = pthread_cond_timedwait(&pp_engine.progress, &pp_engine.mutex, &deadline);
    pp_engine.waiters--;
    if (error == ETIMEDOUT) {
        pp_engine_unlock();
        pp_log(PINPOOL_LOG_WARNING,
               "still waiting, after %d s, for a device's callback to return on another thread",
               PATIENCE_SECONDS);
        pp_engine_lock();
    }
}

void pp_visit_begin(struct pp_cache *cache, struct pp_visit *visit)
{
    visit->ticket = ++pp_engine.tickets;
    visit->thread = pthread_self();
    pp_list_append(&cache->visits, &visit->in_cache);
    pp_engine_unlock();
}

void pp_visit_end(struct pp_visit *visit)
{
    pp_engine_lock();
    pp_list_remove(&visit->in_cache);
    pp_engine_announce_progress();
}

bool pp_cache_has_visit_up_to(const struct pp_cache *cache, uint64_t ticket)
{
    for (struct pp_link *link = cache->visits.next; link != &cache->visits; link = link->next) {
        const struct pp_visit *visit = PP_CONTAINER_OF(link, struct pp_visit, in_cache);
        /* A callback that calls back into its pool must not wait for itself. */
        if (visit->ticket <= ticket && !pthread_equal(visit->thread, pthread_self()))
            return true;
    }
    return false;
}

void pp_cache_await_visits(struct pp_cache *cache)
{
    for (uint64_t newest = pp_engine.tickets; pp_cache_has_visit_up_to(cache, newest);)
        pp_engine_wait_for_progress();
}

void pp_cache_request_chores(struct pp_cache *cache)
{
    pp_engine.chores_requested = true;
    if (pp_engine.chores_due)
        return;
    pp_engine.chores_due = true;
    cache->config.wake();
}

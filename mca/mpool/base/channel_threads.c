/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel's threads, which do all the waiting for it. channel.h has the design. */
#include "mca/mpool/base/channel.h"
#include "mca/rcache/hit.h"
#include "opal/util/descriptor.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* A range whose pages change between each pin and its collection would be pinned for ever. */
#define MOST_PINS 16

#define NEVER_SHARED (PP_FLAGS_THAT_NEED_A_PIN | PINPOOL_EXACT)

void pp_channel_signal(pinpool_channel_t *channel)
{
    PP_NO_CANCELLATION;

    if (eventfd_write(pp_fd_checked(channel->fd), 1) != 0 &&
        !atomic_exchange(&channel->has_warned_of_fd, true))
        pp_log(PINPOOL_LOG_WARNING,
               "the program has closed descriptor %d, so a channel cannot announce its completions",
               channel->fd);
}

static struct pp_link *first_lane_with_a_job(pinpool_channel_t *channel, const struct pp_crew *crew)
{
    for (enum pp_lane lane = crew->first; lane <= crew->last; lane++) {
        if (!pp_list_is_empty(&channel->lanes[lane]))
            return &channel->lanes[lane];
    }
    return NULL;
}

static bool claim_sleeper(pinpool_channel_t *channel, struct pp_crew *crew)
{
    if (!crew->sleepers ||
        !(channel->is_stopped || channel->is_behind || first_lane_with_a_job(channel, crew)))
        return false;
    crew->sleepers--;
    return true;
}

/* Semaphores, because signalling a condition variable can wait for an earlier waiter to run. */
void pp_channel_unlock_and_wake(pinpool_channel_t *channel)
{
    bool wake_pinner = claim_sleeper(channel, &channel->pinners);
    bool wake_borrower = claim_sleeper(channel, &channel->borrowers);

    pthread_mutex_unlock(&channel->lock);
    if (wake_pinner)
        sem_post(&channel->pinners.wake);
    if (wake_borrower)
        sem_post(&channel->borrowers.wake);
}

/* Running a job, with no lock held. */

static void release_lease(struct pp_job *job)
{
    if (job->lease)
        pinpool_deregister(job->lease);
    job->lease = NULL;
}

static void record_failure(struct pp_job *job, int error)
{
    free(job->message);
    job->message = strdup(pinpool_last_error());
    job->error = error;
    job->device_error = pinpool_last_device_error();
}

static void give_up(struct pp_job *job)
{
    pp_pool_forget_device_error();
    record_failure(job,
                   pp_fail(-EBUSY,
                           "cannot register %s at %p: it was pinned %d times, and each time its "
                           "pages changed before the completion was collected",
                           PP_SIZE(job->request.end - job->request.start),
                           (void *)job->request.start, MOST_PINS));
}

/* False if the job needs a second try, which may wait for other processes. */
static bool run_job(struct pp_pool *pool, struct pp_job *job)
{
    struct pp_failure failure;

    release_lease(job); /* a stale one */
    if (job->request.which_try == PP_FIRST_TRY && job->pins++ == MOST_PINS) {
        give_up(job);
        return true;
    }
    if (!job->request.is_ahead)
        pp_tripwire_set(&job->wire, pool->cache, &job->request);
    unsigned failures = pp_failure_count();
    int error = pp_cache_acquire(pool->cache, &job->request, true, &job->lease, &failure);
    if (job->request.which_try == PP_FIRST_TRY && (error == -EAGAIN || error == -E2BIG)) {
        job->request.which_try = PP_SECOND_TRY;
        return false;
    }
    if (error)
        record_failure(job, pp_pool_explain(pool, &job->request, error, &failure, failures));
    if (job->request.is_ahead)
        release_lease(job);
    return true;
}

/* The rest is called under the channel's lock. "Unlocks" means that it may release the lock and
   take it again. */

static bool will_serve(const struct pp_request *running, const struct pp_request *other)
{
    return running->start <= other->start && running->end >= other->end &&
           !((running->flags | other->flags) & NEVER_SHARED) &&
           pp_flags_serve(running->flags, other->flags & (PP_RIGHTS | PP_ATTRIBUTES));
}

/* A job whose range is being pinned already would only occupy a thread with waiting for that. */
static bool follow_a_running_job(pinpool_channel_t *channel, struct pp_job *job)
{
    for (size_t i = 0; i < channel->thread_count; i++) {
        struct pp_job *running = channel->threads[i].job;

        if (running && will_serve(&running->request, &job->request)) {
            pp_list_append(&running->followers, &job->link);
            return true;
        }
    }
    return false;
}

static struct pp_job *take_job(pinpool_channel_t *channel, const struct pp_crew *crew)
{
    for (struct pp_link *lane; (lane = first_lane_with_a_job(channel, crew));) {
        struct pp_job *job = PP_JOB_OF(pp_list_take_first(lane));

        if (crew == &channel->borrowers || !follow_a_running_job(channel, job))
            return job;
    }
    return NULL;
}

/* Unlocks. */
static void discard(pinpool_channel_t *channel, struct pp_job *job)
{
    pp_channel_unlock_and_wake(channel);
    release_lease(job);
    pthread_mutex_lock(&channel->lock);
    pp_list_append(&channel->free, &job->link);
}

/* Unlocks. */
static void announce(pinpool_channel_t *channel, struct pp_job *job)
{
    pp_list_append(&channel->finished, &job->link);
    pp_channel_unlock_and_wake(channel);
    pp_channel_signal(channel);
    pthread_mutex_lock(&channel->lock);
}

/* Unlocks. */
static void serve(struct pp_channel_thread *thread, struct pp_job *job)
{
    pinpool_channel_t *channel = thread->channel;

    thread->job = job;
    job->is_running = true;
    pp_channel_unlock_and_wake(channel);
    bool is_finished = run_job(channel->pool, job);
    pthread_mutex_lock(&channel->lock);
    job->is_running = false;
    thread->job = NULL;

    while (!pp_list_is_empty(&job->followers))
        pp_list_append(&channel->lanes[PP_LIKELY_HITS], pp_list_take_first(&job->followers));
    if (job->is_cancelled)
        discard(channel, job);
    else if (is_finished)
        announce(channel, job);
    else
        pp_list_append(&channel->lanes[PP_SHORT_OF_ROOM], &job->link);
}

/* Unlocks. While the view has no lease to spare, hits come to the threads. */
static void add_leases_if_needed(pinpool_channel_t *channel)
{
    if (!pp_view_lacks_leases(channel->view))
        return;
    pp_channel_unlock_and_wake(channel);
    struct pp_slab *slab = pp_view_map_more_leases();
    pthread_mutex_lock(&channel->lock);
    if (slab)
        pp_arena_add_slab(&channel->view->leases, slab);
}

/* Unlocks. */
static void catch_up(pinpool_channel_t *channel)
{
    channel->is_behind = false;
    pp_channel_unlock_and_wake(channel);
    pp_monitor_wait_for_gate();
    pthread_mutex_lock(&channel->lock);
}

/* Unlocks. */
static void sleep_until_woken(pinpool_channel_t *channel, struct pp_crew *crew)
{
    crew->sleepers++;
    pp_channel_unlock_and_wake(channel);
    while (sem_wait(&crew->wake) != 0)
        ;
    pthread_mutex_lock(&channel->lock);
}

static void *run_thread(void *context)
{
    struct pp_channel_thread *thread = context;
    pinpool_channel_t *channel = thread->channel;

    pp_thread_name_self("pinpool-channel");
    pp_thread_defer_to_wakers();
    pthread_mutex_lock(&channel->lock);
    while (!channel->is_stopped) {
        struct pp_job *job = channel->is_behind ? NULL : take_job(channel, thread->crew);

        if (job) {
            serve(thread, job);
            add_leases_if_needed(channel);
        } else if (channel->is_behind) {
            catch_up(channel);
        } else {
            sleep_until_woken(channel, thread->crew);
        }
    }
    pp_channel_unlock_and_wake(channel); /* the next thread, so that all of them end */
    return NULL;
}

int pp_channel_start_threads(pinpool_channel_t *channel, size_t pinners)
{
    for (size_t i = 0; i <= pinners; i++) {
        struct pp_channel_thread *thread = &channel->threads[i];

        thread->channel = channel;
        thread->crew = i < pinners ? &channel->pinners : &channel->borrowers;
        int error = pp_thread_start(&thread->id, run_thread, thread);
        if (error)
            return error;
        pthread_mutex_lock(&channel->lock);
        channel->thread_count++;
        pthread_mutex_unlock(&channel->lock);
    }
    return 0;
}

void pp_channel_stop_threads(pinpool_channel_t *channel)
{
    pthread_mutex_lock(&channel->lock);
    channel->is_stopped = true;
    pp_channel_unlock_and_wake(channel);
    for (size_t i = 0; i < channel->thread_count; i++)
        pthread_join(channel->threads[i].id, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls of a channel. channel.h has the design. */
#include "mca/mpool/base/channel.h"
#include "mca/rcache/hit.h"
#include "opal/util/descriptor.h"
#include "opal/util/fork.h"
#include "opal/util/hash.h"
#include "opal/util/thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* Takes the lock if it succeeds. */
static int enter(pinpool_channel_t *channel)
{
    if (!channel)
        return pp_fail_plainly(-EINVAL, "the channel is NULL");
    if (channel->fork_generation != pp_fork_generation)
        return pp_fail_plainly(
            -ESTALE, "the channel belongs to the parent of this process; open a pool here");
    pthread_mutex_lock(&channel->lock);
    if (!channel->is_stopped)
        return 0;
    pthread_mutex_unlock(&channel->lock);
    return pp_fail_plainly(-ESHUTDOWN, "the channel's pool has been closed");
}

static struct pp_link *bucket_of(pinpool_channel_t *channel, const void *context)
{
    uint64_t hash = (uintptr_t)context * PP_GOLDEN_RATIO;

    return &channel->outstanding[hash >> (64 - PP_CONTEXT_HASH_BITS)];
}

static int add_job(pinpool_channel_t *channel, const struct pp_request *request, enum pp_lane lane,
                   void *context)
{
    if (channel->outstanding_count == channel->limit)
        return pp_fail_plainly(-ENOBUFS,
                               "the channel has as many outstanding requests as "
                               "mpool_base_channel_requests allows; collect or cancel some");
    struct pp_job *job = PP_JOB_OF(pp_list_take_first(&channel->free));

    job->context = context;
    job->is_cancelled = false;
    job->request = *request;
    job->pins = 0;
    job->error = job->device_error = 0;
    pp_list_append(&channel->lanes[lane], &job->link);
    pp_list_append(bucket_of(channel, context), &job->in_channel);
    channel->outstanding_count++;
    return pp_fail_plainly(-EINPROGRESS, "the request is under way; pinpool_collect completes it");
}

int pinpool_submit(pinpool_channel_t *channel, const void *addr, size_t length, unsigned flags,
                   void *context, pinpool_reg_t **reg)
{
    struct pp_request request = {.is_ahead = !reg, .which_try = PP_FIRST_TRY};
    pinpool_reg_t *lease;
    int error = pp_pool_make_request(addr, length, flags, &request);

    if (!error && !reg && (flags & PP_FLAGS_THAT_NEED_A_PIN))
        error =
            pp_fail(-EINVAL, "with flags 0x%x nothing stays cached, so it cannot be pinned ahead",
                    flags & PP_FLAGS_THAT_NEED_A_PIN);
    if (error || (error = enter(channel)))
        return error;
    pp_pool_adjust_request(channel->pool, &request);
    error = pp_cache_try_acquire(channel->view, &request, &lease);
    if (error)
        error = add_job(channel, &request, error == -EBUSY ? PP_LIKELY_HITS : PP_MISSES, context);
    else if (reg)
        *reg = lease;
    else
        pp_lease_release_lightly(lease);
    pp_channel_unlock_and_wake(channel);
    return error;
}

/* The job is in no list but its bucket. */
static void end_job(pinpool_channel_t *channel, struct pp_job *job)
{
    pp_list_remove(&job->in_channel);
    channel->outstanding_count--;
    if (job->is_running) {
        job->is_cancelled = true;
        return;
    }
    job->lease = NULL;
    pp_list_append(&channel->free, &job->link);
}

static void cancel(pinpool_channel_t *channel, struct pp_job *job)
{
    if (!job->is_running) {
        pp_list_remove(&job->link);
        if (job->lease)
            pp_lease_release_lightly(job->lease);
    }
    end_job(channel, job);
}

int pinpool_cancel(pinpool_channel_t *channel, const void *context)
{
    int error = enter(channel);

    if (error)
        return error;
    size_t before = channel->outstanding_count;
    struct pp_link *bucket = bucket_of(channel, context);
    for (struct pp_link *link = bucket->next, *next; link != bucket; link = next) {
        struct pp_job *job = PP_CONTAINER_OF(link, struct pp_job, in_channel);

        next = link->next;
        if (job->context == context)
            cancel(channel, job);
    }
    bool found = channel->outstanding_count != before;
    pthread_mutex_unlock(&channel->lock);
    return found ? 0 : pp_fail_plainly(-ENOENT, "no request with that context is outstanding");
}

/* A job whose pages have changed since its pin goes back to the threads. */
static struct pp_job *take_fresh_job(pinpool_channel_t *channel)
{
    if (pp_list_is_empty(&channel->finished))
        return NULL;
    if (!pp_monitor_has_caught_up()) {
        channel->is_behind = true;
        return NULL;
    }
    while (!pp_list_is_empty(&channel->finished)) {
        struct pp_job *job = PP_JOB_OF(pp_list_take_first(&channel->finished));

        if (!job->lease || pp_tripwire_is_intact(&job->wire, job->lease))
            return job;
        job->request.which_try = PP_FIRST_TRY;
        pp_list_append(&channel->lanes[PP_MISSES], &job->link);
    }
    return NULL;
}

static void fill_in(struct pinpool_completion *completion, const struct pp_job *job)
{
    const char *message = job->message ? job->message : "out of memory while explaining a failure";
    size_t length = job->error ? strnlen(message, sizeof completion->message - 1) : 0;

    completion->context = job->context;
    completion->reg = job->lease;
    completion->error = job->error;
    completion->device_error = job->device_error;
    memcpy(completion->message, message, length);
    completion->message[length] = '\0';
}

/* The descriptor is cleared first and the list looked at afterwards, so that no completion is left
   without a readable descriptor. */
static int clear_descriptor(pinpool_channel_t *channel)
{
    PP_NO_CANCELLATION;
    eventfd_t count;

    if (eventfd_read(pp_fd_checked(channel->fd), &count) != 0 && errno == EBADF)
        return pp_fail_plainly(-EBADF, "the program has closed the channel's descriptor");
    pthread_mutex_lock(&channel->lock);
    bool has_news = channel->is_stopped || !pp_list_is_empty(&channel->finished);
    pthread_mutex_unlock(&channel->lock);
    if (has_news)
        pp_channel_signal(channel);
    return pp_fail_plainly(-EAGAIN, "no completion is ready");
}

int pinpool_collect(pinpool_channel_t *channel, struct pinpool_completion *completion)
{
    int error = PP_CHECK_STRUCT(completion, pinpool_completion);

    if (error || (error = enter(channel)))
        return error;
    struct pp_job *job = take_fresh_job(channel);
    if (job) {
        fill_in(completion, job);
        end_job(channel, job);
    }
    pp_channel_unlock_and_wake(channel);
    return job ? 0 : clear_descriptor(channel);
}

/* Opening and closing a channel. All that its other calls need is made here, since they must not
   allocate or start a thread. */

#define MOST_REQUESTS 65536
#define MOST_THREADS 64

/* A loop learns of pinpool_close_force() while that is still stopping its channel, and then closes
   the channel. This lock keeps the two apart; the pool's own would go with the pool. */
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;

static void reset_in_child(void)
{
    closing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void set_up(void)
{
    pp_fork_on_child(reset_in_child);
}

static int check_parameter(const char *name, uint64_t value, uint64_t most)
{
    if (value >= 1 && value <= most)
        return 0;
    return pp_fail(-EINVAL, "cannot open a channel: %s must be from 1 to %" PRIu64, name, most);
}

static int check_pool(const struct pp_pool *pool)
{
    if (pool->owner_only)
        return pp_fail(-EOPNOTSUPP,
                       "cannot open a channel: it pins on threads of its own, and only the pool's "
                       "owner may call device %s (a ring with a single issuer, or "
                       "mpool_base_device_calls=owner)",
                       pool->device.name);
    int error =
        check_parameter("mpool_base_channel_requests", pool->channel_requests, MOST_REQUESTS);
    return error
               ? error
               : check_parameter("mpool_base_channel_threads", pool->channel_threads, MOST_THREADS);
}

static void init_crew(struct pp_crew *crew, enum pp_lane first, enum pp_lane last)
{
    crew->first = first;
    crew->last = last;
    sem_init(&crew->wake, 0, 0);
}

static void init(pinpool_channel_t *channel, struct pp_pool *pool)
{
    channel->pool = pool;
    channel->fork_generation = pp_fork_generation;
    channel->fd = -1;
    channel->limit = pool->channel_requests;
    pthread_mutex_init(&channel->lock, NULL);
    init_crew(&channel->pinners, PP_LIKELY_HITS, PP_MISSES);
    init_crew(&channel->borrowers, PP_SHORT_OF_ROOM, PP_SHORT_OF_ROOM);
    for (int lane = 0; lane < PP_LANES; lane++)
        pp_list_init(&channel->lanes[lane]);
    pp_list_init(&channel->finished);
    pp_list_init(&channel->free);
    for (size_t i = 0; i < PP_COUNT_OF(channel->outstanding); i++)
        pp_list_init(&channel->outstanding[i]);
}

/* Each thread may still be running a job that was cancelled, and so counts for the limit no more.
 */
static bool make_tables(pinpool_channel_t *channel, size_t threads)
{
    channel->threads = calloc(threads, sizeof *channel->threads);
    channel->jobs = calloc(channel->limit + threads, sizeof *channel->jobs);
    channel->view = pp_view_open_fixed(channel->pool->cache);
    if (!channel->threads || !channel->jobs || !channel->view)
        return false;
    channel->job_count = channel->limit + threads;
    for (struct pp_job *job = channel->jobs; job < channel->jobs + channel->job_count; job++) {
        pp_list_init(&job->followers);
        pp_list_append(&channel->free, &job->link);
    }
    return true;
}

static int start(pinpool_channel_t *channel)
{
    size_t pinners = channel->pool->channel_threads;

    if (!make_tables(channel, pinners + 1))
        return pp_fail(-ENOMEM, "out of memory while opening a channel");
    channel->fd = pp_fd_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (channel->fd < 0)
        return pp_fail(channel->fd, "cannot make a channel's descriptor: %s",
                       strerror(-channel->fd));
    return pp_channel_start_threads(channel, pinners);
}

/* Afterwards the channel has nothing of its pool. */
static void stop(pinpool_channel_t *channel)
{
    pp_channel_stop_threads(channel);
    for (struct pp_job *job = channel->jobs; job < channel->jobs + channel->job_count; job++) {
        if (job->lease)
            pinpool_deregister(job->lease);
        pp_tripwire_remove(&job->wire);
        free(job->message);
    }
    if (channel->view)
        pp_view_close_fixed(channel->view);
}

static void destroy(pinpool_channel_t *channel)
{
    pp_fd_close(channel->fd);
    sem_destroy(&channel->pinners.wake);
    sem_destroy(&channel->borrowers.wake);
    pthread_mutex_destroy(&channel->lock);
    free(channel->jobs);
    free(channel->threads);
    free(channel);
}

static void add_to_pool(pinpool_channel_t *channel)
{
    struct pp_pool *pool = channel->pool;

    pthread_mutex_lock(&pool->channels_lock);
    channel->next = pool->channels;
    pool->channels = channel;
    pthread_mutex_unlock(&pool->channels_lock);
}

static void remove_from_pool(pinpool_channel_t *channel)
{
    struct pp_pool *pool = channel->pool;
    pinpool_channel_t **link = &pool->channels;

    pthread_mutex_lock(&pool->channels_lock);
    while (*link != channel)
        link = &(*link)->next;
    *link = channel->next;
    pthread_mutex_unlock(&pool->channels_lock);
}

int pinpool_channel_open(pinpool_t *handle, pinpool_channel_t **result, int *fd)
{
    PP_NO_CANCELLATION;

    if (!result || !fd)
        return pp_fail(-EINVAL,
                       "pinpool_channel_open needs places for the channel and its descriptor");
    int error = pp_pool_check(handle);
    /* Even with caching off, an unmap between a pin and its collection has to be noticed. */
    if (error || (error = check_pool(pp_pool_of(handle))) ||
        (error = pp_pool_need_monitors(handle)))
        return error;
    pinpool_channel_t *channel = calloc(1, sizeof *channel);
    if (!channel)
        return pp_fail(-ENOMEM, "out of memory while opening a channel");
    init(channel, pp_pool_of(handle));
    if ((error = start(channel))) {
        stop(channel);
        destroy(channel);
        return error;
    }
    add_to_pool(channel);
    *result = channel;
    *fd = channel->fd;
    return 0;
}

int pinpool_channel_close(pinpool_channel_t *channel)
{
    PP_NO_CANCELLATION;

    if (!channel || channel->fork_generation != pp_fork_generation)
        return 0;
    pthread_mutex_lock(&closing);
    if (!channel->is_stopped) {
        stop(channel);
        remove_from_pool(channel);
    }
    pthread_mutex_unlock(&closing);
    destroy(channel);
    return 0;
}

bool pp_pool_has_channels(struct pp_pool *pool)
{
    pthread_mutex_lock(&pool->channels_lock);
    bool any = pool->channels;
    pthread_mutex_unlock(&pool->channels_lock);
    return any;
}

void pp_pool_stop_channels(struct pp_pool *pool)
{
    if (!pp_pool_has_channels(pool))
        return;
    pthread_mutex_lock(&closing);
    for (pinpool_channel_t *channel = pool->channels; channel; channel = channel->next) {
        stop(channel);
        pp_channel_signal(channel); /* so that its loop finds out */
    }
    pthread_mutex_unlock(&closing);
}

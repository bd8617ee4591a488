/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that an event loop makes on a channel. channel.h has the design. */
#include "mca/mpool/base/channel.h"

#include "mca/rcache/lease.h"
#include "opal/util/descriptor.h"
#include "opal/util/fork.h"
#include "opal/util/thread.h"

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
    uint64_t hash = (uintptr_t)context * UINT64_C(0x9e3779b97f4a7c15);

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

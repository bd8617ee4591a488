/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A channel registers for an event loop, which must never wait.
 *
 * The loop's own calls (channel.c) only look in the cache, and move jobs between lists. A request
 * that is not a hit becomes a job. The channel's threads (channel_threads.c) make an ordinary,
 * blocking request for it, put it in the list of finished jobs, and write to an eventfd.
 *
 * One lock guards a channel, and comes before the cache's mutex. Nothing that can sleep is done
 * under it: no pin, no allocation, no wait for the cache's mutex. Threads are woken after it is
 * released, since a woken thread may take the processor from its waker.
 */
#ifndef PP_MCA_MPOOL_BASE_CHANNEL_H
#define PP_MCA_MPOOL_BASE_CHANNEL_H

#include "mca/mpool/base/pool.h"
#include "mca/rcache/rcache.h"
#include "opal/util/list.h"

#include <semaphore.h>

#define PP_CONTEXT_HASH_BITS 10

/* While a job is running, all from `request` on is its thread's. */
struct pp_job {
    struct pp_link link;       /* in a lane, in another job's followers, finished, or free */
    struct pp_link in_channel; /* in its context's bucket */
    struct pp_link followers;  /* while it runs: jobs that its registration will serve too */
    void *context;
    bool is_running;
    bool is_cancelled; /* while it ran */

    struct pp_request request;
    unsigned pins; /* how often it has been registered */
    pinpool_reg_t *lease;
    int error;
    int device_error;
    /* These two outlast the job, because the loop cannot free the one or remove the other. The next
       job in this place does. */
    char *message;
    struct pp_tripwire wire;
};

/* The queues of jobs that wait for a thread. */
enum pp_lane {
    PP_LIKELY_HITS,
    PP_MISSES,
    /* These found no room, and may wait long for another process to make some. A thread of their
       own serves them, so that they hold up nothing else. */
    PP_SHORT_OF_ROOM,
    PP_LANES
};

/* The threads that serve the lanes from `first` to `last`. */
struct pp_crew {
    enum pp_lane first;
    enum pp_lane last;
    unsigned sleepers;
    sem_t wake;
};

struct pp_channel_thread {
    pthread_t id;
    pinpool_channel_t *channel;
    struct pp_crew *crew;
    struct pp_job *job; /* under the lock: the one that it is running, or NULL */
};

struct pinpool_channel {
    /* Set while the channel is opened. */
    struct pp_pool *pool; /* not to be used once is_stopped is set */
    unsigned fork_generation;
    int fd;
    size_t limit;
    size_t job_count;
    struct pp_job *jobs;
    struct pp_channel_thread *threads;

    pinpool_channel_t *next; /* under the pool's channels_lock */
    atomic_bool has_warned_of_fd;

    /* Under the lock. */
    pthread_mutex_t lock;
    bool is_stopped;
    bool is_behind; /* a thread must bring the cache up to date, for pinpool_collect() */
    size_t thread_count;
    struct pp_view *view;
    struct pp_crew pinners;
    struct pp_crew borrowers;
    struct pp_link lanes[PP_LANES];
    struct pp_link finished;
    struct pp_link free;
    size_t outstanding_count;
    /* By a hash of the context, so that cancelling need not look at every job. */
    struct pp_link outstanding[1 << PP_CONTEXT_HASH_BITS];
};

#define PP_JOB_OF(pointer) PP_CONTAINER_OF(pointer, struct pp_job, link)

/* channel_threads.c */

/* Starts that many threads to pin, and one to wait for other processes. */
int pp_channel_start_threads(pinpool_channel_t *channel, size_t pinners);
/* Sets is_stopped, and waits for the jobs that are running. */
void pp_channel_stop_threads(pinpool_channel_t *channel);
/* Releases the lock, and wakes a thread of each crew that has work. */
void pp_channel_unlock_and_wake(pinpool_channel_t *channel);
/* Makes the descriptor readable. */
void pp_channel_signal(pinpool_channel_t *channel);

#endif

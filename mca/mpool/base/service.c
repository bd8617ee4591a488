/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libevent's own locking is a process-wide setting, which a library must leave to the program. So
 * once it runs, only the service thread changes the loop, and other threads leave it requests.
 */
#include "mca/mpool/base/service.h"

#include "mca/mpool/base/event_loop.h"
#include "mca/rcache/rcache.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RETRY_AFTER_FAILURE_MS 100

struct pp_doorbell {
    struct event *event;
    void (*answer)(void *context);
    void *context;
    /* Under service.lock. */
    struct pp_doorbell *next;
    bool wanted;
    bool listening;
};

static struct service {
    struct pp_event_loop loop;
    struct event *wake_event; /* with the time of the next chores as its timeout */
    int wake_fd;
    pthread_t thread;
    bool running;
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t doorbell_removed;
    struct pp_doorbell *doorbells;
} service;

void pp_service_wake(void)
{
    static const uint64_t one = 1;
    int saved_errno = errno;

    /* write() would be a cancellation point, and the caller holds a lock. */
    syscall(SYS_write, service.wake_fd, &one, sizeof one);
    errno = saved_errno;
}

static bool update_doorbells(void)
{
    bool done = true;

    pthread_mutex_lock(&service.lock);
    for (struct pp_doorbell *bell = service.doorbells; bell; bell = bell->next) {
        if (bell->wanted && !bell->listening) {
            bell->listening = event_add(bell->event, NULL) == 0;
            done &= bell->listening;
        } else if (!bell->wanted && bell->event) {
            event_free(bell->event);
            bell->event = NULL;
            pthread_cond_signal(&service.doorbell_removed);
        }
    }
    pthread_mutex_unlock(&service.lock);
    return done;
}

static void have_doorbells_updated(void)
{
    if (service.running)
        pp_service_wake();
    else
        update_doorbells();
}

static void on_wake(evutil_socket_t fd, short what, void *unused)
{
    eventfd_t count;

    (void)unused;
    if (what & EV_READ)
        eventfd_read(fd, &count);
}

static void on_ring(evutil_socket_t fd, short what, void *context)
{
    const struct pp_doorbell *bell = context;

    (void)fd;
    (void)what;
    bell->answer(bell->context);
}

static bool wait_for_events(int milliseconds)
{
    const struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000L};

    return event_add(service.wake_event, milliseconds < 0 ? NULL : &timeout) == 0 &&
           event_base_loop(service.loop.base, EVLOOP_ONCE) >= 0;
}

static void *serve(void *unused)
{
    const struct timespec pause = {0, RETRY_AFTER_FAILURE_MS * PP_NS_PER_MS};

    pp_thread_name_self("pinpool-service");
    while (!service.stopping) {
        bool updated = update_doorbells();
        int milliseconds = pp_rcache_do_chores();
        if (!wait_for_events(updated ? milliseconds : RETRY_AFTER_FAILURE_MS))
            nanosleep(&pause, NULL);
    }
    return unused;
}

static void free_loop(void)
{
    if (service.wake_event)
        event_free(service.wake_event);
    pp_fork_close_fd(service.wake_fd);
    pp_event_loop_destroy(&service.loop);
}

static int create_wake_event(void)
{
    service.wake_fd = pp_fork_own_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (service.wake_fd < 0)
        return pp_fail(service.wake_fd, "cannot create an eventfd: %s", strerror(-service.wake_fd));
    service.wake_event = event_new(service.loop.base, service.wake_fd, EV_READ, on_wake, NULL);
    if (!service.wake_event || event_add(service.wake_event, NULL) != 0)
        return pp_fail(-ENOMEM, "out of memory for the service thread");
    return 0;
}

int pp_service_create(void)
{
    /* This also forgets what a forked child inherited. */
    service = (struct service){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .doorbell_removed = PTHREAD_COND_INITIALIZER};
    int error = pp_event_loop_create(&service.loop);
    if (!error && (error = create_wake_event()))
        free_loop();
    return error;
}

int pp_service_run(void)
{
    int error = service.running ? 0 : pp_thread_start(&service.thread, serve, NULL);

    service.running = !error;
    return error;
}

void pp_service_destroy(void)
{
    if (service.running) {
        service.stopping = true;
        pp_service_wake();
        pthread_join(service.thread, NULL);
    }
    free_loop();
}

int pp_service_add_doorbell(int fd, void (*answer)(void *context), void *context,
                            struct pp_doorbell **doorbell)
{
    struct pp_doorbell *bell = malloc(sizeof *bell);
    struct event *event =
        bell ? event_new(service.loop.base, fd, EV_READ | EV_PERSIST, on_ring, bell) : NULL;

    if (!event) {
        free(bell);
        return pp_fail(-ENOMEM, "out of memory for a doorbell");
    }
    pthread_mutex_lock(&service.lock);
    *bell = (struct pp_doorbell){event, answer, context, service.doorbells, .wanted = true};
    service.doorbells = bell;
    pthread_mutex_unlock(&service.lock);
    have_doorbells_updated();
    *doorbell = bell;
    return 0;
}

void pp_service_remove_doorbell(struct pp_doorbell *doorbell)
{
    struct pp_doorbell **link = &service.doorbells;

    pthread_mutex_lock(&service.lock);
    doorbell->wanted = false;
    pthread_mutex_unlock(&service.lock);
    have_doorbells_updated();
    pthread_mutex_lock(&service.lock);
    while (doorbell->event)
        pthread_cond_wait(&service.doorbell_removed, &service.lock);
    while (*link != doorbell)
        link = &(*link)->next;
    *link = doorbell->next;
    pthread_mutex_unlock(&service.lock);
    free(doorbell);
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/thread.h"

#include "opal/util/lock.h"
#include "opal/util/log.h"

#include <signal.h>
#include <string.h>
#include <time.h>

PP_THREAD_LOCAL volatile sig_atomic_t pp_leaf_lock_held;

int pp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? pp_fail(-error, "cannot start a thread: %s", strerror(error)) : 0;
}

void pp_thread_name_self(const char *name)
{
    pthread_setname_np(pthread_self(), name);
}

uint64_t pp_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/thread.h"

#include "opal/util/log.h"

#include <link.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

/* For a device's callbacks and the log handler. The default, which follows `ulimit -s`, can be more
   than a program that calls mlockall() may lock. */
#define STACK_SIZE ((size_t)384 << 10)

static size_t stack_size = STACK_SIZE;

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            stack_size += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    }
    return 0;
}

/* glibc takes the thread-local storage of the program's first objects out of each stack. */
__attribute__((constructor(101))) static void measure_thread_locals(void)
{
    dl_iterate_phdr(add_thread_locals, NULL);
}

static bool is_real_time(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

int pp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    /* As an equal of a real-time thread that polls, ours would never run. */
    if (is_real_time(sched_getscheduler(0)) && !pp_thread_is_sandboxed()) {
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);
        pthread_attr_setschedparam(&attributes, &(struct sched_param){0});
    }
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error ? pp_fail(-error, "cannot start a thread: %s", strerror(error)) : 0;
}

bool pp_thread_is_sandboxed(void)
{
    return prctl(PR_GET_SECCOMP) != 0;
}

void pp_thread_name_self(const char *name)
{
    pthread_setname_np(pthread_self(), name);
}

void pp_thread_defer_to_wakers(void)
{
    if (!pp_thread_is_sandboxed())
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

uint64_t pp_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

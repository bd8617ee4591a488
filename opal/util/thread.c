/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A new thread inherits its CPUs, scheduling policy, nice value, timer slack and memory policy from
 * the thread that starts it. That may be a real-time thread which polls on one CPU, and would never
 * let ours run, while other threads' munmap() waits for ours. So a library thread first resets all
 * of these. Its starter sleeps meanwhile, which lets it run even on that CPU.
 *
 * The CPUs and the nice value become those that the main thread had when the library was loaded, so
 * taskset, nice and a launcher's binding still hold. Each setting is changed only if it differs,
 * since a service's seccomp filter may allow reading but not changing it. Failures are ignored: an
 * ordinary user's thread cannot, for one, lower its nice value.
 */
#include "opal/util/thread.h"

#include "opal/util/log.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MOST_CPUS 8192
#define DEFAULT_TIMER_SLACK_NS 50000L

static cpu_set_t cpus_at_load[MOST_CPUS / CPU_SETSIZE];
static int nice_at_load;

__attribute__((constructor(101))) static void note_main_threads_settings(void)
{
    if (sched_getaffinity(getpid(), sizeof cpus_at_load, cpus_at_load) != 0)
        memset(cpus_at_load, 0xff, sizeof cpus_at_load);
    nice_at_load = getpriority(PRIO_PROCESS, (id_t)getpid());
}

static void reset_cpus(void)
{
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];

    if (sched_getaffinity(0, sizeof cpus, cpus) != 0 ||
        CPU_EQUAL_S(sizeof cpus, cpus, cpus_at_load) ||
        sched_setaffinity(0, sizeof cpus_at_load, cpus_at_load) == 0)
        return;
    /* The process has moved to a cpuset with none of those CPUs. Any of its new ones will do. */
    memset(cpus, 0xff, sizeof cpus);
    sched_setaffinity(0, sizeof cpus, cpus);
}

/* The CPUs come first: as an ordinary thread, this one might not run again on the starter's. */
static void reset_inherited_settings(void)
{
    int memory_policy = MPOL_DEFAULT;

    reset_cpus();
    if (sched_getscheduler(0) != SCHED_OTHER)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    if (getpriority(PRIO_PROCESS, 0) != nice_at_load)
        setpriority(PRIO_PROCESS, 0, nice_at_load);
    if (prctl(PR_GET_TIMERSLACK) != DEFAULT_TIMER_SLACK_NS)
        prctl(PR_SET_TIMERSLACK, DEFAULT_TIMER_SLACK_NS);
    syscall(SYS_get_mempolicy, &memory_policy, NULL, 0UL, NULL, 0UL);
    if (memory_policy != MPOL_DEFAULT)
        syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
}

/* On the starter's stack, until is_reset is posted. */
struct launch {
    void *(*run)(void *);
    void *argument;
    sem_t is_reset;
};

static void *begin(void *context)
{
    struct launch *launch = context;
    void *(*run)(void *) = launch->run;
    void *argument = launch->argument;

    reset_inherited_settings();
    sem_post(&launch->is_reset);
    return run(argument);
}

int pp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    PP_NO_CANCELLATION;
    struct launch launch = {.run = run, .argument = argument};
    sigset_t all;
    sigset_t before;

    sem_init(&launch.is_reset, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, begin, &launch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (!error && sem_wait(&launch.is_reset) != 0)
        ;
    sem_destroy(&launch.is_reset);
    return error ? pp_fail(-error, "cannot start a thread: %s", strerror(error)) : 0;
}

void pp_thread_name_self(const char *name)
{
    pthread_setname_np(pthread_self(), name);
}

/* A seccomp filter might end the process for the change. */
void pp_thread_defer_to_wakers(void)
{
    if (prctl(PR_GET_SECCOMP) == 0)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

uint64_t pp_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_OPAL_UTIL_THREAD_H
#define PP_OPAL_UTIL_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define PP_NS_PER_MS UINT64_C(1000000)
#define PP_NS_PER_SECOND UINT64_C(1000000000)

/* Starts a library thread with a small stack, and with every signal blocked. */
int pp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* At most 15 characters. A thread names itself, since naming another goes through /proc, which
   takes as long as starting it. */
void pp_thread_name_self(const char *name);
/* Whether it has a seccomp filter, which might end the process for a call that we can do without.
 */
bool pp_thread_is_sandboxed(void);
/* From now on, waking the calling thread does not take the processor from the thread that does so.
 */
void pp_thread_defer_to_wakers(void);

static inline int pp_disable_cancellation(void)
{
    int before;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

static inline void pp_restore_cancellation(const int *before)
{
    pthread_setcancelstate(*before, NULL);
}

/* Turns thread cancellation off until the end of the block. A thread that died half way would leave
   others waiting for it. */
#define PP_NO_CANCELLATION \
    __attribute__((cleanup(pp_restore_cancellation), unused)) const int pp_cancel_state = \
        pp_disable_cancellation()

/* CLOCK_MONOTONIC. */
uint64_t pp_now_ns(void);

#endif

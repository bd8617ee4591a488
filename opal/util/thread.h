/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_OPAL_UTIL_THREAD_H
#define PP_OPAL_UTIL_THREAD_H

#include <pthread.h>
#include <stdint.h>

#define PP_NS_PER_MS UINT64_C(1000000)
#define PP_NS_PER_SECOND UINT64_C(1000000000)

/* Starts a library thread with every signal blocked. name has at most 15 characters. */
int pp_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* CLOCK_MONOTONIC. */
uint64_t pp_now_ns(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* What each hooked system call means for the cache. */
#ifndef PP_MCA_MONITOR_HOOKS_INTERCEPT_H
#define PP_MCA_MONITOR_HOOKS_INTERCEPT_H

#include <pinpool/component_monitor.h>
#include <stdbool.h>
#include <sys/syscall.h>

#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif

#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif

#define PP_SYSCALL_LIMIT 512
#define PP_SYSCALL_LIMIT_TEXT "512"
#define PP_SYSCALL_LIMIT_BITS_TEXT "9"

/* These two are for the stubs. pp_intercept() makes the call and returns the kernel's result. */
extern const bool pp_intercepted[PP_SYSCALL_LIMIT] __attribute__((visibility("hidden")));
long pp_intercept(long number, const long arguments[6]) __attribute__((visibility("hidden")));

/* Whether a call with this number, which may be PP_UNKNOWN_CALL, could leave the cache stale if it
   passed the hooks. */
bool pp_intercept_must_see(int number);

/* NULL lets every call pass unreported. */
void pp_intercept_set_sink(struct pinpool_monitor_sink *sink);

/* For the self-test: whether this thread's call of provoke reaches the hook for that number. */
bool pp_intercept_sees(long number, void (*provoke)(void));

#endif

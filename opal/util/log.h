/* SPDX-License-Identifier: BSD-3-Clause */
/* Explanations of failures, and the log. Both may allocate, so no leaf lock may be held. Control
   characters in the formatted text are escaped, so arguments may come from outside. */
#ifndef PP_OPAL_UTIL_LOG_H
#define PP_OPAL_UTIL_LOG_H

#include <pinpool.h>

#define PP_MESSAGE_MAX 1024

/* Records the sentence for pinpool_last_error(), which may be an argument, and returns error. */
int pp_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
/* The same for a constant sentence. It neither formats nor allocates, for calls that must not wait.
 */
int pp_fail_plainly(int error, const char *sentence);
/* How often this thread has called pp_fail(): tells whether a callback explained its failure. */
unsigned pp_failure_count(void);
void pp_log(enum pinpool_log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

#endif

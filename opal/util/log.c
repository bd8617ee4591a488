/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/lock.h"
#include "opal/util/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The text is on the heap because a library loaded by dlopen has little static TLS to spare. */
static PP_THREAD_LOCAL const char *last_error;
static PP_THREAD_LOCAL unsigned failure_count;
static pthread_key_t buffer_key;
static bool have_buffer_key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static pthread_mutex_t sink_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sink {
    pinpool_log_fn handler;
    void *context;
} sink; /* under sink_lock */

static void free_buffer(void *buffer)
{
    last_error = NULL;
    free(buffer);
}

static void reset_in_child(void)
{
    pthread_mutex_init(&sink_lock, NULL);
}

static void set_up(void)
{
    have_buffer_key = pthread_key_create(&buffer_key, free_buffer) == 0;
    pp_fork_on_child(reset_in_child);
}

static char *thread_buffer(void)
{
    pthread_once(&once, set_up);
    if (!have_buffer_key)
        return NULL;
    char *buffer = pthread_getspecific(buffer_key);
    if (buffer)
        return buffer;
    buffer = malloc(PP_MESSAGE_MAX);
    if (buffer && pthread_setspecific(buffer_key, buffer) != 0) {
        free(buffer);
        return NULL;
    }
    return buffer;
}

__attribute__((format(printf, 2, 0))) static void format_safely(char *message, const char *format,
                                                                va_list arguments)
{
    char raw[PP_MESSAGE_MAX];

    pp_assert_no_leaf_lock();
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    pp_escape(message, PP_MESSAGE_MAX, raw);
}

int pp_fail(int error, const char *format, ...)
{
    char *buffer = thread_buffer();
    va_list arguments;

    failure_count++;
    if (!buffer) {
        last_error = "out of memory while explaining a failure";
        return error;
    }
    va_start(arguments, format);
    format_safely(buffer, format, arguments);
    va_end(arguments);
    last_error = buffer;
    return error;
}

int pp_fail_plainly(int error, const char *sentence)
{
    failure_count++;
    last_error = sentence;
    return error;
}

unsigned pp_failure_count(void)
{
    return failure_count;
}

/* In one write, so that the lines of a job's processes do not mix; fprintf may use several. */
static void print_line(const char *message)
{
    char line[PP_MESSAGE_MAX + sizeof "pinpool: \n"];

    (void)snprintf(line, sizeof line, "pinpool: %s\n", message);
    (void)fputs(line, stderr);
}

void pp_log(enum pinpool_log_level level, const char *format, ...)
{
    PP_NO_CANCELLATION;
    char message[PP_MESSAGE_MAX];
    va_list arguments;

    va_start(arguments, format);
    format_safely(message, format, arguments);
    va_end(arguments);

    pthread_once(&once, set_up);
    pthread_mutex_lock(&sink_lock);
    struct sink current = sink;
    pthread_mutex_unlock(&sink_lock);
    if (current.handler)
        current.handler(current.context, level, message);
    else
        print_line(message);
}

const char *pinpool_last_error(void)
{
    return last_error ? last_error : "no call has failed";
}

void pinpool_set_log_handler(pinpool_log_fn handler, void *context)
{
    pthread_once(&once, set_up);
    pthread_mutex_lock(&sink_lock);
    sink = (struct sink){handler, context};
    pthread_mutex_unlock(&sink_lock);
}

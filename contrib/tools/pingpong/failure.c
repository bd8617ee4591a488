/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/failure.h"

#include "opal/util/text.h"

#include <pinpool.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char sentence[FAILURE_MAX];

void explain(const char *format, ...)
{
    char raw[FAILURE_MAX];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    pp_escape(sentence, sizeof sentence, raw);
}

int fail_to(const char *action)
{
    int error = errno > 0 ? -errno : -EIO;

    return FAIL(error, "cannot %s: %s", action, strerror(-error));
}

int check_pool(int result)
{
    return result ? FAIL(result, "%s", pinpool_last_error()) : 0;
}

static void stay_silent(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level, (void)message;
}

void mute_library(bool muted)
{
    pinpool_set_log_handler(muted ? stay_silent : NULL, NULL);
}

const char *failure(void)
{
    return sentence;
}

void print_failure(void)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "pinpool-pingpong: %s\n", sentence);
}

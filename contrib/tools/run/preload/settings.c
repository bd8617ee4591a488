/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/settings.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct pp_run_settings settings;
static struct stat first_stderr;

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = secure_getenv(name);

    return value ? value : otherwise;
}

static void read_settings(void)
{
    const char *wanted = variable(PP_RUN_CACHE, "local");

    for (enum pp_run_cache cache = 0; cache < PP_RUN_CACHES; cache++) {
        if (strcmp(wanted, pp_run_cache_name(cache)) == 0)
            settings.cache = cache;
    }
    settings.report = variable(PP_RUN_REPORT, NULL);
    settings.program = (pid_t)strtol(variable(PP_RUN_REPORT, "0"), NULL, 10);
    fstat(STDERR_FILENO, &first_stderr);
    (void)snprintf(settings.caps, sizeof settings.caps, "%s", variable(PP_RUN_CAPS, ""));
    (void)snprintf(settings.library, sizeof settings.library, "%s",
                   variable(PP_RUN_LIBRARY, PP_RUN_SONAME));
}

const struct pp_run_settings *pp_run_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_settings);
    return &settings;
}

__attribute__((constructor)) static void read_before_main(void)
{
    pp_run_settings();
}

void pp_run_make_printable(char *text)
{
    for (; *text; text++) {
        if (*text < ' ' || *text > '~')
            *text = '?';
    }
}

static bool stderr_is_as_at_start(void)
{
    struct stat now;

    pp_run_settings();
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

/* If nobody reads stderr any more, the SIGPIPE is ours, and the program must not get it. */
static void write_without_sigpipe(const char *text)
{
    sigset_t sigpipe, pending, mask;
    ssize_t written;

    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &mask);
    sigpending(&pending);
    while ((written = write(STDERR_FILENO, text, strlen(text))) < 0 && errno == EINTR)
        continue;
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void pp_run_write(const char *text)
{
    int saved = errno;

    if (stderr_is_as_at_start())
        write_without_sigpipe(text);
    errno = saved;
}

void pp_run_say(const char *format, ...)
{
    char message[1024], line[sizeof message + 16];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pp_run_make_printable(message);
    (void)snprintf(line, sizeof line, "pinpool-run: %s\n", message);
    pp_run_write(line);
}

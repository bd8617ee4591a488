/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct pp_run_host *_Atomic pp_run_host;

static struct pp_run_settings settings;
static struct stat first_stderr;

/* Parameter files would take libpinpool, which most programs must not be made to load. The launcher
   reads them. */
static enum pp_run_cache cache_in_environment(void)
{
    const char *wanted = secure_getenv(PP_RUN_CACHE);
    enum pp_run_cache cache = PP_RUN_NONE;

    if (!wanted && !(wanted = secure_getenv("OMPI_MCA_" PP_RUN_CACHE_PARAM)))
        return PP_RUN_AUTO;
    while (cache < PP_RUN_AUTO && strcasecmp(wanted, pp_run_cache_name(cache)) != 0)
        cache++;
    return cache;
}

static void read_settings(void)
{
    const char *report = secure_getenv(PP_RUN_REPORT);
    const int programs_errno = errno;
    Dl_info own;
    char *rest;

    settings.cache = cache_in_environment();
    settings.report = report;
    if (report) {
        settings.program = (pid_t)strtoul(report, &rest, 10);
        (void)snprintf(settings.report_file, sizeof settings.report_file, "%s",
                       rest + strspn(rest, " "));
    }
    fstat(STDERR_FILENO, &first_stderr);
    if (dladdr(&settings, &own))
        (void)snprintf(settings.folder, sizeof settings.folder, "%.*s",
                       (int)(basename(own.dli_fname) - own.dli_fname), own.dli_fname);
    errno = programs_errno;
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

/* AddressSanitizer would end a program in which a preload comes before it. pinpool-run also puts
   this in ASAN_OPTIONS, but a user may replace that variable. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */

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
    const struct pp_run_host *host = pp_run_host;
    char message[1024], line[sizeof message + 16];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pp_run_make_printable(message);
    (void)snprintf(line, sizeof line, "pinpool-run: %s\n", message);
    if (host)
        host->say(message);
    else
        pp_run_write(line);
}

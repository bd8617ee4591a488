/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/report.h"

#include "contrib/tools/run/preload/forecast.h"
#include "contrib/tools/run/preload/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MIB (UINT64_C(1) << 20)

struct text {
    char bytes[4096];
    size_t used;
};

struct pp_run_tally pp_run_registrations, pp_run_deregistrations;

static _Atomic uint64_t queue_bytes;
static _Atomic uint64_t wanted_bytes; /* the most that was held plus what was then refused */
static _Atomic pid_t owner;           /* a child of vfork() shares the counters, but not this */
static _Atomic pid_t printed_by;

uint64_t pp_run_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void pp_run_tally_call(struct pp_run_tally *tally, uint64_t started_ns, bool succeeded)
{
    tally->ns += pp_run_now_ns() - started_ns;
    tally->calls++;
    tally->failures += !succeeded;
}

void pp_run_report_refusal(uint64_t bytes)
{
    pp_raise_peak(&wanted_bytes, pp_run_forecasts[PP_RUN_NONE].pinned.bytes + bytes);
}

void pp_run_report_new_queue(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    uint64_t pinned = 0, in_regions = pp_run_registered.bytes;
    char line[128];

    if (!status)
        return;
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmPin:", strlen("VmPin:")) == 0)
            pinned = (uint64_t)strtoul(line + strlen("VmPin:"), NULL, 10) << 10;
    }
    (void)fclose(status);
    if (pinned > in_regions)
        pp_raise_peak(&queue_bytes, pinned - in_regions);
}

/* Each line can be found with grep among the output of a job's ranks. */
__attribute__((format(printf, 2, 3))) static void add_line(struct text *text, const char *format,
                                                           ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    pp_run_make_printable(line);
    (void)snprintf(text->bytes + text->used, sizeof text->bytes - text->used, "pinpool-run: %s\n",
                   line);
    text->used = strlen(text->bytes);
}

static void add_tally(struct text *text, const char *name, struct pp_run_tally *tally)
{
    uint64_t us = tally->ns / 1000;

    add_line(text, "  %-16s %" PRIu64 " calls in %" PRIu64 ".%03" PRIu64 " ms, %" PRIu64 " failed",
             name, (uint64_t)tally->calls, us / 1000, us % 1000, (uint64_t)tally->failures);
}

/* With the default reserve of an eighth on top, in whole MiB. */
static uint64_t limit_for(uint64_t bytes)
{
    bytes = (bytes > wanted_bytes ? bytes : wanted_bytes) + queue_bytes;
    return (bytes + bytes / 7 + MIB - 1) / MIB * MIB;
}

static void add_forecast(struct text *text, enum pp_run_cache cache)
{
    struct pp_run_forecast *forecast = &pp_run_forecasts[cache];
    uint64_t per_mille = forecast->hits * 1000 / pp_run_registrations.calls;

    add_line(text,
             "  --cache %-5s %6" PRIu64 ".%" PRIu64 "%% %10" PRIu64 " KiB %8" PRIu64
             "   ulimit -l %" PRIu64,
             pp_run_cache_name(cache), per_mille / 10, per_mille % 10,
             forecast->pinned.peak_bytes >> 10, (uint64_t)forecast->pinned.peak_regions,
             limit_for(forecast->pinned.peak_bytes) >> 10);
}

static void add_report(struct text *text, const struct pp_run_settings *settings)
{
    add_line(text, "report for %s (process %ld) under --cache %s", program_invocation_short_name,
             (long)getpid(), pp_run_cache_name(settings->cache));
    add_tally(text, "registrations:", &pp_run_registrations);
    add_tally(text, "deregistrations:", &pp_run_deregistrations);
    add_line(text, "  %-16s %" PRIu64, "cache hits:", (uint64_t)pp_run_registrations.hits);
    add_line(text, "  %-16s %" PRIu64 " KiB in %" PRIu64 " regions, and %" PRIu64 " KiB besides",
             "peak pinned:", pp_run_registered.peak_bytes >> 10,
             (uint64_t)pp_run_registered.peak_regions, queue_bytes >> 10);
    add_line(text, "  with          hit rate    peak pinned  regions   limit to ask for");
    for (enum pp_run_cache cache = 0; cache <= PP_RUN_ALL; cache++)
        add_forecast(text, cache);
    if (pp_run_why_not_caching)
        add_line(text, "  registrations are not cached: %s", pp_run_why_not_caching);
    if (wanted_bytes)
        add_line(text, "  a limit refused a registration, so a whole run may need more");
    for (enum pp_caps_library library = 0; library < PP_CAPS_LIBRARIES; library++) {
        const struct pp_caps *caps = pp_run_caps_of(library);
        if (caps)
            add_line(text, "  %s: %s", pp_caps_library_name(library), caps->account);
    }
}

static bool is_saved(const struct pp_run_settings *settings)
{
    return *settings->report_file && getpid() == settings->program;
}

/* A Go program ends without libc, so nothing of ours runs then. Its report is kept up to date in a
   file, which the launcher prints. The text ends at the first null byte. */
void pp_run_report_save(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct text text;
    const struct pp_run_settings *settings = pp_run_settings();
    const int programs_errno = errno;

    if (!is_saved(settings) || !pp_run_registrations.calls)
        return;
    pthread_mutex_lock(&lock);
    text.used = 0;
    add_report(&text, settings);
    int file = open(settings->report_file, O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        (void)!write(file, text.bytes, text.used + 1);
        close(file);
    }
    pthread_mutex_unlock(&lock);
    errno = programs_errno;
}

/* Of the processes that registered nothing, only the program itself says so. */
void pp_run_report_print(void)
{
    const struct pp_run_settings *settings = pp_run_settings();

    if (!settings->report || is_saved(settings))
        return;
    static struct text text; /* a signal's stack may be small */
    pid_t self = getpid();
    bool registered = self == owner && pp_run_registrations.calls;
    if ((!registered && self != settings->program) || atomic_exchange(&printed_by, self) == self)
        return;
    text.used = 0;
    if (registered)
        add_report(&text, settings);
    else
        add_line(&text, "%s (process %ld) made no registration that pinpool-run could see",
                 program_invocation_short_name, (long)self);
    pp_run_write(text.bytes);
}

void pp_run_report_begin(void)
{
    owner = getpid();
    pp_run_registrations = pp_run_deregistrations = (struct pp_run_tally){0};
}

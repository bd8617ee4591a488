/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/process.h"

#include "contrib/tools/run/preload/counting.h"
#include "contrib/tools/run/preload/domains.h"
#include "contrib/tools/run/preload/farewell.h"
#include "contrib/tools/run/preload/forecast.h"
#include "contrib/tools/run/preload/report.h"

#include <errno.h>
#include <pthread.h>

struct pp_run_process pp_run_process;

static void start_afresh_in_child(void)
{
    pp_run_process.forked = true;
    pp_run_domains_abandon_in_child();
    pp_run_counting_reset_in_child();
    pp_run_forecast_reset_in_child();
    pp_run_report_begin();
}

static void start(void)
{
    const struct pp_run_settings *settings = pp_run_settings();

    pthread_atfork(NULL, NULL, start_afresh_in_child);
    if (settings->report) {
        pp_run_report_begin();
        pp_run_report_on_fatal_signals();
    }
    pp_run_process.reporting = settings->report;
    pp_run_process.plain = !settings->report && !pp_run_host;
}

void *pp_run_existing(void *call)
{
    if (!call)
        errno = ENOSYS;
    return call;
}

bool pp_run_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool started;

    if (!started && pp_run_find_verbs()) {
        pthread_once(&once, start);
        started = true;
    }
    return started;
}

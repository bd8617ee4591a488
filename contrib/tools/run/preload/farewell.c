/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/farewell.h"

#include "contrib/tools/run/preload/exports.h"
#include "contrib/tools/run/preload/loader.h"
#include "contrib/tools/run/preload/report.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGHUP, SIGILL,
                                    SIGINT,  SIGQUIT, SIGSEGV, SIGTERM};
static struct sigaction displaced[NSIG];

static void report_and_pass_on(int number);

/* Some runtimes, such as Rust's signal-hook, call the handler that theirs has replaced. Such a
   program means to outlive a request to stop. */
static bool is_handled_by_program(int number)
{
    struct sigaction now;

    return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
           sigaction(number, NULL, &now) == 0 && now.sa_handler != report_and_pass_on;
}

/* The signal is blocked in here, so it arrives again on return, and meets the old action. */
static void report_and_pass_on(int number)
{
    if (is_handled_by_program(number))
        return;
    pp_run_report_print();
    sigaction(number, &displaced[number], NULL);
    (void)raise(number);
}

/* A program that handles a signal may well survive it, as a Java machine does SIGSEGV. But MPI
   libraries handle SIGABRT only to print a backtrace first. */
void pp_run_report_on_fatal_signals(void)
{
    const struct sigaction ours = {.sa_handler = report_and_pass_on, .sa_flags = SA_ONSTACK};

    for (size_t i = 0; i < sizeof fatal_signals / sizeof fatal_signals[0]; i++) {
        int number = fatal_signals[i];
        if (sigaction(number, NULL, &displaced[number]) == 0 &&
            (displaced[number].sa_handler == SIG_DFL || number == SIGABRT))
            sigaction(number, &ours, NULL);
    }
}

__attribute__((destructor)) static void report_at_exit(void)
{
    pp_run_report_print();
}

/* MPI_Abort() ends here, and runs no destructor. */
PP_EXPORT void _exit(int status) /* NOLINT(bugprone-reserved-identifier) */
{
    pp_run_report_print();
    for (;;)
        pp_run_next_exit()(status);
}

PP_EXPORT void _Exit(int status) /* NOLINT(bugprone-reserved-identifier) */
{
    _exit(status);
}

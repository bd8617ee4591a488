/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/go.h"

#include "opal/util/text.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns its status. What the terminal sends has reached the child too. */
static int pass_signals_to(pid_t child, const sigset_t *signals)
{
    siginfo_t info;
    int status;

    while (waitpid(child, &status, WNOHANG) != child) {
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code <= SI_USER)
            kill(child, info.si_signo);
    }
    return status;
}

static void print_report(int file, const char *program, pid_t child)
{
    char text[4096] = "", name[256];

    pp_escape(name, sizeof name, basename(program));
    if (pread(file, text, sizeof text - 1, 0) > 0)
        (void)fputs(text, stderr);
    else
        (void)fprintf(stderr,
                      "pinpool-run: %s (process %ld) made no registration that pinpool-run could "
                      "see\n",
                      name, (long)child);
}

static _Noreturn void end_with(int status)
{
    sigset_t fatal;

    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)signal(WTERMSIG(status), SIG_DFL);
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    (void)raise(WTERMSIG(status));
    exit(128 + WTERMSIG(status));
}

int pp_run_fork_reporter(const char *program, char *file, size_t size)
{
    const int report = memfd_create("pinpool-report", MFD_CLOEXEC);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    sigset_t signals, before;

    (void)snprintf(file, size, "/proc/%ld/fd/%d", (long)getpid(), report);
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP); /* so that a shell sees the job stop */
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid_t child = report < 0 ? -1 : fork();
    if (child > 0) {
        int status = pass_signals_to(child, &signals);
        print_report(report, program, child);
        end_with(status);
    }
    if (child < 0)
        return -1;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGCHLD, on_child);
    return sigprocmask(SIG_SETMASK, &before, NULL);
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/leaks/tracer.h"

#include "opal/util/compiler.h"

#include <signal.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__
#define CAN_INJECT true
#define NUMBER_REGISTER offsetof(struct user_regs_struct, orig_rax)
#define RESULT_REGISTER offsetof(struct user_regs_struct, rax)
#else
#define CAN_INJECT false
#define NUMBER_REGISTER 0
#define RESULT_REGISTER 0
#endif

#define STOPPED_AT_SYSTEM_CALL (SIGTRAP | 0x80)

/* Those that cannot fail, that have no way to say so (brk), that glibc takes for granted, or whose
   failure would itself be the leak. */
static const long spared[] = {
    SYS_brk,          SYS_clock_gettime,   SYS_close,   SYS_exit,   SYS_exit_group,
    SYS_futex,        SYS_getegid,         SYS_geteuid, SYS_getgid, SYS_getpid,
    SYS_gettid,       SYS_getuid,          SYS_munmap,  SYS_rseq,   SYS_rt_sigprocmask,
    SYS_rt_sigreturn, SYS_set_robust_list,
};

static bool is_spared(long number)
{
    for (size_t i = 0; i < PP_COUNT_OF(spared); i++) {
        if (spared[i] == number)
            return true;
    }
    return false;
}

bool tracer_attach_parent(void)
{
    return CAN_INJECT && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0;
}

/* The kernel skips a call whose number is -1, and leaves the result that it finds. */
static void visit_system_call(pid_t thread, struct fault *fault, int error)
{
    struct __ptrace_syscall_info call;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call) <= 0 ||
        call.op != PTRACE_SYSCALL_INFO_ENTRY || is_spared((long)call.entry.nr) ||
        !fault_strikes(fault))
        return;
    fault->system_call = (long)call.entry.nr;
    ptrace(PTRACE_POKEUSER, thread, NUMBER_REGISTER, -1L);
    ptrace(PTRACE_POKEUSER, thread, RESULT_REGISTER, -(long)error);
}

int tracer_follow(pid_t child, struct fault *fault, int error)
{
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    int status = -1;

    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (thread == child)
                break;
            continue;
        }
        long signal = WSTOPSIG(status);
        if (signal == STOPPED_AT_SYSTEM_CALL)
            visit_system_call(thread, fault, error);
        else if (signal == SIGSTOP)
            ptrace(PTRACE_SETOPTIONS, thread, NULL, options);
        /* The rest are the tracer's own: a thread's first stop, and the news of a new one. */
        if (signal == STOPPED_AT_SYSTEM_CALL || signal == SIGSTOP || status >> 16)
            signal = 0;
        ptrace(fault->countdown < 0 ? PTRACE_DETACH : PTRACE_SYSCALL, thread, NULL, signal);
    }
    return status;
}

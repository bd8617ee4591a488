/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The monitor that hooks the system calls inside libc. Interposing the symbols would not do: malloc
 * and the thread library call munmap and madvise directly, within libc.
 *
 * libc.c finds the code to patch, patch.c patches it, intercept.c decides what each call means, and
 * peers.c gets along with other libraries' hooks. This file tests that the result works, and scan.c
 * that nothing can go around it.
 */
#include "mca/monitor/hooks/arrivals.h"
#include "mca/monitor/hooks/intercept.h"
#include "mca/monitor/hooks/libc.h"
#include "mca/monitor/hooks/peers.h"
#include "opal/sys/mappings/objects.h"
#include "opal/util/compiler.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

static struct pinpool_monitor_sink *sink;

/* The self-test goes the program's way, through whatever interposes or patches these functions.
   brk is left out: no call of it is safe while another thread may be in malloc. */
static void *scratch;

static void call_mmap(void)
{
    scratch = mmap(NULL, pp_page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void call_mremap(void)
{
    (void)mremap(scratch, pp_page_size, pp_page_size, 0);
}

static void call_madvise(void)
{
    madvise(scratch, pp_page_size, MADV_DONTNEED);
}

static void call_mprotect(void)
{
    mprotect(scratch, pp_page_size, PROT_READ | PROT_WRITE);
}

static void call_shmat(void)
{
    (void)shmat(-1, NULL, 0);
}

static void call_shmdt(void)
{
    shmdt(NULL);
}

static void call_munmap(void)
{
    munmap(scratch, pp_page_size);
}

#define STEP(name) \
    { \
        SYS_##name, call_##name, "another library has taken " #name " over, and bypasses our hook" \
    }

static const char *self_test(void)
{
    static const struct {
        long number;
        void (*provoke)(void);
        const char *failure;
    } steps[] = {STEP(mmap),  STEP(mremap), STEP(madvise), STEP(mprotect),
                 STEP(shmat), STEP(shmdt),  STEP(munmap)};
    const char *failure = NULL;

    for (size_t i = 0; i < PP_COUNT_OF(steps); i++) {
        if (!pp_intercept_sees(steps[i].number, steps[i].provoke) && !failure)
            failure = steps[i].failure;
        if (scratch == MAP_FAILED)
            return "there is no memory for a test of the hooks";
    }
    return failure;
}

static const char *hook_and_test(void)
{
    if (pp_libc_is_writable())
        return "another library has made libc's code writable, and may be patching it";
    int error = pp_libc_hook();
    if (error)
        return error == -ENOMEM ? "there is no free page near libc's code"
                                : "the system does not allow libc's code to be patched";
    const char *failure = self_test();
    if (!failure && !pp_peers_cover_brk() && !pp_libc_brk_is_ours())
        return "brk has been patched by an unknown library, or is compiled in an unknown way";
    return failure;
}

static const char *check(void)
{
    int saved_errno = errno;
    const char *failure = hook_and_test();

    pp_arrivals_note_gap();
    errno = saved_errno;
    return failure;
}

extern void sanitizer_allocator(void) __asm__("__sanitizer_get_allocated_size")
    __attribute__((weak));

/* valgrind and the sanitizers bring an allocator that makes its own system calls. They also
   intercept functions that a hook calls, and do not expect that from inside libc. */
static const char *find_instrumentation(void)
{
    if (pp_runs_under_valgrind())
        return "valgrind";
    return sanitizer_allocator ? "a sanitizer" : NULL;
}

static int start(const struct pinpool_host *host, struct pinpool_monitor_sink *given_sink)
{
    const char *tool = find_instrumentation();

    if (tool)
        return host->fail(-ENOTSUP, "the program runs under %s, whose allocator bypasses libc",
                          tool);
    if (!pp_libc_is_located())
        return host->fail(-ENOTSUP, "the program does not use glibc as a shared library");
    sink = given_sink;
    pp_intercept_set_sink(sink);
    const char *failure = check();
    if (!failure)
        return 0;
    pp_intercept_set_sink(NULL);
    return host->fail(-ENOTSUP, "%s", failure);
}

static void stop(void)
{
    pp_intercept_set_sink(NULL);
}

/* The hooks see every mapping without being asked. But this is a cheap moment to notice a patch of
   libc that was made without mprotect, as through /proc/self/mem. */
static int watch(uintptr_t start, uintptr_t end)
{
    (void)start, (void)end;
    if (!pp_libc_has_changed())
        return 0;
    sink->doubt(sink);
    return -EAGAIN;
}

const struct pinpool_monitor_component pinpool_monitor_hooks_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 50,
             .framework = "monitor",
             .name = "hooks",
             .summary = "Hooks inside libc report releases before they happen"},
    .start = start,
    .stop = stop,
    .watch = watch,
    .check = check,
    .prepare = pp_peers_look_for,
};

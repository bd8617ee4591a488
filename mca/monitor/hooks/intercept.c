/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A change has a beginning and an end, and in between another thread's miss can pin the old pages:
 * its range may cover this thread's buffer. So each change is reported at both.
 *
 * If the address stays mapped, as after madvise or MAP_FIXED, the end is the call's return. If the
 * address is given up, as by munmap, it may belong to another thread by then, and a second report
 * would retire that thread's new registrations. The end is then the call that maps the address
 * again, which is why all new memory is reported.
 */
#include "mca/monitor/hooks/intercept.h"

#include "mca/monitor/hooks/arrivals.h"
#include "mca/monitor/hooks/libc.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/sys/page_locks.h"
#include "opal/sys/rings.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/pages.h"

#include <linux/mempolicy.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* Advice that older headers lack. */
enum { COLLAPSE = 25, GUARD_REMOVE = 103 };

typedef struct pinpool_monitor_sink sink_t;

__attribute__((used)) const bool pp_intercepted[PP_SYSCALL_LIMIT] = {
    [SYS_mmap] = true,          [SYS_munmap] = true,          [SYS_mremap] = true,
    [SYS_madvise] = true,       [SYS_process_madvise] = true, [SYS_brk] = true,
    [SYS_shmat] = true,         [SYS_shmdt] = true,           [SYS_remap_file_pages] = true,
    [SYS_mprotect] = true,      [SYS_pkey_mprotect] = true,   [SYS_io_uring_setup] = true,
    [SYS_mlock] = true,         [SYS_mlock2] = true,          [SYS_munlock] = true,
    [SYS_munlockall] = true,    [SYS_mbind] = true,           [SYS_move_pages] = true,
    [SYS_migrate_pages] = true,
};

/* If a hook misses one of these, no wrong byte comes of it. */
static bool keeps_contents(long number)
{
    return number == SYS_mlock || number == SYS_mlock2 || number == SYS_munlock ||
           number == SYS_munlockall || number == SYS_mbind || number == SYS_move_pages ||
           number == SYS_migrate_pages;
}

bool pp_intercept_must_see(int number)
{
    return number < 0 || number >= PP_SYSCALL_LIMIT ||
           (pp_intercepted[number] && !keeps_contents(number));
}

static sink_t *_Atomic current_sink;

static PP_THREAD_LOCAL volatile long awaited_number = -1;

static void disarm(void)
{
    current_sink = NULL;
}

/* Early, so that in a child this comes before the reset of the sink's own table. */
__attribute__((constructor(102))) static void prepare_for_fork(void)
{
    pp_fork_on_child(disarm);
}

void pp_intercept_set_sink(sink_t *sink)
{
    current_sink = sink;
}

bool pp_intercept_sees(long number, void (*provoke)(void))
{
    awaited_number = number;
    provoke();
    bool seen = awaited_number != number;
    awaited_number = -1;
    return seen;
}

static long make_call(long number, const long *arguments)
{
    return pp_raw_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
}

static uintptr_t untagged(uintptr_t address)
{
#ifdef __aarch64__
    address &= UINTPTR_MAX >> 8; /* the kernel ignores a pointer's tag */
#endif
    return address;
}

/* For a call that unmaps or replaces the range, where there may be code. */
static long call_that_unmaps(long number, const long *arguments, uintptr_t start, uintptr_t length)
{
    pp_arrivals_before_unmap(start, start + length);
    long result = make_call(number, arguments);
    pp_arrivals_after_unmap(start, start + length);
    return result;
}

/* The kernel refuses a start within a page, and a range that wraps comes out empty. */
static void report(sink_t *sink, uintptr_t start, uintptr_t length, enum pinpool_change change)
{
    start = untagged(start);
    if (sink && start == pp_page_floor(start))
        sink->report(start, pp_page_ceiling(start + length), change);
}

/* Advice that is not known to keep the pages is taken to drop them. */
static bool discards(int advice)
{
    if (advice >= MADV_DONTFORK && advice <= MADV_POPULATE_WRITE)
        return false; /* fork, KSM, huge pages, dumps, reclaim and prefaulting */
    return advice != COLLAPSE && advice != GUARD_REMOVE && (advice < 0 || advice > MADV_WILLNEED);
}

static uintptr_t mapped_length(uintptr_t length, int flags)
{
    if (!(flags & MAP_HUGETLB))
        return length;
    unsigned shift = (unsigned)flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
    /* By default, what one page of page-table entries covers. */
    uintptr_t unit = shift ? (uintptr_t)1 << shift : pp_page_size * (pp_page_size / sizeof(long));
    return (length + unit - 1) & ~(unit - 1);
}

/* For a change that leaves the address with the caller. A call that fails may have done a part. */
static long call_between_reports(sink_t *sink, long number, const long *arguments,
                                 enum pinpool_change change)
{
    /* Only remap_file_pages accepts a start within a page, which it rounds down. */
    uintptr_t start =
        number == SYS_remap_file_pages ? pp_page_floor(arguments[0]) : (uintptr_t)arguments[0];

    report(sink, start, arguments[1], change);
    long result = make_call(number, arguments);
    report(sink, start, arguments[1], change); /* the end of the change */
    return result;
}

/* Not with MAP_FIXED: other threads know that address, and could map it again before our note. */
static bool is_plain_memory(long rights, int flags)
{
    const int harmless = MAP_NORESERVE | MAP_POPULATE;

    return rights == (PROT_READ | PROT_WRITE) &&
           (flags & ~harmless) == (MAP_PRIVATE | MAP_ANONYMOUS);
}

static long on_mmap(sink_t *sink, const long *arguments)
{
    int flags = (int)arguments[3];
    uintptr_t length = mapped_length(arguments[1], flags);

    if (flags & MAP_FIXED)
        report(sink, arguments[0], length, PINPOOL_CHANGE_REPLACE);
    long result = flags & MAP_FIXED ? call_that_unmaps(SYS_mmap, arguments, arguments[0], length)
                                    : make_call(SYS_mmap, arguments);
    if (pp_raw_failed(result))
        return result;
    report(sink, result, length, PINPOOL_CHANGE_NEW);
    if (sink && is_plain_memory(arguments[2], flags))
        sink->note_private(sink, result, pp_page_ceiling(result + length));
    if (flags & MAP_LOCKED)
        pp_page_locks_note_programs(result, pp_page_ceiling(result + length));
    if ((arguments[2] & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
        pp_arrivals_note_code(result, result + length, true);
    return result;
}

static long on_mremap(sink_t *sink, const long *arguments)
{
    uintptr_t old_start = arguments[0];
    uintptr_t old_length = pp_page_ceiling(arguments[1]);
    uintptr_t new_length = pp_page_ceiling(arguments[2]);
    long flags = arguments[3];
    bool may_move = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) ||
                    ((flags & MREMAP_MAYMOVE) && new_length > old_length);
    uintptr_t kept = may_move ? 0 : PP_MIN(old_length, new_length);

    report(sink, old_start + kept, old_length - kept, PINPOOL_CHANGE_REPLACE);
    if (flags & MREMAP_FIXED) {
        report(sink, arguments[4], new_length, PINPOOL_CHANGE_REPLACE);
        pp_arrivals_before_unmap(arguments[4], arguments[4] + new_length);
    }
    long result = call_that_unmaps(SYS_mremap, arguments, old_start + kept, old_length - kept);
    if (pp_raw_failed(result))
        return result;
    report(sink, result + kept, new_length - kept, PINPOOL_CHANGE_NEW);
    if (flags & MREMAP_DONTUNMAP) /* the old address stays mapped, without its pages */
        report(sink, old_start, old_length, PINPOOL_CHANGE_REPLACE);
    return result;
}

static long on_brk(sink_t *sink, const long *arguments)
{
    uintptr_t wanted_end = pp_page_ceiling(arguments[0]);

    if (!wanted_end || !sink)
        return make_call(SYS_brk, arguments);
    uintptr_t old_end = pp_page_ceiling(PP_RAW(brk, 0));
    sink->report(wanted_end, old_end, PINPOOL_CHANGE_REPLACE);
    long result = make_call(SYS_brk, arguments);
    sink->report(old_end, pp_page_ceiling(result), PINPOOL_CHANGE_NEW);
    return result;
}

struct segment {
    sink_t *sink;
    uintptr_t start;
};

static bool report_if_in_segment(const struct pp_mapping *mapping, void *context)
{
    const struct segment *segment = context;

    if (mapping->backing == PP_BACKING_SYSV && mapping->start - mapping->offset == segment->start)
        segment->sink->report(mapping->start, mapping->end, PINPOOL_CHANGE_REPLACE);
    return true;
}

/* Neither call names a length, and an attachment may be in several pieces. */
static void report_segment(sink_t *sink, uintptr_t start)
{
    struct pp_mapping whole;

    if (!sink)
        return;
    if (pp_segment_is_in_one_piece(start, &whole))
        sink->report(whole.start, whole.end, PINPOOL_CHANGE_REPLACE);
    else if (pp_mappings_each(report_if_in_segment, &(struct segment){sink, start}) != 0)
        sink->report(pp_page_floor(start), UINTPTR_MAX, PINPOOL_CHANGE_REPLACE);
}

static long on_shmat(sink_t *sink, const long *arguments)
{
    long result = make_call(SYS_shmat, arguments);
    struct shmid_ds segment = {0};

    if (pp_raw_failed(result) || !sink)
        return result;
    /* shmctl is quicker than reading the mappings, but its size is not rounded up to huge pages.
       That will do unless the segment replaces something. */
    if (!(arguments[2] & SHM_REMAP) && PP_RAW(shmctl, arguments[0], IPC_STAT, &segment) == 0)
        report(sink, result, segment.shm_segsz, PINPOOL_CHANGE_NEW);
    else
        report_segment(sink, result);
    return result;
}

/* Only the end is reported, since only the call's result shows that the vector can be read. The
   kernel allows discarding in the caller's own process only, so the addresses are ours. */
static long on_process_madvise(sink_t *sink, const long *arguments)
{
    const struct iovec *ranges = (const struct iovec *)arguments[1];
    long result = make_call(SYS_process_madvise, arguments);

    if (!discards((int)arguments[3]) || (result < 0 && result != -ENOMEM))
        return result;
    for (unsigned i = 0; i < (unsigned)arguments[2]; i++)
        report(sink, (uintptr_t)ranges[i].iov_base, ranges[i].iov_len, PINPOOL_CHANGE_DISCARD);
    return result;
}

/* A cached registration must not outlive a right that the program has taken away. A protection key
   can take any right away, at any time. */
static long on_mprotect(sink_t *sink, long number, const long *arguments)
{
    const long read_write = PROT_READ | PROT_WRITE;
    uintptr_t start = untagged(arguments[0]);
    uintptr_t end = pp_page_ceiling(start + arguments[1]);
    long rights = arguments[2];
    bool has_key = number == SYS_pkey_mprotect && (int)arguments[3] > 0;
    long result = (rights & read_write) == read_write && !has_key
                      ? make_call(number, arguments)
                      : call_between_reports(sink, number, arguments, PINPOOL_CHANGE_REPLACE);

    if (result != 0)
        return result;
    /* Whoever patches libc after us must make it writable first. */
    if (pp_libc_note_rights(start, end, rights & PROT_WRITE) && sink)
        sink->doubt(sink);
    if ((rights & PROT_EXEC) && start < end && !pp_libc_has(start) &&
        !pp_range_is_anonymous(start, end))
        pp_arrivals_note_code(start, end, false);
    return result;
}

static long on_io_uring_setup(const long *arguments)
{
    enum { FLAGS = 2 }; /* the place of that word in struct io_uring_params */
    long result = make_call(SYS_io_uring_setup, arguments);

    if (!pp_raw_failed(result) && !pp_rings_is_making_own()) {
        pp_rings_note_foreign(((const uint32_t *)arguments[1])[FLAGS]);
        pp_arrivals_note_suspect();
    }
    return result;
}

/* Where pinning is locking, the program's munlock() ends a pin. */
static long on_lock_call(sink_t *sink, long number, const long *arguments)
{
    bool is_for_all = number == SYS_munlockall;
    uintptr_t start = is_for_all ? 0 : pp_page_floor(untagged(arguments[0]));
    uintptr_t end = is_for_all ? pp_page_floor(UINTPTR_MAX)
                               : pp_page_ceiling(untagged(arguments[0]) + arguments[1]);
    bool undid_ours = false;
    long result = pp_page_locks_pass_call(number, arguments, start, end, &undid_ours);

    if (undid_ours)
        report(sink, start, end - start, PINPOOL_CHANGE_DISCARD);
    return result;
}

/* The kernel cannot move a pinned page to another NUMA node. move_pages() without nodes only asks.
 */
static void before_numa_call(sink_t *sink, long number, const long *arguments)
{
    bool is_own = (pid_t)arguments[0] == 0 || (pid_t)arguments[0] == getpid();

    if (number == SYS_mbind && (arguments[5] & (MPOL_MF_MOVE | MPOL_MF_MOVE_ALL)))
        report(sink, arguments[0], arguments[1], PINPOOL_CHANGE_MOVE);
    else if (number != SYS_mbind && is_own && arguments[3])
        report(sink, 0, pp_page_floor(UINTPTR_MAX), PINPOOL_CHANGE_MOVE);
}

/* The sink is NULL while no pool needs the hooks. */
static long dispatch(sink_t *sink, long number, const long *arguments)
{
    switch (number) {
    case SYS_mmap:
        return on_mmap(sink, arguments);
    case SYS_mremap:
        return on_mremap(sink, arguments);
    case SYS_brk:
        return on_brk(sink, arguments);
    case SYS_shmat:
        return on_shmat(sink, arguments);
    case SYS_process_madvise:
        return on_process_madvise(sink, arguments);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return on_mprotect(sink, number, arguments);
    case SYS_io_uring_setup:
        return on_io_uring_setup(arguments);
    case SYS_munmap:
        report(sink, arguments[0], arguments[1], PINPOOL_CHANGE_UNMAP);
        return call_that_unmaps(number, arguments, arguments[0], arguments[1]);
    case SYS_mbind:
    case SYS_move_pages:
    case SYS_migrate_pages:
        before_numa_call(sink, number, arguments);
        break;
    case SYS_madvise:
        if ((int)arguments[2] == COLLAPSE || (int)arguments[2] == MADV_PAGEOUT)
            report(sink, arguments[0], arguments[1], PINPOOL_CHANGE_MOVE);
        if (discards((int)arguments[2]))
            return call_between_reports(sink, number, arguments, PINPOOL_CHANGE_DISCARD);
        break;
    case SYS_shmdt:
        if (arguments[0] && pp_mappings_have_shown_a_segment()) /* or nothing is cached in one */
            report_segment(sink, arguments[0]);
        break;
    case SYS_remap_file_pages:
        return call_between_reports(sink, number, arguments, PINPOOL_CHANGE_REPLACE);
    default:
        return on_lock_call(sink, number, arguments);
    }
    return make_call(number, arguments);
}

__attribute__((used)) long pp_intercept(long number, const long arguments[6])
{
    int saved_errno = errno;

    if (number == awaited_number)
        awaited_number = -1;
    long result = dispatch(current_sink, number, arguments);
    errno = saved_errno;
    return result;
}

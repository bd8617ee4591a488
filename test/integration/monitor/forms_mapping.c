/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms in the manual pages of the mapping calls. */
#include "test/integration/monitor/forms.h"

#include <stdint.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* Newer than some headers. */
enum { DONTUNMAP = 4, SET_VMA = 0x53564d41 };
enum { WIPEONFORK = 18, PAGEOUT = 21, DONTNEED_LOCKED = 24, COLLAPSE = 25 };
enum { GUARD_INSTALL = 102, GUARD_REMOVE = 103 };

static bool unmap_and_map(char *start, size_t length)
{
    return ROUTED(munmap, start, length) == 0 && map_again(start, length);
}

static bool unmap_whole(char *buffer)
{
    return unmap_and_map(buffer - LENGTH, 3 * LENGTH);
}

static bool unmap_one_page(char *buffer)
{
    return unmap_and_map(buffer + 2 * PAGE, 1);
}

static bool unmap_buffer(char *buffer)
{
    return unmap_and_map(buffer, LENGTH);
}

static bool unmap_across_holes(char *buffer)
{
    return unmap_and_map(buffer - 3 * LENGTH, 8 * LENGTH);
}

static bool unmap_then_map_by_libc(char *buffer)
{
    return ROUTED(munmap, buffer, LENGTH) == 0 &&
           mmap(buffer, LENGTH, READ_WRITE, ANONYMOUS, -1, 0) == buffer;
}

static bool map_fixed(char *buffer)
{
    return ROUTED(mmap, buffer + PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1) != -1;
}

static bool map_fixed_shared(char *buffer)
{
    return ROUTED(mmap, buffer, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1) !=
           -1;
}

static bool decommit(char *buffer)
{
    return ROUTED(mmap, buffer, LENGTH, PROT_NONE, ANONYMOUS | MAP_FIXED, -1) != -1 &&
           ROUTED(mprotect, buffer, LENGTH, READ_WRITE) == 0;
}

static bool remap_shrink(char *buffer)
{
    return ROUTED(mremap, buffer - LENGTH, 3 * LENGTH, LENGTH + PAGE, 0) != -1 &&
           ROUTED(mremap, buffer - LENGTH, LENGTH + PAGE, 3 * LENGTH, 0) != -1;
}

/* The rest of the mapping is in the way of growing in place. */
static bool remap_move(char *buffer)
{
    return ROUTED(mremap, buffer, LENGTH, 2 * LENGTH, MREMAP_MAYMOVE) != -1 &&
           map_again(buffer, LENGTH);
}

static bool move(char *from, char *to, int flags)
{
    return from && ROUTED(mremap, from, LENGTH, LENGTH, MREMAP_MAYMOVE | flags, to) != -1;
}

static bool remap_away(char *buffer)
{
    return move(buffer, fresh_place(), MREMAP_FIXED) && map_again(buffer, LENGTH);
}

static bool remap_onto(char *buffer)
{
    return move(prepare_private(fresh_place()), buffer, MREMAP_FIXED);
}

static bool remap_dontunmap(char *buffer)
{
    return move(buffer, NULL, DONTUNMAP);
}

static bool advise(char *buffer, int advice)
{
    return ROUTED(madvise, buffer + PAGE, PAGE, advice) == 0;
}

static bool advise_dontneed(char *buffer)
{
    return advise(buffer, MADV_DONTNEED);
}

static bool advise_dontneed_locked(char *buffer)
{
    return advise(buffer, DONTNEED_LOCKED);
}

static bool advise_free(char *buffer)
{
    return advise(buffer, MADV_FREE) && advise(buffer, PAGEOUT);
}

static bool advise_remove(char *buffer)
{
    return advise(buffer, MADV_REMOVE);
}

static bool advise_guard(char *buffer)
{
    return advise(buffer, GUARD_INSTALL) && advise(buffer, GUARD_REMOVE);
}

/* It passes on every advice but MADV_DONTNEED. */
static bool advise_posix(char *buffer)
{
    return posix_madvise(buffer, LENGTH, DONTNEED_LOCKED) == 0;
}

static bool advise_process(char *buffer)
{
    struct iovec ranges[] = {{buffer - PAGE, PAGE}, {buffer + PAGE, PAGE}};
    int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    long advised = ROUTED(process_madvise, self, ranges, 2, MADV_DONTNEED);

    close(self);
    return advised == (long)(2 * PAGE);
}

static char *prepare_break(char *place)
{
    uintptr_t start = (uintptr_t)sbrk((intptr_t)(LENGTH + PAGE));

    (void)place;
    return start == UINTPTR_MAX ? NULL : (char *)((start + PAGE - 1) & ~(PAGE - 1));
}

static bool lower_break(char *buffer)
{
    long end = (long)sbrk(0);

    return end - (long)buffer <= (long)(LENGTH + PAGE) && ROUTED(brk, buffer) == (long)buffer &&
           ROUTED(brk, end) == end;
}

static bool attach(char *place, int flags)
{
    int segment = shmget(IPC_PRIVATE, LENGTH, 0600);
    long attached = ROUTED(shmat, segment, place, flags);

    shmctl(segment, IPC_RMID, NULL);
    return attached == (long)place;
}

static char *prepare_segment(char *place)
{
    return attach(place, 0) ? place : NULL;
}

static bool detach(char *buffer)
{
    return ROUTED(shmdt, buffer) == 0 && map_again(buffer, LENGTH);
}

static bool attach_over(char *buffer)
{
    return attach(buffer, SHM_REMAP);
}

static char *prepare_shared(char *place)
{
    char *buffer = mmap(place, 2 * LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return buffer == place ? buffer : NULL;
}

static bool remap_pages(char *buffer)
{
    return ROUTED(remap_file_pages, buffer, PAGE, 0, LENGTH / PAGE, 0) == 0;
}

/* A mapping that is longer than was asked for. */
static char *prepare_huge(char *place)
{
    char *huge = mmap(place, PAGE, READ_WRITE, ANONYMOUS | MAP_HUGETLB, -1, 0);

    return huge == place ? huge + LENGTH : NULL;
}

static bool map_huge_fixed(char *buffer)
{
    int flags = ANONYMOUS | MAP_HUGETLB | MAP_FIXED;

    return ROUTED(mmap, buffer - LENGTH, PAGE, READ_WRITE, flags, -1) != -1;
}

static bool grow_in_place(char *buffer)
{
    return ROUTED(mremap, buffer - LENGTH, 3 * LENGTH, 4 * LENGTH, 0) != -1;
}

static bool protect(char *buffer)
{
    return ROUTED(mprotect, buffer, PAGE, PROT_NONE) == 0 &&
           ROUTED(mprotect, buffer, PAGE, READ_WRITE) == 0;
}

/* The kernel may refuse any of these. */
static bool advise_harmlessly(char *buffer)
{
    const int advice[] = {MADV_HUGEPAGE, COLLAPSE, MADV_MERGEABLE, PAGEOUT, MADV_DONTDUMP};

    for (size_t i = 0; i < sizeof advice / sizeof *advice; i++)
        advise(buffer, advice[i]);
    prctl(SET_VMA, 0, buffer, PAGE, "named");
    return true;
}

static bool wipe_in_child(char *buffer)
{
    pid_t child = advise(buffer, WIPEONFORK) ? fork() : -1;

    if (child == 0)
        _exit(munmap(buffer, LENGTH));
    return child > 0 && waitpid(child, NULL, 0) == child;
}

const struct form mapping_forms[] = {
    {"munmap of the whole mapping", prepare_private, unmap_whole, FORM_ROUTED},
    {"munmap of one page", prepare_private, unmap_one_page, FORM_ROUTED},
    {"munmap across holes", prepare_private, unmap_across_holes, FORM_ROUTED},
    {"munmap, then mmap through libc", prepare_private, unmap_then_map_by_libc, FORM_ROUTED},
    {"MAP_FIXED, private", prepare_private, map_fixed, FORM_ROUTED},
    {"MAP_FIXED, shared", prepare_private, map_fixed_shared, FORM_ROUTED},
    {"MAP_FIXED with PROT_NONE, then mprotect", prepare_private, decommit, FORM_ROUTED},
    {"MAP_FIXED with MAP_HUGETLB", prepare_huge, map_huge_fixed, FORM_ROUTED | FORM_OPTIONAL},
    {"mremap, shrinking", prepare_private, remap_shrink, FORM_ROUTED},
    {"mremap, moving to grow", prepare_private, remap_move, FORM_ROUTED},
    {"MREMAP_FIXED, away", prepare_private, remap_away, FORM_ROUTED},
    {"MREMAP_FIXED, onto it", prepare_private, remap_onto, FORM_ROUTED},
    {"MREMAP_DONTUNMAP", prepare_private, remap_dontunmap, FORM_ROUTED | FORM_OPTIONAL},
    {"MADV_DONTNEED", prepare_private, advise_dontneed, FORM_ROUTED},
    {"MADV_DONTNEED_LOCKED", prepare_private, advise_dontneed_locked, FORM_ROUTED | FORM_OPTIONAL},
    {"MADV_FREE", prepare_private, advise_free, FORM_ROUTED},
    {"MADV_GUARD_INSTALL", prepare_private, advise_guard, FORM_ROUTED | FORM_OPTIONAL},
    {"posix_madvise", prepare_private, advise_posix, FORM_OPTIONAL},
    {"process_madvise", prepare_private, advise_process, FORM_ROUTED | FORM_OPTIONAL},
    {"brk", prepare_break, lower_break, FORM_ROUTED},
    {"shmat with SHM_REMAP", prepare_private, attach_over, FORM_ROUTED},
    {"shmdt", prepare_segment, detach, FORM_ROUTED | FORM_OPTIONAL},
    {"shmdt, vouched for", prepare_segment, detach, FORM_ROUTED | FORM_VOUCHED | FORM_OPTIONAL},
    {"munmap of shared memory", prepare_shared, unmap_buffer, FORM_ROUTED},
    {"munmap of shared memory, vouched for", prepare_shared, unmap_buffer,
     FORM_ROUTED | FORM_VOUCHED},
    {"MADV_REMOVE", prepare_shared, advise_remove, FORM_ROUTED},
    {"MADV_REMOVE, vouched for", prepare_shared, advise_remove, FORM_ROUTED | FORM_VOUCHED},
    {"remap_file_pages", prepare_shared, remap_pages, FORM_ROUTED | FORM_OPTIONAL},
    {"remap_file_pages, vouched for", prepare_shared, remap_pages,
     FORM_ROUTED | FORM_VOUCHED | FORM_OPTIONAL},
    {"mremap, growing in place", prepare_private, grow_in_place, FORM_ROUTED},
    {"mprotect", prepare_private, protect, FORM_ROUTED},
    {"other advice; naming by prctl", prepare_private, advise_harmlessly, FORM_ROUTED},
    {"MADV_WIPEONFORK, then fork", prepare_private, wipe_in_child, FORM_ROUTED},
    {0},
};

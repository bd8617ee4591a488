/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/pages.h"

#include "opal/util/lock.h"

#include <errno.h>
#include <unistd.h>

size_t pp_page_size;

__attribute__((constructor(101))) static void read_page_size(void)
{
    pp_page_size = (size_t)sysconf(_SC_PAGESIZE);
}

static char *map(size_t length)
{
    /* MAP_NORESERVE also keeps these from merging into mappings of the program that get watched. */
    void *base = mmap(NULL, length, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return base == MAP_FAILED ? NULL : base;
}

/* Large tables are read at random, where TLB misses cost as much as cache misses. */
static void *map_huge(size_t length)
{
    char *base = map(length + PP_HUGE_PAGE_SIZE);

    if (!base)
        return NULL;
    size_t head = -(uintptr_t)base % PP_HUGE_PAGE_SIZE;
    if (head)
        munmap(base, head);
    munmap(base + head + length, PP_HUGE_PAGE_SIZE - head);
    madvise(base + head, length, MADV_HUGEPAGE);
    return base + head;
}

PP_NOINLINE void *pp_pages_map(size_t length)
{
    pp_assert_no_leaf_lock();
    return length % PP_HUGE_PAGE_SIZE ? map(length) : map_huge(length);
}

void pp_pages_unmap(void *base, size_t length)
{
    pp_assert_no_leaf_lock();
    if (base)
        munmap(base, length);
}

bool pp_pages_are_mapped(void *base, size_t length)
{
    return msync(base, length, MS_ASYNC) == 0 || errno != ENOMEM;
}

bool pp_pages_are_accessible(void *base, size_t length, bool for_writing)
{
    int advice = for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

    if (madvise(base, length, advice) == 0)
        return true;
    /* EINVAL is also the answer of a kernel that lacks the advice, which an empty range shows. */
    if (errno == EFAULT || (errno == EINVAL && madvise(base, 0, advice) == 0))
        return false;
    return pp_pages_are_mapped(base, length);
}

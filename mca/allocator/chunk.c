/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/allocator/chunk.h"

#include "mca/allocator/placement.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"
#include "opal/util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LONGEST_USUAL_CHUNK ((size_t)32 << 20)
/* One block in use keeps its whole chunk pinned, which must leave most of the budget for others. */
#define CHUNKS_IN_BUDGET 8

size_t pp_chunk_page_size(bool hugetlb)
{
    return hugetlb ? PP_HUGE_PAGE_SIZE : pp_page_size;
}

size_t pp_chunk_usual_length(const struct pp_chunk_source *source, size_t allocator_bytes,
                             bool hugetlb)
{
    size_t wanted = PP_MIN(PP_MAX(allocator_bytes / 2, PP_HUGE_PAGE_SIZE), LONGEST_USUAL_CHUNK);
    size_t length = PP_MIN(wanted, source->owner.budget_bytes / CHUNKS_IN_BUDGET);

    if (length >= PP_HUGE_PAGE_SIZE)
        return length - length % PP_HUGE_PAGE_SIZE;
    return PP_MAX(pp_page_floor(length), pp_chunk_page_size(hugetlb));
}

/* Without MAP_NORESERVE, a lack of hugetlb pages fails the call, and not a later store. */
static char *map_aligned(size_t length, size_t alignment, bool hugetlb)
{
    size_t slack = alignment - pp_chunk_page_size(hugetlb);
    int kind =
        hugetlb ? MAP_HUGETLB | __builtin_ctzl(PP_HUGE_PAGE_SIZE) << MAP_HUGE_SHIFT : MAP_NORESERVE;
    char *base = mmap(NULL, length + slack, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | kind, -1, 0);

    if (base == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)base & (alignment - 1);
    if (before)
        munmap(base, before);
    if (before < slack)
        munmap(base + before + length, slack - before);
    return base + before;
}

/* io_uring charges for a whole huge page even if it pins only a part, so no huge page may straddle
   an end of the chunk. */
static char *map_ordinary(size_t length, size_t alignment)
{
    size_t huge = length - length % PP_HUGE_PAGE_SIZE;
    size_t page = huge ? PP_HUGE_PAGE_SIZE : pp_page_size;
    char *base = map_aligned(length, PP_MAX(alignment, page), false);

    if (base && huge)
        madvise(base, huge, MADV_HUGEPAGE);
    if (base && huge < length)
        madvise(base + huge, length - huge, MADV_NOHUGEPAGE);
    return base;
}

/* A fork must copy pinned pages at once, and would fail if it found no hugetlb pages to copy these
   to. So children do not get the chunk. */
static char *map_hugetlb(size_t length, size_t alignment)
{
    char *base = map_aligned(length, PP_MAX(alignment, PP_HUGE_PAGE_SIZE), true);

    if (base)
        madvise(base, length, MADV_DONTFORK);
    return base;
}

static int fail_to_map(const struct pp_chunk_order *order)
{
    if (!order->hugetlb)
        return pp_fail(-ENOMEM, "cannot map a chunk of %s: %s", PP_SIZE(order->length),
                       strerror(errno));
    return pp_fail(-ENOMEM,
                   "cannot get %s of 2 MiB hugetlb pages, which mpool_base_hugetlb asks for: too "
                   "few are reserved (vm.nr_hugepages) or free, or a cgroup limits them",
                   PP_SIZE(order->length));
}

static void place(struct pp_chunk_source *source, void *base, size_t length)
{
    if (!source->placement_sought && source->owner.rdma_name)
        source->placement = pp_placement_open(source->owner.rdma_name);
    source->placement_sought = true;
    if (source->placement)
        pp_placement_apply(source->placement, base, length);
}

/* Pins before it allocates the tables, so that a huge request fails for the budget, with a message
   that says so, and not for lack of memory. */
static int pin_and_describe(struct pp_chunk_source *source, char *base, size_t length,
                            bool last_try, struct pp_chunk **result)
{
    void *pinned;
    int error = source->owner.pin(source->owner.context, base, length, last_try, &pinned);

    if (error)
        return error;
    struct pp_chunk *chunk =
        calloc(1, sizeof *chunk + length / PP_ALLOC_UNIT * sizeof *chunk->runs);
    if (!chunk || pp_shadow_cover(source->shadow, base, length) != 0) {
        free(chunk);
        source->owner.unpin(source->owner.context, pinned);
        return pp_fail(-ENOMEM, "out of memory for the tables of a chunk of %s", PP_SIZE(length));
    }
    chunk->range.start = (uintptr_t)base;
    chunk->range.end = (uintptr_t)base + length;
    chunk->pinned = pinned;
    *result = chunk;
    return 0;
}

int pp_chunk_create(struct pp_chunk_source *source, const struct pp_chunk_order *order,
                    struct pp_chunk **chunk)
{
    size_t length = order->length;
    char *base = (order->hugetlb ? map_hugetlb : map_ordinary)(length, order->alignment);

    if (!base)
        return fail_to_map(order);
    place(source, base, length);
    /* A cgroup's limit on hugetlb pages shows only when they are touched. */
    int error = order->hugetlb && !pp_pages_are_accessible(base, length, true)
                    ? fail_to_map(order)
                    : pin_and_describe(source, base, length, order->last_try, chunk);
    if (error)
        munmap(base, length);
    return error;
}

void pp_chunks_destroy(struct pp_chunk_source *source, struct pp_chunk_list *chunks)
{
    for (struct pp_chunk *chunk = LIST_FIRST(chunks), *next; chunk; chunk = next) {
        void *base = (void *)chunk->range.start;
        size_t length = chunk->range.end - chunk->range.start;

        next = LIST_NEXT(chunk, link);
        source->owner.unpin(source->owner.context, chunk->pinned);
        /* Discard first: once the chunk is unmapped, a new one may get its address and marks. */
        pp_shadow_discard(source->shadow, base, length);
        munmap(base, length);
        free(chunk);
    }
    LIST_INIT(chunks);
}

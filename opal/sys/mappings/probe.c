/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding a mapping before Linux 6.11, in time that does not depend on how many others there are.
 *
 * An mremap in place to a size beyond the address space always fails: with EFAULT if the old range
 * is not within one mapping, and later, for want of room, if it is. That order is no promise of the
 * kernel's, so it is tested before use.
 *
 * Some kernels add that size to the machine's committed memory for an instant. Under strict
 * overcommit accounting other processes' allocations would then fail, so there we do not probe.
 */
#include "opal/sys/mappings/methods.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/pages.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#define IMPOSSIBLE_SIZE (UINT64_C(1) << 62)

static bool is_in_one_mapping(uintptr_t start, uintptr_t end)
{
    long result = PP_RAW(mremap, start, end - start, IMPOSSIBLE_SIZE);

    return result == -ENOMEM || result == -EAGAIN; /* the second for locked memory */
}

static bool reaches(uintptr_t page, bool upwards, uintptr_t distance)
{
    if (upwards)
        return is_in_one_mapping(page, page + pp_page_size + distance);
    return distance <= page && is_in_one_mapping(page - distance, page + pp_page_size);
}

/* How many bytes the page's mapping goes on beyond it. */
static uintptr_t measure(uintptr_t page, bool upwards)
{
    uintptr_t step = pp_page_size;
    uintptr_t distance = 0;

    for (; step < IMPOSSIBLE_SIZE / 4 && reaches(page, upwards, step); step *= 2)
        distance = step;
    for (step = distance / 2; step >= pp_page_size; step /= 2) {
        if (reaches(page, upwards, distance + step))
            distance += step;
    }
    return distance;
}

static bool has_bounds(uintptr_t start, uintptr_t end)
{
    return is_in_one_mapping(start, end) && !is_in_one_mapping(start, end + pp_page_size) &&
           !is_in_one_mapping(start - pp_page_size, end);
}

static long read_link(const char *path, char *target, size_t size)
{
    return PP_RAW(readlinkat, AT_FDCWD, path, target, size - 1);
}

/* map_files also lacks a link if the bounds have moved, or if the main thread has ended. */
static bool confirm_anonymous(uintptr_t page, struct pp_mapping *mapping)
{
    char program[2];

    if (!has_bounds(mapping->start, mapping->end) ||
        read_link("/proc/self/exe", program, sizeof program) < 0)
        return false;
    mapping->backing = PP_BACKING_PRIVATE;
    mapping->writable = PP_RAW(madvise, page, pp_page_size, MADV_POPULATE_WRITE) == 0;
    return true;
}

bool pp_probe_find(uintptr_t page, struct pp_mapping *mapping)
{
    char path[64];
    char file[64] = "";

    if (!reaches(page, true, 0))
        return false;
    *mapping = (struct pp_mapping){.start = page - measure(page, false),
                                   .end = page + pp_page_size + measure(page, true)};
    (void)snprintf(path, sizeof path, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, mapping->start,
                   mapping->end);
    long result = read_link(path, file, sizeof file);
    if (result < 0)
        return result == -ENOENT && confirm_anonymous(page, mapping);
    /* The link does not say whether the mapping is shared, which matters for a few files. */
    mapping->backing = pp_mapping_classify(mapping, true, file);
    return pp_mapping_classify(mapping, false, file) >= PP_BACKING_OTHER &&
           !pp_lies_in_program_data(mapping);
}

static bool finds(char *start, size_t length, enum pp_backing backing, bool writable)
{
    struct pp_mapping found;

    return pp_probe_find((uintptr_t)start, &found) && found.start == (uintptr_t)start &&
           found.end - found.start == length && found.backing == backing &&
           found.writable == writable;
}

/* Four pages: one shared, two private, and one more shared. */
bool pp_probe_works(void)
{
    const int rights = PROT_READ | PROT_WRITE;
    size_t page = pp_page_size;

    if (sizeof(long) < sizeof(uint64_t) || pp_overcommit_is_strict())
        return false;
    char *area = mmap(NULL, 4 * page, rights, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return false;
    bool works = mmap(area + page, 2 * page, rights, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                      0) != MAP_FAILED &&
                 !is_in_one_mapping((uintptr_t)area, (uintptr_t)area + 2 * page) &&
                 finds(area, page, PP_BACKING_OTHER, false) &&
                 finds(area + page, 2 * page, PP_BACKING_PRIVATE, true);
    munmap(area, 4 * page);
    return works;
}

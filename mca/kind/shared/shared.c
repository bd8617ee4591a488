/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Shared mappings, whose pages another process can replace by truncating the file or punching a
 * hole in it. No monitor hears of that, and the program's own mapping hides it by faulting new
 * pages in.
 *
 * So each registration has a "twin": a second mapping of its pages that nobody else knows of. The
 * twin is filled once, before the pin, and is then made inaccessible. To replace a page, the kernel
 * must first clear it from every mapping, and nothing can fill the twin again. A registration is
 * therefore good for as long as its twin has no gap.
 *
 * Twins are never shared between registrations, since filling one would hide the older gaps in it.
 * They are never read either, so a truncated file cannot raise SIGBUS.
 */
#include "mca/kind/shared/pagemap.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/hash.h"
#include "opal/util/pages.h"

#include <pinpool/component_kind.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

/* By default, twins take at most one in so many of the mappings that a process may have. */
#define MAPPINGS_PER_TWIN 32
#define SWEEP_INTERVAL_MS 1000
#define WRITE_RIGHTS (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC)

enum { TWIN, ORIGINAL, LENGTH, SEGMENT }; /* the words of a token */

struct settings {
    uint64_t most_twins;
};

static int classify(void *context, struct pinpool_memory *memory)
{
    struct settings *settings = context;

    if (!memory->maps_a_file)
        return 0;
    memory->traits = PINPOOL_MEMORY_CACHE_ON_RETURN;
    memory->budget_registrations = settings->most_twins;
    return memory->budget_registrations > 0;
}

static bool is_one_shared_file(uint64_t start, uint64_t length, struct pp_mapping *first)
{
    return pp_range_is_one_shared_file(pp_page_floor(start), pp_page_ceiling(start + length),
                                       first);
}

/* The kernel does not report shmdt(), so one that bypasses libc reaches no monitor. A check
   therefore also asks which segment is attached, and where. This is 0 for other memory. */
static uint64_t segment_of(const struct pp_mapping *mapping)
{
    uint64_t attached_at = mapping->start - mapping->offset;

    if (mapping->backing != PP_BACKING_SYSV)
        return 0;
    return (mapping->inode * PP_GOLDEN_RATIO + attached_at) << 1 | 1;
}

/* The kind then has no check, so that its memory is cached as if each request vouched for it. */
static int classify_vouched_for(void *unused, struct pinpool_memory *memory)
{
    struct pp_mapping mapping;

    (void)unused;
    return memory->maps_a_file && is_one_shared_file(memory->start, memory->length, &mapping);
}

/* Under such a limit, a twin would take address space that the program may need. */
static bool address_space_is_limited(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

/* The kernel marks pinned pages dirty when they are unpinned. While a registration stayed cached,
   what a device wrote would therefore not reach the disk, even at an msync(). From 6.5 on, Linux
   refuses such pins itself. */
static bool could_lose_writes(const struct pinpool_memory *memory, const struct pp_mapping *mapping)
{
    struct utsname system;

    return (memory->flags & WRITE_RIGHTS) && !mapping->is_only_memory &&
           (uname(&system) != 0 || strverscmp(system.release, "6.5") < 0);
}

/* A twin of locked memory is born locked, and would count against the program's limit. While it is
   readable, an mlockall() would fill its gaps. */
static long fill_and_hide(long twin, size_t length)
{
    long error = PP_RAW(madvise, twin, length, MADV_DONTFORK);

    PP_RAW(madvise, twin, length, MADV_DONTDUMP);
    PP_RAW(munlock, twin, length);
    if (!error)
        error = PP_RAW(madvise, twin, length, MADV_POPULATE_READ);
    return error ? error : PP_RAW(mprotect, twin, length, PROT_NONE);
}

static void drop(const struct pinpool_token *token)
{
    PP_RAW(munmap, token->words[TWIN], token->words[LENGTH]);
}

/* An mremap() from a length of 0 maps the same part of the same file again. It looks only at the
   first page's mapping, so the rest of the range is examined first. The program's own mapping
   is filled first too: a userfaultfd of the program's may supply its pages, where a fault in the
   twin would give zeros. */
static int stamp(void *unused, const struct pinpool_memory *memory, struct pinpool_token *token)
{
    uintptr_t start = pp_page_floor(memory->start);
    size_t length = pp_page_ceiling(memory->start + memory->length) - start;
    struct pp_mapping mapping;

    (void)unused;
    if (address_space_is_limited() || !is_one_shared_file(start, length, &mapping) ||
        could_lose_writes(memory, &mapping) || !pp_pagemap_is_usable() ||
        PP_RAW(madvise, start, length, MADV_POPULATE_READ) != 0)
        return -EOPNOTSUPP;
    long twin = PP_RAW(mremap, start, 0, length, MREMAP_MAYMOVE);
    if (pp_raw_failed(twin))
        return (int)twin;
    *token = (struct pinpool_token){
        {[TWIN] = twin, [ORIGINAL] = start, [LENGTH] = length, [SEGMENT] = segment_of(&mapping)}};
    int error = (int)fill_and_hide(twin, length);
    if (error)
        drop(token);
    return error;
}

static int is_valid(void *unused, const struct pinpool_token *token, uint64_t start,
                    uint64_t length)
{
    uintptr_t in_twin = token->words[TWIN] + (start - token->words[ORIGINAL]);
    struct pp_mapping mapping;

    (void)unused;
    if (token->words[SEGMENT] && !(is_one_shared_file(start, length, &mapping) &&
                                   segment_of(&mapping) == token->words[SEGMENT]))
        return 0;
    return pp_pagemap_all_present(pp_page_floor(in_twin), pp_page_ceiling(in_twin + length));
}

static void close_kind(void *settings)
{
    pp_pagemap_leave();
    free(settings);
}

static int open_kind(const struct pinpool_host *host, struct pinpool_kind *kind)
{
    if (host->number(host, "kind_shared_vouch")) {
        kind->classify = classify_vouched_for;
        return 0;
    }
    struct settings *settings = malloc(sizeof *settings);
    if (!settings)
        return host->fail(-ENOMEM, "out of memory while opening a pool");
    settings->most_twins = host->number(host, "kind_shared_max_mappings");
    if (settings->most_twins == PINPOOL_PARAM_AUTO)
        settings->most_twins = pp_mappings_limit() / MAPPINGS_PER_TWIN;
    pp_pagemap_join();
    kind->context = settings;
    kind->classify = classify;
    kind->stamp = stamp;
    kind->is_valid = is_valid;
    kind->drop = drop;
    kind->sweep_interval = SWEEP_INTERVAL_MS;
    kind->close = close_kind;
    return 0;
}

static const struct pinpool_param params[] = {
    {"kind_shared_max_mappings", PINPOOL_PARAM_COUNT, "auto",
     "The hidden mappings that checks of shared memory may take; auto is 1/32 of vm.max_map_count",
     NULL},
    {"kind_shared_vouch", PINPOOL_PARAM_BOOL, "false",
     "Promise that nobody truncates shared memory or punches holes in it, and cache it unchecked",
     NULL},
    {0},
};

const struct pinpool_kind_component pinpool_kind_shared_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 10,
             .framework = "kind",
             .name = "shared",
             .summary = "Shared mappings, checked on each hit through a hidden second mapping",
             .params = params},
    .open = open_kind,
};

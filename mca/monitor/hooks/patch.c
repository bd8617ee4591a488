/* SPDX-License-Identifier: BSD-3-Clause */
/* System calls are raw here, since the functions that would make them are being changed. */
#include "mca/monitor/hooks/patch.h"

#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <sys/mman.h>

#define SITE_ALIGNMENT 4 /* sites are at least this long, and as aligned as code need be */
#define LONGEST_SITE 5

_Static_assert((PP_MAX_SITES * PP_STUB_SIZE) <= 4096, "the stubs fit the smallest page");

static bool contains(const struct pp_sites *sites, struct pp_site site)
{
    for (size_t i = 0; i < sites->count; i++) {
        if (sites->items[i].at == site.at)
            return true;
    }
    return false;
}

void pp_sites_find(struct pp_sites *sites, uint8_t *start, size_t length, long number)
{
    const uint8_t *end = start + length;

    while (sites->count < PP_MAX_SITES && start < end) {
        struct pp_site site = pp_arch_find_site(start, end, number);

        if (!site.at)
            return;
        if (!contains(sites, site))
            sites->items[sites->count++] = site;
        if (number == PP_ANY_SYSCALL)
            return; /* syscall() has one site; a second would be in the next function */
        start = site.at + SITE_ALIGNMENT;
    }
}

bool pp_sites_add(struct pp_sites *sites, uint8_t *at, uint8_t *call)
{
    const struct pp_site site = {at, call};

    if (sites->count == PP_MAX_SITES || !pp_arch_is_unpatched(site))
        return false;
    sites->items[sites->count++] = site;
    return true;
}

/* A page at the hint, or wherever else the kernel puts it, if that is within reach. */
static uint8_t *try_page(uintptr_t hint, uintptr_t start, uintptr_t end)
{
    long page = PP_RAW(mmap, hint, pp_page_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pp_raw_failed(page))
        return NULL;
    if (PP_MAX(end, (uintptr_t)page) - PP_MIN(start, (uintptr_t)page) < pp_arch_reach)
        return (uint8_t *)page;
    PP_RAW(munmap, page, pp_page_size);
    return NULL;
}

/* With MS_ASYNC, msync does nothing but check that every page is mapped. */
static bool has_free_page(uintptr_t low, uintptr_t high)
{
    return low < high && PP_RAW(msync, low, high - low, MS_ASYNC) == -ENOMEM;
}

/* The lowest or the highest free page of a range that has one. */
static uintptr_t find_free_page(uintptr_t low, uintptr_t high, bool highest)
{
    while (high - low > pp_page_size) {
        uintptr_t middle = pp_page_floor(low + (high - low) / 2);

        if (highest ? has_free_page(middle, high) : !has_free_page(low, middle))
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Takes the free page nearest to the code, on one side of it. Another thread may be quicker, and
   the kernel keeps a gap below a stack, so each refusal moves the search on twice as far. */
static uint8_t *map_page_beside(uintptr_t start, uintptr_t end, bool below)
{
    uintptr_t low = below ? end - PP_MIN(end, pp_arch_reach) + pp_page_size : end;
    uintptr_t high = below ? start : start + pp_arch_reach;
    uint8_t *page = NULL;

    for (uintptr_t skip = pp_page_size; !page && has_free_page(low, high); skip *= 2) {
        uintptr_t hint = find_free_page(low, high, below);

        page = try_page(hint, start, end);
        if (below)
            high = hint + pp_page_size - PP_MIN(skip, hint);
        else
            low = hint + skip;
    }
    return page;
}

static uint8_t *map_page_near(uintptr_t start, uintptr_t end)
{
    uint8_t *page = try_page(0, start, end);

    /* Above first: a program that has filled the space below rarely has anything there. */
    if (!page)
        page = map_page_beside(start, end, false);
    return page ? page : map_page_beside(start, end, true);
}

/* The page of stubs can never be unmapped once a site leads to it. */
static int redirect_all(const struct pp_sites *sites, uintptr_t start, uintptr_t end)
{
    uint8_t *stubs = map_page_near(start, end);
    size_t done = 0;

    if (!stubs)
        return -ENOMEM;
    for (size_t i = 0; i < sites->count; i++)
        pp_arch_write_stub(stubs + i * PP_STUB_SIZE, sites->items[i]);
    int error = (int)PP_RAW(mprotect, stubs, pp_page_size, PROT_READ | PROT_EXEC);
    while (!error && done < sites->count) {
        error = pp_arch_redirect(sites->items[done].at, stubs + done * PP_STUB_SIZE);
        done += !error;
    }
    if (!done)
        PP_RAW(munmap, stubs, pp_page_size);
    return error;
}

int pp_sites_patch(const struct pp_sites *sites)
{
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;

    if (!sites->count)
        return 0;
    for (size_t i = 0; i < sites->count; i++) {
        start = PP_MIN(start, pp_page_floor((uintptr_t)sites->items[i].at));
        end = PP_MAX(end, pp_page_ceiling((uintptr_t)sites->items[i].at + LONGEST_SITE));
    }
    int error = (int)PP_RAW(mprotect, start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (error)
        return error;
    error = redirect_all(sites, start, end);
    /* This also interrupts every core that runs our threads, which makes it fetch the new code. */
    PP_RAW(mprotect, start, end - start, PROT_READ | PROT_EXEC);
    return error;
}

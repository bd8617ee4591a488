/* SPDX-License-Identifier: BSD-3-Clause */
/* Page arithmetic, and memory for the library's own tables. */
#ifndef PP_OPAL_UTIL_PAGES_H
#define PP_OPAL_UTIL_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#ifndef MADV_COLD /* Linux 5.4 */
#define MADV_COLD 20
#define MADV_PAGEOUT 21
#endif
#ifndef MADV_POPULATE_READ /* Linux 5.14 */
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#define PP_HUGE_PAGE_SIZE ((size_t)2 << 20)

extern size_t pp_page_size __attribute__((visibility("hidden")));

static inline uintptr_t pp_page_floor(uintptr_t address)
{
    return address & ~(uintptr_t)(pp_page_size - 1);
}

/* Wraps to 0 within the last page of the address space. */
static inline uintptr_t pp_page_ceiling(uintptr_t address)
{
    return pp_page_floor(address + pp_page_size - 1);
}

/* Zeroed pages that no registration of the program's heap can share, or NULL. Both calls pass
   through the release hooks, so no leaf lock may be held. */
void *pp_pages_map(size_t length);
void pp_pages_unmap(void *base, size_t length);

/* Both take whole pages, and say true where the kernel cannot tell. The second faults them in. */
bool pp_pages_are_mapped(void *base, size_t length);
bool pp_pages_are_accessible(void *base, size_t length, bool for_writing);

#endif

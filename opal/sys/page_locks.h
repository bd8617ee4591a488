/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Locks that nest, over mlock(), whose own do not. A page is unlocked when no range of ours covers
 * it any more, unless the program has locked it too.
 */
#ifndef PP_OPAL_SYS_PAGE_LOCKS_H
#define PP_OPAL_SYS_PAGE_LOCKS_H

#include "opal/util/interval_tree.h"

#include <stdbool.h>

struct pp_page_lock {
    struct pp_interval range;
    uint8_t *programs; /* a bit for each page that the program has locked; NULL for none */
    bool keeps_all;    /* there was no memory for those bits */
};

/* Before the first lock. */
void pp_page_locks_start(void);
/* Both return 0 or a positive errno, and change nothing if they fail. */
int pp_page_lock(struct pp_page_lock *lock, uintptr_t start, uintptr_t end);
int pp_page_unlock(struct pp_page_lock *lock);

/* For a hook: the program has mapped these pages with MAP_LOCKED. */
void pp_page_locks_note_programs(uintptr_t start, uintptr_t end);
/* For a hook: makes the program's mlock, mlock2, munlock or munlockall of these pages, and returns
   the kernel's result. Sets *undid_ours if that took a lock of ours away. */
long pp_page_locks_pass_call(long number, const long *arguments, uintptr_t start, uintptr_t end,
                             bool *undid_ours);

#endif

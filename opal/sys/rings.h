/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling the process's io_uring instances apart. The library's own refuse IORING_OP_MADVISE. Any
   other is foreign, and can discard memory with no system call that a hook would see. */
#ifndef PP_OPAL_SYS_RINGS_H
#define PP_OPAL_SYS_RINGS_H

#include <stdbool.h>
#include <stddef.h>

/* These go around the making of a ring of our own, up to the marking of its descriptor. */
void pp_rings_begin_own(void);
void pp_rings_end_own(void);
bool pp_rings_is_making_own(void);

/* Given a foreign ring's IORING_SETUP_ flags. It takes no lock. */
void pp_rings_note_foreign(unsigned flags);

/* Names a foreign ring of the process, or gives "" if it has none. Returns 0 or a negative errno.
 */
int pp_rings_find_foreign(char *name, size_t size);
/* Of the ring that was last found, at the cost of one system call. Not during another search. */
bool pp_rings_found_one_has_gone(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* The shared segment: its life, the changes of tenant, and waiting on it. */
#ifndef PP_MCA_MPOOL_GRDMA_BOOK_H
#define PP_MCA_MPOOL_GRDMA_BOOK_H

#include "mca/mpool/grdma/format.h"

/* Makes a book under the label's key and nonce, and sets label->segment. The kernel removes it when
   the last process has detached, however that happens. These two explain a failure. */
int pp_book_make(struct pp_label *label, struct pp_book **book);
/* -EIDRM: this process can see no such book. */
int pp_book_attach(const struct pp_label *label, bool read_only, struct pp_book **book);
void pp_book_detach(struct pp_book *book);
/* Removes the segment that a process left which died within pp_book_make(). */
void pp_book_remove_unfinished(const struct pp_label *label);

/* For the holder of the slot's lock. The first returns the seal. */
uint64_t pp_book_move_in(struct pp_book *book, unsigned slot, const struct pp_tenant *tenant);
void pp_book_vacate(struct pp_book *book, unsigned slot);

/* Sleeps for at most that long, unless book->answers has changed from seen. */
void pp_book_wait(struct pp_book *book, uint32_t seen, uint64_t nanoseconds);
void pp_book_wake_all(struct pp_book *book);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * grdma: a user's processes lend each other their shares of a device. They meet in a ledger, where
 * each is a member. docs/budgets.md has the rules, and docs/formats.md the stored bytes.
 *
 * Calls run down this list:
 *
 *   grdma.c                        the component: parameters, joining and leaving
 *   charge.c, borrow.c, answer.c   counting a pin; asking other members for room; giving it
 *   member.c                       one membership, and the fixed share that it falls back on
 *   ledger.c, shares.c             who is a member; how much each may hold
 *   folder.c, segment.c            the ledger's files; its shared memory
 *   format.c                       the stored structs
 *
 * The functions here are those of struct pinpool_mpool_component, and share is a struct pp_member.
 */
#ifndef PP_MCA_MPOOL_GRDMA_GRDMA_H
#define PP_MCA_MPOOL_GRDMA_GRDMA_H

#include <pinpool/component_mpool.h>

unsigned pp_grdma_charge(void *share, struct pinpool_amount amount, enum pinpool_draw draw);
void pp_grdma_credit(void *share, struct pinpool_amount amount);
struct pinpool_amount pp_grdma_largest(void *share, enum pinpool_draw draw);

int pp_grdma_ask(void *share, struct pinpool_amount amount, enum pinpool_draw draw,
                 uint64_t *deadline);
void pp_grdma_note_pressure(void *share, struct pinpool_amount amount);

void pp_grdma_answer(void *share);

#endif

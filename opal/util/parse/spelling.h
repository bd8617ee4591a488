/* SPDX-License-Identifier: BSD-3-Clause */
/* What a misspelt word was meant to be. */
#ifndef PP_OPAL_UTIL_PARSE_SPELLING_H
#define PP_OPAL_UTIL_PARSE_SPELLING_H

#include "opal/util/parse/span.h"

struct pp_guess {
    struct pp_span typed;
    size_t max_edits; /* insertions, deletions, changes and swaps; falls as better words come */
    const char *best; /* NULL while no word was near enough */
};

/* Allows one edit for every three letters. */
struct pp_guess pp_guess_start(struct pp_span typed);
/* Makes word the best guess if it is nearer than all before it. Case does not count. */
void pp_guess_offer(struct pp_guess *guess, const char *word);

#endif

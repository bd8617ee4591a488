/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/parse/spelling.h"

#include "opal/util/compiler.h"

#define LONGEST_WORD 100

static bool same_letter(char a, char b)
{
    return pp_lower(a) == pp_lower(b);
}

/* Optimal string alignment. It gives up as soon as the answer must pass the limit, which keeps the
   many unrelated names in a launcher's environment cheap. */
static size_t edit_distance(struct pp_span a, struct pp_span b, size_t limit)
{
    size_t rows[3][LONGEST_WORD + 1];
    size_t longer = PP_MAX(a.length, b.length);

    if (longer > LONGEST_WORD || longer - PP_MIN(a.length, b.length) > limit)
        return limit + 1;
    for (size_t j = 0; j <= b.length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        size_t least = row[0] = i;
        for (size_t j = 1; j <= b.length; j++) {
            size_t edits = above[j - 1] + !same_letter(a.start[i - 1], b.start[j - 1]);
            edits = PP_MIN(edits, PP_MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.start[i - 1], b.start[j - 2]) &&
                same_letter(a.start[i - 2], b.start[j - 1]))
                edits = PP_MIN(edits, rows[(i - 2) % 3][j - 2] + 1);
            row[j] = edits;
            least = PP_MIN(least, edits);
        }
        if (least > limit)
            return limit + 1;
    }
    return rows[a.length % 3][b.length];
}

struct pp_guess pp_guess_start(struct pp_span typed)
{
    return (struct pp_guess){typed, PP_MAX(1, typed.length / 3), NULL};
}

void pp_guess_offer(struct pp_guess *guess, const char *word)
{
    size_t edits = edit_distance(guess->typed, pp_span_of(word), guess->max_edits);

    if (edits < guess->max_edits || (edits == guess->max_edits && !guess->best)) {
        guess->max_edits = edits;
        guess->best = word;
    }
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Sizes, counts, percentages, booleans, and the guess at a misspelt word. */
#include "test/fuzz/fuzz.h"

#include "opal/util/parse/spelling.h"
#include "opal/util/parse/value.h"
#include "opal/util/text.h"

/* What we print can be typed back in, and is off only by its rounding. */
static void check_size(uint64_t size)
{
    uint64_t again;

    FUZZ_REQUIRE(size <= INT64_MAX || size == UINT64_MAX);
    FUZZ_REQUIRE(pp_parse_size(PP_SIZE(size), &again) == 0);
    FUZZ_REQUIRE((again > size ? again - size : size - again) <= size / 50);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    uint64_t bytes = 0;
    uint64_t number;
    bool flag;

    if (pp_parse_size(text, &bytes) == 0)
        check_size(bytes);
    if (pp_parse_count(text, &number) == 0)
        FUZZ_REQUIRE(number == bytes);
    if (pp_parse_percent(text, &number) == 0)
        FUZZ_REQUIRE(number <= 1000000);
    if (pp_parse_bool(text, &flag) == 0 && bytes)
        FUZZ_REQUIRE(flag);

    struct pp_guess guess = pp_guess_start(pp_span_of(text));
    pp_guess_offer(&guess, "mpi_leave_pinned");
    if (guess.best)
        FUZZ_REQUIRE((guess.max_edits == 0) == pp_span_is_word(guess.typed, guess.best));
    free(text);
    return 0;
}

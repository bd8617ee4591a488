/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/parse/value.h"

#include "opal/util/compiler.h"
#include "opal/util/parse/span.h"

#include <errno.h>

#define BILLION 1000000000U
#define DECIMALS 9 /* the digits after a point that count */

struct decimal {
    uint64_t whole;
    uint64_t billionths;
    bool has_point;
};

/* Takes the digits after a point, and says whether there were any. */
static bool take_fraction(struct pp_span *text, uint64_t *billionths)
{
    struct pp_span digits = *text;
    uint64_t all;

    if (pp_span_take_number(text, 10, &all) == -EINVAL)
        return false;
    digits.length = PP_MIN(digits.length - text->length, DECIMALS);
    pp_span_number(digits, 10, billionths);
    for (size_t place = digits.length; place < DECIMALS; place++)
        *billionths *= 10;
    return true;
}

/* Leaves what follows the number in text, trimmed. */
static int take_decimal(struct pp_span *text, struct decimal *number)
{
    *number = (struct decimal){0};
    pp_span_take_prefix(text, "+");
    unsigned base = pp_span_take_prefix(text, "0x") ? 16 : 10;
    int error = pp_span_take_number(text, base, &number->whole);
    if (error == -ERANGE || number->whole > INT64_MAX)
        return -ERANGE;
    number->has_point = base == 10 && pp_span_take_prefix(text, ".");
    if (number->has_point && take_fraction(text, &number->billionths))
        error = 0; /* ".5" needs no digit before its point */
    *text = pp_span_trim(*text);
    return error;
}

/* The power of two that a leading k, m, g, t, p or e stands for, or 0. */
static unsigned take_multiplier(struct pp_span *unit)
{
    static const char *const letters[] = {"k", "m", "g", "t", "p", "e", NULL};

    for (unsigned i = 0; letters[i]; i++)
        if (pp_span_take_prefix(unit, letters[i])) {
            pp_span_take_prefix(unit, "i");
            return 10 * (i + 1);
        }
    return 0;
}

/* Long division, since billionths << shift may not fit. */
static uint64_t scale_fraction(uint64_t billionths, unsigned shift)
{
    uint64_t result = 0;

    while (shift--) {
        billionths *= 2;
        result = result * 2 + billionths / BILLION;
        billionths %= BILLION;
    }
    return result;
}

static int parse_quantity(const char *text, const char *unit_names, uint64_t *value)
{
    struct pp_span rest = pp_span_trim(pp_span_of(text));
    struct decimal number;

    if (pp_word_position(rest, "unlimited,infinity,-1") >= 0) {
        *value = UINT64_MAX;
        return 0;
    }
    int error = take_decimal(&rest, &number);
    if (error)
        return error;
    unsigned shift = take_multiplier(&rest);
    if (rest.length && pp_word_position(rest, unit_names) < 0)
        return -EINVAL;
    if (number.has_point && !shift) /* "4.096" is four thousand in much of the world */
        return -EINVAL;
    if (number.whole > (uint64_t)INT64_MAX >> shift)
        return -ERANGE;
    *value = (number.whole << shift) + scale_fraction(number.billionths, shift);
    return 0;
}

int pp_parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, "b,byte,bytes", bytes);
}

int pp_parse_count(const char *text, uint64_t *count)
{
    return parse_quantity(text, "", count);
}

int pp_parse_percent(const char *text, uint64_t *millionths)
{
    struct pp_span rest = pp_span_trim(pp_span_of(text));
    struct decimal number;

    int error = take_decimal(&rest, &number);
    if (error)
        return error;
    bool has_sign = pp_span_take_prefix(&rest, "%");
    if (rest.length || (!has_sign && number.whole == 0 && number.billionths))
        return -EINVAL;
    if (number.whole > 100 || (number.whole == 100 && number.billionths))
        return -ERANGE;
    *millionths = number.whole * 10000 + number.billionths / (BILLION / 10000);
    return 0;
}

int pp_parse_bool(const char *text, bool *value)
{
    struct pp_span rest = pp_span_trim(pp_span_of(text));
    struct decimal number;

    bool is_true = pp_word_position(rest, "true,t,yes,y,on,enable,enabled") >= 0;
    if (is_true || pp_word_position(rest, "false,f,no,n,off,disable,disabled") >= 0) {
        *value = is_true;
        return 0;
    }
    pp_span_take_prefix(&rest, "-");
    if (take_decimal(&rest, &number) != 0 || rest.length || number.has_point)
        return -EINVAL;
    *value = number.whole != 0;
    return 0;
}

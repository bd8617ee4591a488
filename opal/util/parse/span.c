/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/parse/span.h"

#include <errno.h>
#include <string.h>

struct pp_span pp_span_of(const char *text)
{
    return (struct pp_span){text, strlen(text)};
}

void pp_span_advance(struct pp_span *span, size_t count)
{
    span->start += count;
    span->length -= count;
}

struct pp_span pp_span_trim(struct pp_span span)
{
    while (span.length && pp_is_space(span.start[0]))
        pp_span_advance(&span, 1);
    while (span.length && pp_is_space(span.start[span.length - 1]))
        span.length--;
    return span;
}

bool pp_span_equal(struct pp_span a, struct pp_span b)
{
    return a.length == b.length && (!a.length || memcmp(a.start, b.start, a.length) == 0);
}

bool pp_span_is(struct pp_span span, const char *text)
{
    return pp_span_equal(span, pp_span_of(text));
}

bool pp_span_skip(struct pp_span *span, const char *prefix)
{
    size_t length = strlen(prefix);

    if (span->length < length || !pp_span_is((struct pp_span){span->start, length}, prefix))
        return false;
    pp_span_advance(span, length);
    return true;
}

bool pp_span_cut(struct pp_span *rest, char separator, struct pp_span *piece)
{
    *piece = *rest;
    if (!rest->length)
        return false;
    const char *end = memchr(rest->start, separator, rest->length);
    if (end)
        piece->length = (size_t)(end - rest->start);
    pp_span_advance(rest, piece->length + (end != NULL));
    return true;
}

bool pp_span_word(struct pp_span *rest, struct pp_span *word)
{
    while (rest->length && pp_is_space(rest->start[0]))
        pp_span_advance(rest, 1);
    *word = (struct pp_span){rest->start, 0};
    while (word->length < rest->length && !pp_is_space(rest->start[word->length]))
        word->length++;
    if (!word->length)
        return false;
    pp_span_advance(rest, word->length);
    return true;
}

bool pp_span_lists(struct pp_span list, char separator, const char *item)
{
    for (struct pp_span piece; pp_span_cut(&list, separator, &piece);)
        if (pp_span_is(piece, item))
            return true;
    return false;
}

bool pp_span_field(struct pp_span text, const char *key, struct pp_span *value)
{
    for (struct pp_span line; pp_span_cut(&text, '\n', &line);) {
        if (pp_span_skip(&line, key)) {
            *value = pp_span_trim(line);
            return true;
        }
    }
    return false;
}

static unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    c = pp_lower(c);
    return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a') + 10 : UINT8_MAX;
}

int pp_span_take_number(struct pp_span *text, unsigned base, uint64_t *number)
{
    const char *first = text->start;
    uint64_t value = 0;
    bool overflowed = false;

    for (; text->length && digit_value(text->start[0]) < base; pp_span_advance(text, 1)) {
        overflowed |= __builtin_mul_overflow(value, base, &value);
        overflowed |= __builtin_add_overflow(value, digit_value(text->start[0]), &value);
    }
    if (text->start == first)
        return -EINVAL;
    if (overflowed)
        return -ERANGE;
    *number = value;
    return 0;
}

bool pp_span_number(struct pp_span span, unsigned base, uint64_t *number)
{
    uint64_t value;

    if (pp_span_take_number(&span, base, &value) != 0 || span.length)
        return false;
    *number = value;
    return true;
}

uint64_t pp_leading_number(const char *text, unsigned base)
{
    struct pp_span span = pp_span_of(text);
    uint64_t number;

    return pp_span_take_number(&span, base, &number) == 0 ? number : 0;
}

bool pp_span_limit(struct pp_span span, uint64_t *number)
{
    if (!pp_span_is(span, "max") && !pp_span_is(span, "unlimited"))
        return pp_span_number(span, 10, number);
    *number = UINT64_MAX;
    return true;
}

bool pp_span_kib_field(struct pp_span text, const char *key, uint64_t *bytes)
{
    struct pp_span value, word;
    uint64_t kib;

    if (!pp_span_field(text, key, &value) || !pp_span_word(&value, &word) ||
        !pp_span_number(word, 10, &kib) || kib > UINT64_MAX / 1024)
        return false;
    *bytes = kib * 1024;
    return true;
}

static bool same_word(struct pp_span a, struct pp_span b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (pp_lower(a.start[i]) != pp_lower(b.start[i]))
            return false;
    return true;
}

bool pp_span_starts_with(struct pp_span span, const char *prefix)
{
    struct pp_span wanted = pp_span_of(prefix);

    return span.length >= wanted.length &&
           same_word((struct pp_span){span.start, wanted.length}, wanted);
}

bool pp_span_is_word(struct pp_span span, const char *word)
{
    return same_word(span, pp_span_of(word));
}

bool pp_span_take_prefix(struct pp_span *span, const char *prefix)
{
    if (!pp_span_starts_with(*span, prefix))
        return false;
    pp_span_advance(span, strlen(prefix));
    return true;
}

bool pp_span_take_item(struct pp_span *list, const char *separators, struct pp_span *item)
{
    while (list->length) {
        size_t length = 0;
        while (length < list->length && !strchr(separators, list->start[length]))
            length++;
        *item = pp_span_trim((struct pp_span){list->start, length});
        pp_span_advance(list, length < list->length ? length + 1 : length);
        if (item->length)
            return true;
    }
    return false;
}

int pp_word_position(struct pp_span word, const char *words)
{
    struct pp_span list = pp_span_of(words);
    struct pp_span item;

    for (int position = 0; pp_span_take_item(&list, ",", &item); position++)
        if (same_word(word, item))
            return position;
    return -1;
}

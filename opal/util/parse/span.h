/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes apart text without copying or changing it. */
#ifndef PP_OPAL_UTIL_PARSE_SPAN_H
#define PP_OPAL_UTIL_PARSE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pp_span {
    const char *start;
    size_t length;
};

/* The arguments for "%.*s", cut short so that the rest of a message survives. */
#define PP_SPAN(span) (int)((span).length < 200 ? (span).length : 200), (span).start
/* The same, whole. */
#define PP_SPAN_ARGS(span) (int)(span).length, (span).start

static inline bool pp_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char pp_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

struct pp_span pp_span_of(const char *text);
void pp_span_advance(struct pp_span *span, size_t count);
struct pp_span pp_span_trim(struct pp_span span);
bool pp_span_is(struct pp_span span, const char *text);
bool pp_span_equal(struct pp_span a, struct pp_span b);
/* Removes prefix from the span, if it starts so. */
bool pp_span_skip(struct pp_span *span, const char *prefix);

/* Each takes its piece off the front of rest, and is false once nothing is left. */
bool pp_span_cut(struct pp_span *rest, char separator, struct pp_span *piece);
bool pp_span_word(struct pp_span *rest, struct pp_span *word);

/* Is item one of the pieces of the list? */
bool pp_span_lists(struct pp_span list, char separator, const char *item);
/* What follows key on the first line that starts with it, trimmed. */
bool pp_span_field(struct pp_span text, const char *key, struct pp_span *value);

/* These three ignore case, as ASCII does: a locale must not change what a setting means. */
bool pp_span_is_word(struct pp_span span, const char *word);
bool pp_span_starts_with(struct pp_span span, const char *prefix);
bool pp_span_take_prefix(struct pp_span *span, const char *prefix);

/* Takes the next item off a list, trimmed, passing over empty ones. False at the end. */
bool pp_span_take_item(struct pp_span *list, const char *separators, struct pp_span *item);
/* The position of word in "a,b,c", ignoring case, or -1. */
int pp_word_position(struct pp_span word, const char *words);

/* The one reader of digits, on which all other parsing of numbers is built. It takes all the digits
   off the front of text, and no sign, space or "0x". Returns 0, -EINVAL if there is no digit, or
   -ERANGE if the number does not fit. It uses neither errno nor the locale, so hooks may call it.
 */
int pp_span_take_number(struct pp_span *text, unsigned base, uint64_t *number);
/* The whole span must be digits of that base, and fit. */
bool pp_span_number(struct pp_span span, unsigned base, uint64_t *number);
/* The number that text starts with, or 0. For the kernel's text, which needs no checking. */
uint64_t pp_leading_number(const char *text, unsigned base);
/* A decimal number, or the kernel's "max" or "unlimited" for UINT64_MAX. */
bool pp_span_limit(struct pp_span span, uint64_t *number);
/* A field such as "VmPin: 48 kB", in bytes. */
bool pp_span_kib_field(struct pp_span text, const char *key, uint64_t *bytes);

#endif

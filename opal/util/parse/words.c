/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/parse/words.h"

#include <string.h>

bool pp_span_starts_with(struct pp_span span, const char *prefix)
{
    for (size_t i = 0; prefix[i]; i++)
        if (i == span.length || pp_lower(span.start[i]) != pp_lower(prefix[i]))
            return false;
    return true;
}

bool pp_span_is_word(struct pp_span span, const char *word)
{
    return pp_span_starts_with(span, word) && strlen(word) == span.length;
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

static bool same_word(struct pp_span a, struct pp_span b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (pp_lower(a.start[i]) != pp_lower(b.start[i]))
            return false;
    return true;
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

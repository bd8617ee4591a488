/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct pp_settings *settings;
    const char *path;
    unsigned line_number;
    unsigned open_comment_line; /* where a block comment began that has not ended, or 0 */
};

/* Editors and web pages put these where they cannot be seen: byte-order marks, and spaces that are
   non-breaking, narrow or of no width. */
static void blank_invisible_characters(char *contents, size_t length)
{
    static const char *const invisible[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\xaf",
                                            "\xe2\x80\x8b"};

    for (size_t at = 0; at < length; at++)
        for (size_t i = 0; contents[at] & 0x80 && i < PP_COUNT_OF(invisible); i++)
            if (pp_span_starts_with((struct pp_span){contents + at, length - at}, invisible[i]))
                memset(contents + at, ' ', strlen(invisible[i]));
}

static struct pp_span take_line(struct pp_span *text)
{
    struct pp_span line = {text->start, 0};

    while (line.length < text->length && !strchr("\r\n", text->start[line.length]))
        line.length++;
    pp_span_advance(text, line.length);
    pp_span_take_prefix(text, "\r");
    pp_span_take_prefix(text, "\n");
    return line;
}

/* Takes text up to and including the mark, giving what came before it. */
static bool take_through(struct pp_span *text, const char *mark, struct pp_span *before)
{
    const char *found = memmem(text->start, text->length, mark, strlen(mark));

    if (!found)
        return false;
    *before = (struct pp_span){text->start, (size_t)(found - text->start)};
    pp_span_advance(text, before->length + strlen(mark));
    return true;
}

/* Passes over space and comments, and tells whether the line has more. */
static bool skip_comments(struct reader *reader, struct pp_span *line)
{
    struct pp_span comment;

    for (;;) {
        if (reader->open_comment_line && !take_through(line, "*/", &comment))
            return false;
        *line = pp_span_trim(*line);
        reader->open_comment_line = pp_span_take_prefix(line, "/*") ? reader->line_number : 0;
        if (!reader->open_comment_line)
            return line->length && line->start[0] != '#' && !pp_span_starts_with(*line, "//");
    }
}

/* The closing quote that goes with the one taken, or NULL. */
static const char *take_opening_quote(struct pp_span *line)
{
    static const char *const quotes[][2] = {{"\"", "\""},
                                            {"'", "'"},
                                            {"\xe2\x80\x9c", "\xe2\x80\x9d"},
                                            {"\xe2\x80\x98", "\xe2\x80\x99"}};

    for (size_t i = 0; i < PP_COUNT_OF(quotes); i++)
        if (pp_span_take_prefix(line, quotes[i][0]))
            return quotes[i][1];
    return NULL;
}

static bool is_name_character(char c)
{
    c = pp_lower(c);
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-' || c == '.';
}

static struct pp_span take_word(struct pp_span *line)
{
    struct pp_span word = {line->start, 0};

    while (word.length < line->length && is_name_character(line->start[word.length]))
        word.length++;
    pp_span_advance(line, word.length);
    *line = pp_span_trim(*line);
    return word;
}

/* Takes "name =", "name:", "export name=" or "--mca name". */
static bool take_name(struct pp_span *line, struct pp_span *name)
{
    *name = take_word(line);
    bool is_option = pp_word_position(*name, "--mca,-mca") >= 0;
    if (is_option || pp_span_is_word(*name, "export"))
        *name = take_word(line);
    bool has_separator = pp_span_take_prefix(line, "=") || pp_span_take_prefix(line, ":");
    return name->length && (has_separator || is_option);
}

/* Slashes start a comment only after a space, for the sake of paths. */
static struct pp_span take_bare_value(struct pp_span *line)
{
    struct pp_span value = {line->start, 0};

    for (; line->length && !strchr("#;", line->start[0]); value.length++) {
        bool at_space = pp_is_space(line->start[0]);
        pp_span_advance(line, 1);
        if (at_space && (pp_span_starts_with(*line, "//") || pp_span_starts_with(*line, "/*")))
            break;
    }
    return value;
}

/* "a ; why" has a comment, but "a;b" may be a list, and "a ; b = c" two settings. */
static bool is_semicolon_comment(struct pp_span rest)
{
    return pp_span_starts_with(rest, ";") && pp_is_space(rest.start[-1]) &&
           !memchr(rest.start, '=', rest.length);
}

/* Returns what is wrong, or NULL. */
static const char *take_value(struct reader *reader, struct pp_span *line, struct pp_span *value)
{
    *line = pp_span_trim(*line);
    const char *closing_quote = take_opening_quote(line);
    if (!closing_quote)
        *value = take_bare_value(line);
    else if (!take_through(line, closing_quote, value))
        return "a quote is not closed";
    *line = pp_span_trim(*line);
    if (is_semicolon_comment(*line))
        return NULL;
    pp_span_take_prefix(line, ";");
    if (skip_comments(reader, line))
        return "text follows the value (a line holds one setting, and a comment starts with #)";
    return NULL;
}

static int parse_line(struct reader *reader, struct pp_span line)
{
    struct pp_span rest = line;
    struct pp_span name;
    struct pp_span value;
    char *source;

    if (!skip_comments(reader, &rest) || rest.start[0] == ';')
        return 0;
    if (asprintf(&source, "%s:%u", reader->path, reader->line_number) < 0)
        return pp_fail(-ENOMEM, "out of memory while reading %s", reader->path);
    const char *fault = take_name(&rest, &name) ? take_value(reader, &rest, &value)
                                                : "expected name = value, or # and a comment";
    int error = fault ? pp_fail(-EINVAL, "%s: %s: \"%.*s\"", source, fault, PP_SPAN(line))
                      : pp_settings_add(reader->settings, name, value, source);
    free(source);
    return error;
}

int pp_param_file_parse(struct pp_settings *settings, const char *path, char *contents,
                        size_t length)
{
    struct reader reader = {.settings = settings, .path = path};
    struct pp_span text = {contents, length};

    if (memchr(contents, '\0', length))
        return pp_fail(-EINVAL, "%s is UTF-16 or not text at all: save it as UTF-8", path);
    blank_invisible_characters(contents, length);
    pp_settings_begin_source(settings);
    while (text.length) {
        reader.line_number++;
        int error = parse_line(&reader, take_line(&text));
        if (error)
            return error;
    }
    if (reader.open_comment_line)
        return pp_fail(-EINVAL, "%s:%u: a /* comment is not closed", path,
                       reader.open_comment_line);
    return 0;
}

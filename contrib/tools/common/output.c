/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/output.h"

#include "opal/util/compiler.h"
#include "opal/util/text.h"

#include <errno.h>
#include <pinpool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *pp_need(void *pointer)
{
    if (pointer)
        return pointer;
    (void)fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    exit(PP_EXIT_TROUBLE);
}

char *pp_vformat(const char *format, va_list arguments)
{
    char *text;

    return pp_need(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *pp_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = pp_vformat(format, arguments);
    va_end(arguments);
    return text;
}

/* The capacity is the next power of two. */
void *pp_grow(void *items, size_t count, size_t item_size)
{
    return count & (count - 1) ? items
                               : pp_need(realloc(items, (count ? count * 2 : 1) * item_size));
}

char *pp_escaped(const char *text)
{
    size_t size = strlen(text) * strlen("\\xNN") + 1;
    char *copy = pp_need(malloc(size));

    pp_escape(copy, size, text);
    return copy;
}

__attribute__((format(printf, 2, 0))) static void write_line(FILE *stream, const char *format,
                                                             va_list arguments)
{
    char *raw = pp_vformat(format, arguments);
    char *line = pp_escaped(raw);

    (void)fprintf(stream, "%s\n", line);
    free(line);
    free(raw);
}

void pp_print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(stdout, format, arguments);
    va_end(arguments);
}

int pp_complain(const char *format, ...)
{
    va_list arguments;

    (void)fprintf(stderr, "%s: ", program_invocation_short_name);
    va_start(arguments, format);
    write_line(stderr, format, arguments);
    va_end(arguments);
    return PP_EXIT_TROUBLE;
}

int pp_answer_option(int option, const char *typed, const char *tool, const char *usage)
{
    if (option == 'h')
        (void)puts(usage);
    else if (option == 'v')
        pp_print_line("%s %s", tool, pinpool_version());
    else if (option == ':')
        return pp_complain("%s needs a value; see --help", typed);
    else
        return pp_complain("unknown option %s; see --help", typed);
    return EXIT_SUCCESS;
}

int pp_output_finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return pp_complain("cannot write the output: %s", strerror(errno));
    return status;
}

void pp_json_append(json_t *array, json_t *item)
{
    (void)pp_need(json_array_append_new(array, item) == 0 ? array : NULL);
}

json_t *pp_json_text(const char *text)
{
    if (!text)
        return json_null();
    char *copy = pp_escaped(text);
    json_t *string = pp_need(json_string(copy));
    free(copy);
    return string;
}

json_t *pp_json_amount(uint64_t amount)
{
    if (amount == UINT64_MAX)
        return pp_json_text("unlimited");
    return pp_need(json_integer((json_int_t)PP_MIN(amount, (uint64_t)INT64_MAX)));
}

json_t *pp_json_fact(const struct pp_fact *fact)
{
    return fact->known ? pp_json_amount(fact->value) : json_null();
}

void pp_json_print(json_t *document)
{
    char *text = pp_need(json_dumps(pp_need(document), JSON_INDENT(2)));

    (void)puts(text);
    free(text);
    json_decref(document);
}

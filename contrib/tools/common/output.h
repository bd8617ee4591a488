/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tools print. Text from outside is escaped as by pp_escape(), in JSON too. */
#ifndef PP_CONTRIB_TOOLS_COMMON_OUTPUT_H
#define PP_CONTRIB_TOOLS_COMMON_OUTPUT_H

#include "opal/sys/root.h"

#include <jansson.h>
#include <stdarg.h>

/* The exit status of a tool that could not do its work. */
#define PP_EXIT_TROUBLE 2

/* Returns pointer; if that is NULL, the tool ends for lack of memory. */
void *pp_need(void *pointer) __attribute__((returns_nonnull));
/* The caller frees the text. */
char *pp_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *pp_escaped(const char *text);
char *pp_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Room for one more item in an array from malloc() that has count of them; returns the array. */
void *pp_grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

/* One line on stdout; a newline within it is escaped like any control character. */
void pp_print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* "TOOL: message" on stderr. Returns PP_EXIT_TROUBLE. */
int pp_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For what getopt_long() gives besides a tool's own options: 'h' for --help, 'v' for --version, ':'
   for a missing value, or an unknown option. Returns the exit status. */
int pp_answer_option(int option, const char *typed, const char *tool, const char *usage);
/* For main() to return: status, or PP_EXIT_TROUBLE if stdout could not be written. */
int pp_output_finish(int status);

#define PP_JSON(...) ((json_t *)pp_need(json_pack(__VA_ARGS__)))
/* The array takes over the item. */
void pp_json_append(json_t *array, json_t *item);
/* A string from any bytes; null for NULL. */
json_t *pp_json_text(const char *text);
/* An integer, or "unlimited" for UINT64_MAX. */
json_t *pp_json_amount(uint64_t amount);
/* Its amount, or null if it is unknown. */
json_t *pp_json_fact(const struct pp_fact *fact);
/* Prints the document on stdout, and releases it. */
void pp_json_print(json_t *document);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads configuration files line by line. They may hold secrets, so a report or a recording gets
 * only what a visitor hands to config_keep(); the other lines are recorded as empty ones.
 */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_CONFIG_H
#define PP_CONTRIB_TOOLS_DOCTOR_CONFIG_H

#include "contrib/tools/doctor/exam.h"

#include <stdio.h>

struct config_line {
    struct exam *exam;
    const char *path;
    unsigned number;
    struct pp_span text; /* without its newline */
    struct timespec modified;
    FILE *kept;
};

typedef void config_visitor(const struct config_line *line, void *context);

/* False if the file was not read; for a reason other than its absence, that is a gap.
   The path must last as long as the exam. */
bool config_read(struct exam *exam, const char *path, config_visitor *visit, void *context);
/* The paths that match a pattern with wildcards in its last part, in order, ending in NULL. */
const char **config_glob(struct exam *exam, const char *pattern);
void config_read_all(struct exam *exam, const char *pattern, config_visitor *visit, void *context);
/* At most once a line. The visitor must make the same of text as of the whole line. */
struct place config_keep(const struct config_line *line, struct pp_span text);

struct pp_span without_comment(struct pp_span text);
/* Ignoring case. */
bool mentions(struct pp_span text, const char *word);
bool ends_with(const char *text, const char *suffix);

#endif

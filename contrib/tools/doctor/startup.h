/* SPDX-License-Identifier: BSD-3-Clause */
/* The lines of shells' start-up files that set the locked-memory limit. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_STARTUP_H
#define PP_CONTRIB_TOOLS_DOCTOR_STARTUP_H

#include "contrib/tools/doctor/exam.h"

#define MAX_STARTUP_LINES 16

struct startup_line {
    struct place place;
    bool is_literal; /* if not, its value is computed and unknown */
    uint64_t bytes;
};

struct startup {
    struct startup_line lines[MAX_STARTUP_LINES];
    size_t count;
};

/* Reads the files of every common shell: the one that ran them may since have become another. */
void read_startup_files(struct exam *exam, struct startup *startup);
/* The last line that sets exactly that limit, or NULL. */
const struct startup_line *find_startup_line(const struct startup *startup, uint64_t bytes);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* One line of limits.conf, read as pam_limits reads it, and as its writer meant it. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_LIMITS_LINE_H
#define PP_CONTRIB_TOOLS_DOCTOR_LIMITS_LINE_H

#include "opal/util/parse/span.h"

enum { SETS_SOFT = 1, SETS_HARD = 2 };

struct limits_line {
    bool is_relevant; /* it is meant to be about memlock, or it exempts */
    bool exempts;     /* "DOMAIN -": pam_limits leaves such a user alone */
    struct pp_span domain;
    unsigned sets; /* 0 if it is ignored */
    uint64_t bytes;
    char misreading[200]; /* empty if it means what it says */
    char correction[160];
};

/* text has lost its newline and its comment. */
void parse_limits_line(struct pp_span text, struct limits_line *line);

#endif

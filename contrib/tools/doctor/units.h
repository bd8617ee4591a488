/* SPDX-License-Identifier: BSD-3-Clause */
/* The locked-memory limit in systemd's files, read as systemd reads them. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_UNITS_H
#define PP_CONTRIB_TOOLS_DOCTOR_UNITS_H

#include "contrib/tools/doctor/exam.h"

struct unit_setting {
    struct place place; /* nowhere if no line sets it */
    struct pp_rlimit limit;
};

enum manager { SYSTEM_MANAGER, USER_MANAGER };

/* Both remark on the lines that systemd ignores or misreads. */
struct unit_setting read_unit(struct exam *exam, enum manager manager, const char *unit);
struct unit_setting read_manager_default(struct exam *exam, enum manager manager);

/* The innermost service in a cgroup's path, or NULL. */
const char *service_of(struct exam *exam, const char *cgroup);
/* "infinity", "64M", "1.5G", "8M:infinity" and so on. */
bool parse_unit_limit(struct pp_span text, struct pp_rlimit *limit);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Every open reads the same settings again, and must not repeat its warnings. */
#ifndef PP_MCA_BASE_WARN_ONCE_H
#define PP_MCA_BASE_WARN_ONCE_H

#include <stdbool.h>

/* True the first time that this process asks about a subject, for the first 256 subjects. */
bool pp_first_warning_about(const char *subject);

#endif

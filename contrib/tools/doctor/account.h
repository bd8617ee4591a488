/* SPDX-License-Identifier: BSD-3-Clause */
/* The examined process's user, as limits.conf sees it. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_ACCOUNT_H
#define PP_CONTRIB_TOOLS_DOCTOR_ACCOUNT_H

#include "contrib/tools/doctor/exam.h"

/* Fills in exam->account. A recording gets this one user and their groups, without passwords. */
void read_account(struct exam *exam);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the caller's Open MPI can use pinpool's plug-in. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_OPENMPI_H
#define PP_CONTRIB_TOOLS_DOCTOR_OPENMPI_H

#include "contrib/tools/doctor/exam.h"

/* Adds a note if it cannot. Says nothing where there is no Open MPI, or of another process. */
void examine_openmpi(struct exam *exam);

#endif

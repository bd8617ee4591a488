/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_OPAL_SYS_RAM_H
#define PP_OPAL_SYS_RAM_H

#include "opal/sys/process.h"

/* The physical memory that the process can use. */
void pp_ram(struct pp_process process, struct pp_fact *bytes);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Components built outside the tree. */
#ifndef PP_MCA_BASE_LOADER_H
#define PP_MCA_BASE_LOADER_H

#include "mca/base/components.h"

/* Adds each pinpool_<framework>_<name>.so in the directories "a:b". A file that is not fit draws a
   warning and is recorded as absent, so that it stops only those who select it. */
int pp_load_components(struct pp_components *components, const char *directories);

#endif

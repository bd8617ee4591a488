/* SPDX-License-Identifier: BSD-3-Clause */
/* What only the tools need of a machine's files: recorded machines, and listing a folder. */
#ifndef PP_CONTRIB_TOOLS_COMMON_MACHINE_H
#define PP_CONTRIB_TOOLS_COMMON_MACHINE_H

#include "opal/sys/root.h"

#define PP_FOLDER_MAX 200000

struct pp_names {
    char **items;
    size_t count;
};

/* The machine that is recorded in the folder with that descriptor. */
struct pp_root pp_root_of_recording(int folder);

/* The names that do not start with a dot, in byte order; -EFBIG past PP_FOLDER_MAX. The list is
   empty after an error. */
int pp_root_list(const struct pp_root *root, const char *path, struct pp_names *names);
void pp_names_free(struct pp_names *names);

#endif

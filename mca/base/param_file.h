/* SPDX-License-Identifier: BSD-3-Clause */
/* The syntax of parameter files, which docs/parameters.md describes. */
#ifndef PP_MCA_BASE_PARAM_FILE_H
#define PP_MCA_BASE_PARAM_FILE_H

#include "mca/base/settings.h"

/* Adds the settings of one file as a new source. It alters contents. */
int pp_param_file_parse(struct pp_settings *settings, const char *path, char *contents,
                        size_t length);

#endif

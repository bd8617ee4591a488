/* SPDX-License-Identifier: BSD-3-Clause */
/* A setting is a name and a value from some source, such as the environment or a file. Settings are
   kept as text, because they are collected before it is known which parameters exist. */
#ifndef PP_MCA_BASE_SETTINGS_H
#define PP_MCA_BASE_SETTINGS_H

#include "opal/util/parse/words.h"

#define PP_OWN_PREFIX "PINPOOL_MCA_"
#define PP_OPEN_MPI_PREFIX "OMPI_MCA_"
#define PP_VALUE_MAX 4096

struct pp_setting {
    struct pp_setting *next;
    const char *name; /* without a prefix */
    const char *value;
    const char *source;
    unsigned source_number; /* lower for a stronger source */
    bool shared;            /* it had Open MPI's prefix, so it may be meant for Open MPI alone */
    char storage[];
};

/* Strongest first: an earlier source beats a later one; within a source, the last added wins. */
struct pp_settings {
    struct pp_setting *first;
    struct pp_setting **source_start; /* where the settings of the present source are inserted */
    unsigned sources;
};

void pp_settings_begin_source(struct pp_settings *settings);
int pp_settings_add(struct pp_settings *settings, struct pp_span name, struct pp_span value,
                    const char *source);
/* The strongest of that name, or NULL. */
const struct pp_setting *pp_settings_find(const struct pp_settings *settings, const char *name);
/* Removes all of that name. To add more afterwards, begin a new source. */
void pp_settings_remove(struct pp_settings *settings, const char *name);
void pp_settings_free(struct pp_settings *settings);

#endif

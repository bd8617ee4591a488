/* SPDX-License-Identifier: BSD-3-Clause */
/* What the sources say, as text: collected before anything is known about the names. */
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
    bool shared; /* it had Open MPI's prefix, so it may be meant for Open MPI alone */
    char storage[];
};

/* Strongest first: an earlier source beats a later one; within a source, the last added wins. */
struct pp_settings {
    struct pp_setting *first;
    struct pp_setting **source_start;
};

void pp_settings_begin_source(struct pp_settings *settings);
int pp_settings_add(struct pp_settings *settings, struct pp_span name, struct pp_span value,
                    const char *source);
/* The strongest of that name, or NULL. */
const struct pp_setting *pp_settings_find(const struct pp_settings *settings, const char *name);
/* Ends the present source. */
void pp_settings_remove(struct pp_settings *settings, const char *name);
void pp_settings_free(struct pp_settings *settings);

#endif

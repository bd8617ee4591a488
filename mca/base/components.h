/* SPDX-License-Identifier: BSD-3-Clause */
/* The frameworks, and the components that each has or lacks. */
#ifndef PP_MCA_BASE_COMPONENTS_H
#define PP_MCA_BASE_COMPONENTS_H

#include "mca/base/mca.h"
#include "opal/util/parse/words.h"

#define PP_FRAMEWORK_COUNT 3

struct pp_framework {
    struct pinpool_param selection; /* its name is the framework's */
    bool may_be_empty;
    bool also_in_open_mpi;
    struct pp_component_list all;
    struct pp_component_list selected;
};

/* What became of a file on the component path: component or absent.reason is set. */
struct pp_outside_component {
    struct pp_outside_component *next;
    const struct pinpool_component *component;
    struct pp_absent_component absent;
    char *file;
    char *refusal;
    char name[];
};

struct pp_components {
    struct pp_framework frameworks[PP_FRAMEWORK_COUNT];
    struct pp_outside_component *outside;
};

void pp_components_init(struct pp_components *components);
void pp_components_free(struct pp_components *components);
int pp_components_add(struct pp_components *components, const struct pinpool_component *component);

/* Each gives NULL if there is none. */
struct pp_framework *pp_components_framework(const struct pp_components *components,
                                             struct pp_span name);
const struct pinpool_component *pp_component_list_find(const struct pp_component_list *list,
                                                       struct pp_span name);
const struct pp_absent_component *pp_components_absent_at(const struct pp_components *components,
                                                          size_t index);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* The components that one pp_mca_open() found for each framework, and those that are absent. */
#ifndef PP_MCA_BASE_COMPONENTS_H
#define PP_MCA_BASE_COMPONENTS_H

#include "mca/base/frameworks.h"
#include "mca/base/mca.h"
#include "opal/util/parse/words.h"

struct pp_framework {
    const struct pp_framework_spec *spec;
    struct pp_component_list all;
    struct pp_component_list selected;
    struct pp_span missing; /* under needs_all_named: a name that no component has */
};

/* A file on the component path. If it loaded, component is set; if not, absent.reason. */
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

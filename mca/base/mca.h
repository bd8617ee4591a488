/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Modular Component Architecture, after Open MPI's: a framework is a job, a component is one
 * way to do it, and parameters choose and configure components. A struct pp_mca holds the
 * components and the value of every parameter, as they stood when a pool was opened.
 */
#ifndef PP_MCA_BASE_MCA_H
#define PP_MCA_BASE_MCA_H

#include "opal/util/parse/span.h"

#include <pinpool/component.h>
#include <stdbool.h>

#define PP_MAX_COMPONENTS 32 /* in one framework */

struct pp_mca;

/* The built-in components and the library's common parameters. The caller supplies them, because
   they belong to higher layers. */
struct pp_mca_catalog {
    const struct pinpool_component *const *components; /* ending in NULL */
    const struct pinpool_param *params;                /* ending in one without a name */
};

struct pp_param_value {
    const struct pinpool_param *param;
    const struct pinpool_component *owner; /* NULL unless a component declares it */
    const char *text;
    uint64_t number;    /* what the text means; see enum pinpool_param_type */
    const char *source; /* "default", "environment PINPOOL_MCA_x", "FILE:LINE" and so on */
    bool is_default;
};

struct pp_component_list {
    const struct pinpool_component *items[PP_MAX_COMPONENTS]; /* highest priority first */
    size_t count;
};

/* NULL if there is none of that name. */
const struct pinpool_component *pp_component_list_find(const struct pp_component_list *list,
                                                       struct pp_span name);

/* A component that configure left out, or a file that was refused. */
struct pp_absent_component {
    const char *framework;
    const char *name;
    const char *reason;
};

/* Reads every source and checks every value and selection, so that no later call can fail. */
int pp_mca_open(const struct pp_mca_catalog *catalog, const char *const *overrides,
                struct pp_mca **mca);
void pp_mca_close(struct pp_mca *mca);

const struct pinpool_host *pp_mca_host(const struct pp_mca *mca);

/* NULL for an unknown name, and past the last parameter. */
const struct pp_param_value *pp_mca_param(const struct pp_mca *mca, const char *name);
const struct pp_param_value *pp_mca_param_at(const struct pp_mca *mca, size_t index);
/* The parameter must exist. */
uint64_t pp_mca_number(const struct pp_mca *mca, const char *name);

/* Descriptors outlive the struct pp_mca: a loaded component is never unloaded. */
void pp_mca_components(const struct pp_mca *mca, const char *framework,
                       struct pp_component_list *list);
/* The components that the framework's parameter selects. Those of monitors and kinds can be empty.
 */
void pp_mca_select(const struct pp_mca *mca, const char *framework, struct pp_component_list *list);
/* An explained error if the selection is empty because it names a component that is not here. */
int pp_mca_check_selection(const struct pp_mca *mca, const char *framework);
/* The file that an outside component came from; NULL for one that is built in. */
const char *pp_mca_component_file(const struct pp_mca *mca,
                                  const struct pinpool_component *component);
/* NULL past the last. */
const struct pp_absent_component *pp_mca_absent_at(const struct pp_mca *mca, size_t index);

#endif

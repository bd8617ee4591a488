/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of this folder share. mca.c says how they work together. */
#ifndef PP_MCA_BASE_INTERNAL_H
#define PP_MCA_BASE_INTERNAL_H

#include "mca/base/mca.h"
#include "opal/util/parse/span.h"

#include <pinpool/component.h>
#include <stdbool.h>

/* A setting is a name and a value from some source, such as the environment or a file. Settings are
   kept as text, because they are collected before it is known which parameters exist. */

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

/* The syntax of parameter files, which docs/parameters.md describes. */

/* Adds the settings of one file as a new source. It alters contents. */
int pp_param_file_parse(struct pp_settings *settings, const char *path, char *contents,
                        size_t length);

/* Where settings come from, and in what order. */

#define PP_PARAM_FILES "param_files"
#define PP_DEFAULT_PARAM_FILES \
    "~/.pinpool/mca-params.conf:" PP_SYSCONFDIR "/pinpool-mca-params.conf"
#define PP_COMPONENT_PATH "component_path"
#define PP_PARAM_FILE_MAX ((size_t)256 << 10)

/* Reads, strongest first: the overrides, PINPOOL_MCA_ and OMPI_MCA_ variables, and the files.
   For a set-user-ID, set-group-ID or file-capability program: only overrides and the system's
   file count, and neither can name further files or components to load. */
int pp_sources_read(struct pp_settings *settings, const char *const *overrides);

/* Takes the next entry off a list such as "~/a:/b". An entry that needs a home directory is passed
   over if there is none. The caller frees *path, which is NULL at the end of the list. */
int pp_take_path(struct pp_span *list, char **path);

/* The table of frameworks: all that selection, loading and parameters know of any one of them. */

#define PP_FRAMEWORK_COUNT 4

struct pp_framework_spec {
    struct pinpool_param
        selection;         /* the parameter that selects components; it names the framework */
    bool may_be_empty;     /* the selection may be "none" */
    bool also_in_open_mpi; /* so OMPI_MCA_<framework> may name Open MPI's components */
    /* Naming a component that is not here is no error, but selects none at all. */
    bool needs_all_named;
    /* Given the base of one of this framework's descriptors. */
    bool (*has_required_callbacks)(const struct pinpool_component *component);
};

/* index is below PP_FRAMEWORK_COUNT. */
const struct pp_framework_spec *pp_framework_spec_at(size_t index);

/* The components that one pp_mca_open() found for each framework, and those that are absent. */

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
const struct pp_absent_component *pp_components_absent_at(const struct pp_components *components,
                                                          size_t index);

/* The table of parameters, and the meaning of each type's values. */

struct pp_params {
    struct pp_param_value *values;
    size_t count;
    size_t capacity;
};

/* Fails for a declaration that is incomplete, or whose default is not of its type. */
int pp_param_check(const struct pinpool_param *param);

/* Adds the parameter with its default value. The table may move, so pointers into it go stale. */
int pp_params_declare(struct pp_params *params, const struct pinpool_param *param,
                      const struct pinpool_component *owner);
void pp_params_free(struct pp_params *params);

/* Ignores case. mpool_grdma_NAME also finds mpool_rdma_NAME. NULL if there is none. */
struct pp_param_value *pp_params_find(const struct pp_params *params, const char *name);
/* Parses the setting into the value, which keeps pointers to the setting's strings. */
int pp_param_set(struct pp_param_value *value, const struct pp_setting *setting);
/* Warns, unless the name may be one of Open MPI's. */
void pp_params_warn_of_unknown(const struct pp_params *params, const struct pp_setting *setting);

/* Choosing components by "a,b", "^a,b", "auto" or "none". */

#define PP_MEANT_FOR_OPEN_MPI 1

void pp_select_default(struct pp_framework *framework);
/* Sets framework->selected. Returns 0 or a negative errno; or PP_MEANT_FOR_OPEN_MPI, with nothing
   changed, if the setting came through OMPI_MCA_ and names only Open MPI's components. */
int pp_select(const struct pp_components *components, struct pp_framework *framework,
              const struct pp_setting *setting);
/* The body of pp_mca_check_selection(). value is the framework's parameter. */
int pp_select_explain_missing(const struct pp_components *components,
                              struct pp_framework *framework, const struct pp_param_value *value);

/* Components built outside the tree. */

/* Adds each pinpool_<framework>_<name>.so in the directories "a:b". A file that cannot be used
   gets a warning and is recorded as absent. That fails an open only if nothing else is selected. */
int pp_load_components(struct pp_components *components, const char *directories);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Opening takes four steps, in an order that each forces on the next:
 *
 *  1. Collect the settings of all sources, as text (sources.c). One of them is component_path.
 *  2. Gather the components: those built in, and those on that path (loader.c).
 *  3. Declare the parameters (params.c). Components bring their own, so only now are all known.
 *  4. Apply each setting to its parameter, and select the components (select.c).
 */
#include "mca/base/mca.h"

#include "mca/base/internal.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Nothing changes after pp_mca_open(), so any thread may read it. */
struct pp_mca {
    struct pinpool_host host;
    struct pp_settings settings;
    struct pp_components components;
    struct pp_params params;
};

static const struct pinpool_param own_params[] = {
    {PP_PARAM_FILES, PINPOOL_PARAM_STRING, PP_DEFAULT_PARAM_FILES,
     "The parameter files, strongest first and separated by colons, or none", NULL},
    {PP_COMPONENT_PATH, PINPOOL_PARAM_STRING, "",
     "Directories of pinpool_<framework>_<name>.so files, separated by colons", NULL},
    {0},
};

static const char *host_text(const struct pinpool_host *host, const char *name)
{
    const struct pp_param_value *value =
        pp_mca_param(PP_CONTAINER_OF(host, struct pp_mca, host), name);

    return value ? value->text : NULL;
}

static uint64_t host_number(const struct pinpool_host *host, const char *name)
{
    const struct pp_param_value *value =
        pp_mca_param(PP_CONTAINER_OF(host, struct pp_mca, host), name);

    return value ? value->number : 0;
}

static int gather_components(struct pp_mca *mca, const struct pinpool_component *const *built_in)
{
    const struct pp_setting *path = pp_settings_find(&mca->settings, PP_COMPONENT_PATH);
    int error = 0;

    for (; !error && *built_in; built_in++)
        error = pp_components_add(&mca->components, *built_in);
    if (!error && path)
        error = pp_load_components(&mca->components, path->value);
    for (size_t i = 0; i < PP_FRAMEWORK_COUNT; i++)
        pp_select_default(&mca->components.frameworks[i]);
    return error;
}

static int declare_each(struct pp_params *params, const struct pinpool_param *param,
                        const struct pinpool_component *owner)
{
    int error = 0;

    for (; !error && param && param->name; param++)
        error = pp_params_declare(params, param, owner);
    return error;
}

static int declare_params(struct pp_mca *mca, const struct pinpool_param *common)
{
    const struct pp_framework *frameworks = mca->components.frameworks;
    int error = 0;

    for (size_t i = 0; !error && i < PP_FRAMEWORK_COUNT; i++)
        error = pp_params_declare(&mca->params, &frameworks[i].spec->selection, NULL);
    if (!error)
        error = declare_each(&mca->params, common, NULL);
    if (!error)
        error = declare_each(&mca->params, own_params, NULL);
    for (size_t i = 0; i < PP_FRAMEWORK_COUNT; i++)
        for (size_t j = 0; !error && j < frameworks[i].all.count; j++) {
            const struct pinpool_component *component = frameworks[i].all.items[j];
            error = declare_each(&mca->params, component->params, component);
        }
    return error;
}

static bool belongs_to_absent_component(const struct pp_mca *mca, const char *name)
{
    const struct pp_absent_component *absent;

    for (size_t i = 0; (absent = pp_mca_absent_at(mca, i)); i++) {
        struct pp_span rest = pp_span_of(name);
        if (pp_span_take_prefix(&rest, absent->framework) && pp_span_take_prefix(&rest, "_") &&
            pp_span_take_prefix(&rest, absent->name) && pp_span_take_prefix(&rest, "_"))
            return true;
    }
    return false;
}

/* One source may set both mpool_rdma_NAME and mpool_grdma_NAME. The chosen pool's then holds. */
static bool yields_to_its_synonym(const struct pp_mca *mca, const struct pp_setting *setting)
{
    const struct pp_param_value *value = pp_params_find(&mca->params, setting->name);
    struct pp_span suffix = pp_span_of(value->param->name);
    struct pp_component_list pools;
    char name[128];

    if (!pp_span_take_prefix(&suffix, "mpool_rdma_"))
        return false;
    pp_mca_select(mca, "mpool", &pools);
    (void)snprintf(name, sizeof name, "mpool_%s_%s", pools.items[0]->name, suffix.start);
    const struct pp_setting *own = pp_settings_find(&mca->settings, name);
    return own && own != setting && own->source_number == setting->source_number &&
           pp_params_find(&mca->params, name) == value;
}

/* Settings come strongest first. An overridden one is not checked, so that a user can get past a
   bad value in the system's file. */
static int apply(struct pp_mca *mca, const struct pp_setting *setting)
{
    struct pp_param_value *value = pp_params_find(&mca->params, setting->name);

    if (!value && !belongs_to_absent_component(mca, setting->name))
        pp_params_warn_of_unknown(&mca->params, setting);
    if (!value || !value->is_default || yields_to_its_synonym(mca, setting))
        return 0;
    struct pp_framework *framework =
        pp_components_framework(&mca->components, pp_span_of(setting->name));
    int result = framework ? pp_select(&mca->components, framework, setting) : 0;
    if (result == PP_MEANT_FOR_OPEN_MPI)
        return 0;
    return result ? result : pp_param_set(value, setting);
}

/* The selections go first, since they decide between synonyms. */
static int apply_all(struct pp_mca *mca, bool selections)
{
    int error = 0;

    for (const struct pp_setting *next = mca->settings.first; !error && next; next = next->next) {
        if (selections == !!pp_components_framework(&mca->components, pp_span_of(next->name)))
            error = apply(mca, next);
    }
    return error;
}

int pp_mca_open(const struct pp_mca_catalog *catalog, const char *const *overrides,
                struct pp_mca **mca)
{
    struct pp_mca *opened = calloc(1, sizeof *opened);

    if (!opened)
        return pp_fail(-ENOMEM, "out of memory while reading parameters");
    opened->host = (struct pinpool_host){host_text, host_number, pp_fail, pp_log};
    pp_components_init(&opened->components);

    int error = pp_sources_read(&opened->settings, overrides);
    if (!error)
        error = gather_components(opened, catalog->components);
    if (!error)
        error = declare_params(opened, catalog->params);
    if (!error)
        error = apply_all(opened, true);
    if (!error)
        error = apply_all(opened, false);
    if (error)
        pp_mca_close(opened);
    else
        *mca = opened;
    return error;
}

void pp_mca_close(struct pp_mca *mca)
{
    if (!mca)
        return;
    pp_params_free(&mca->params);
    pp_components_free(&mca->components);
    pp_settings_free(&mca->settings);
    free(mca);
}

const struct pinpool_host *pp_mca_host(const struct pp_mca *mca)
{
    return &mca->host;
}

const struct pp_param_value *pp_mca_param(const struct pp_mca *mca, const char *name)
{
    return pp_params_find(&mca->params, name);
}

const struct pp_param_value *pp_mca_param_at(const struct pp_mca *mca, size_t index)
{
    return index < mca->params.count ? &mca->params.values[index] : NULL;
}

uint64_t pp_mca_number(const struct pp_mca *mca, const char *name)
{
    PP_ASSERT(pp_mca_param(mca, name) != NULL);
    return host_number(&mca->host, name);
}

void pp_mca_components(const struct pp_mca *mca, const char *framework,
                       struct pp_component_list *list)
{
    *list = pp_components_framework(&mca->components, pp_span_of(framework))->all;
}

void pp_mca_select(const struct pp_mca *mca, const char *framework, struct pp_component_list *list)
{
    *list = pp_components_framework(&mca->components, pp_span_of(framework))->selected;
}

int pp_mca_check_selection(const struct pp_mca *mca, const char *framework)
{
    return pp_select_explain_missing(
        &mca->components, pp_components_framework(&mca->components, pp_span_of(framework)),
        pp_mca_param(mca, framework));
}

const char *pp_mca_component_file(const struct pp_mca *mca,
                                  const struct pinpool_component *component)
{
    const struct pp_outside_component *outside = mca->components.outside;

    while (outside && outside->component != component)
        outside = outside->next;
    return outside ? outside->file : NULL;
}

const struct pp_absent_component *pp_mca_absent_at(const struct pp_mca *mca, size_t index)
{
    return pp_components_absent_at(&mca->components, index);
}

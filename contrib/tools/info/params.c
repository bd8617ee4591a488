/* SPDX-License-Identifier: BSD-3-Clause */
/* The parameters: value, source and help. */
#include "contrib/tools/info/info.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"
#include "opal/util/parse/spelling.h"

#include <errno.h>
#include <string.h>

/* The last is for the parameters that belong to no other. */
static const char *const groups[] = {"mpool", "pin", "monitor", "kind", "mpi", "mca"};

static const char *const type_names[] = {
    [PINPOOL_PARAM_STRING] = "string",   [PINPOOL_PARAM_BOOL] = "bool",
    [PINPOOL_PARAM_COUNT] = "count",     [PINPOOL_PARAM_SIZE] = "size",
    [PINPOOL_PARAM_PERCENT] = "percent", [PINPOOL_PARAM_CHOICE] = "choice",
};

static const char *framework_of(const struct pp_param_value *value)
{
    const char *name = value->param->name;
    size_t length = strcspn(name, "_");
    size_t i = 0;

    while (i + 1 < PP_COUNT_OF(groups) &&
           (strlen(groups[i]) != length || strncmp(name, groups[i], length) != 0))
        i++;
    return groups[i];
}

static const char *component_of(const struct pp_param_value *value)
{
    return value->owner ? value->owner->name : "base";
}

static bool matches(const char *pattern, const char *name)
{
    return strcmp(pattern, "all") == 0 || strcmp(pattern, name) == 0;
}

static bool offer(struct pp_guess *guess, const char *pattern, const char *name)
{
    pp_guess_offer(guess, name);
    return matches(pattern, name);
}

static int fail_unknown(const char *kind, const char *typed, const struct pp_guess *guess)
{
    return pp_fail(-ENOENT, "--param: there is no %s \"%s\"%s%s%s", kind, typed,
                   guess->best ? "; did you mean " : "", guess->best ? guess->best : "",
                   guess->best ? "?" : "");
}

static int check_filter(const struct pp_mca *mca, const struct info_filter *filter)
{
    struct pp_guess framework = pp_guess_start(pp_span_of(filter->framework));
    struct pp_guess component = pp_guess_start(pp_span_of(filter->component));
    bool framework_known = false;
    bool component_known = offer(&component, filter->component, "base");

    for (size_t i = 0; i < PP_COUNT_OF(groups); i++) {
        struct pp_component_list list = {0};
        if (!offer(&framework, filter->framework, groups[i]))
            continue;
        framework_known = true;
        if (pp_mca_param(mca, groups[i])) /* only a real framework has a selection */
            pp_mca_components(mca, groups[i], &list);
        for (size_t k = 0; k < list.count; k++)
            component_known |= offer(&component, filter->component, list.items[k]->name);
    }
    if (!framework_known)
        return fail_unknown("framework", filter->framework, &framework);
    return component_known ? 0 : fail_unknown("such component as", filter->component, &component);
}

static json_t *describe(const struct pp_param_value *value)
{
    const struct pinpool_param *param = value->param;
    json_t *row = pp_need(json_object());

    info_set(row, "name", pp_json_text(param->name));
    info_set(row, "framework", pp_json_text(framework_of(value)));
    info_set(row, "component", pp_json_text(component_of(value)));
    info_set(row, "type", pp_json_text(type_names[param->type]));
    info_set(row, "choices", pp_json_text(param->choices));
    info_set(row, "value", pp_json_text(value->text));
    info_set(row, "default", pp_json_text(param->default_value));
    info_set(row, "source", pp_json_text(value->source));
    info_set(row, "help", pp_json_text(param->help));
    return row;
}

static bool is_wanted(const struct pp_param_value *value, const struct info_filter *filters,
                      size_t count)
{
    const char *component = component_of(value);
    /* rdma's parameters are grdma's too. */
    const char *also = strcmp(component, "rdma") == 0 ? "grdma" : component;

    for (size_t i = 0; i < count; i++) {
        if (matches(filters[i].framework, framework_of(value)) &&
            (matches(filters[i].component, component) || matches(filters[i].component, also)))
            return true;
    }
    return false;
}

json_t *info_gather_params(const struct pp_mca *mca, const struct info_filter *filters,
                           size_t count)
{
    const struct pp_param_value *value;

    for (size_t i = 0; i < count; i++) {
        if (check_filter(mca, &filters[i]) != 0)
            return NULL;
    }
    json_t *rows = pp_need(json_array());
    for (size_t i = 0; (value = pp_mca_param_at(mca, i)); i++) {
        if (is_wanted(value, filters, count))
            info_append(rows, describe(value));
    }
    return rows;
}

void info_print_params(const json_t *params)
{
    const json_t *row;

    pp_print_line("Parameters");
    if (!json_array_size(params))
        pp_print_line("  none");
    for (size_t i = 0; (row = json_array_get(params, i)); i++) {
        const char *choices = info_text(row, "choices");
        pp_print_line("  %s = \"%s\"", info_text(row, "name"), info_text(row, "value"));
        pp_print_line("      source: %s; %s: %s; default: \"%s\"", info_text(row, "source"),
                      choices ? "one of" : "type", choices ? choices : info_text(row, "type"),
                      info_text(row, "default"));
        if (info_text(row, "help"))
            pp_print_line("      %s", info_text(row, "help"));
    }
}

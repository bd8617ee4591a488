/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "opal/util/log.h"
#include "opal/util/parse/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Stored parameter files may have a question mark after a name. */
#define SEPARATORS ", \t?"

struct selection {
    const struct pp_components *components;
    struct pp_framework *framework;
    const struct pp_setting *setting;
    bool excludes;
    struct pp_component_list named;
    const struct pp_absent_component *absent; /* one that was named but is not here */
    bool names_foreign; /* a name was unknown, and may be that of an Open MPI component */
};

static void keep(struct pp_framework *framework, const struct pp_component_list *named,
                 bool excludes)
{
    framework->selected.count = 0;
    for (size_t i = 0; i < framework->all.count; i++) {
        const struct pinpool_component *component = framework->all.items[i];
        bool is_named = pp_component_list_find(named, pp_span_of(component->name));
        if (excludes ? !is_named && component->priority >= 0 : is_named)
            framework->selected.items[framework->selected.count++] = component;
    }
}

void pp_select_default(struct pp_framework *framework)
{
    keep(framework, &(struct pp_component_list){0}, true);
}

/* Wraps pinpool_last_error() in a message that names the setting and what it may be. */
static int refuse(const struct selection *selection)
{
    const struct pp_framework *framework = selection->framework;
    char names[PP_MESSAGE_MAX / 2] = "";

    for (size_t i = 0; i < framework->all.count; i++) {
        size_t used = strlen(names);
        (void)snprintf(names + used, sizeof names - used, "%s, ", framework->all.items[i]->name);
    }
    return pp_fail(
        -EINVAL, "%s = \"%.200s\" (from %s): %s; allowed are %s%sauto, a list a,b or ^a,b",
        framework->spec->selection.name, selection->setting->value, selection->setting->source,
        pinpool_last_error(), names, framework->spec->may_be_empty ? "none, " : "");
}

static const struct pp_absent_component *find_absent(const struct selection *selection,
                                                     struct pp_span name)
{
    const struct pp_absent_component *absent;

    for (size_t i = 0; (absent = pp_components_absent_at(selection->components, i)); i++)
        if (strcmp(absent->framework, selection->framework->spec->selection.name) == 0 &&
            pp_span_is_word(name, absent->name))
            break;
    return absent;
}

static const char *likely_meaning(const struct pp_framework *framework, struct pp_span name)
{
    struct pp_guess guess = pp_guess_start(name);

    for (size_t i = 0; i < framework->all.count; i++)
        pp_guess_offer(&guess, framework->all.items[i]->name);
    return guess.best;
}

static int explain_unknown(const struct pp_framework *framework, struct pp_span name)
{
    const char *meant = likely_meaning(framework, name);

    if (meant)
        return pp_fail(-EINVAL, "there is no component \"%.*s\" (did you mean %s?)", PP_SPAN(name),
                       meant);
    return pp_fail(-EINVAL, "there is no component \"%.*s\"", PP_SPAN(name));
}

static int note_unknown(struct selection *selection, struct pp_span name)
{
    const struct pp_framework *framework = selection->framework;

    if (!selection->setting->shared || !framework->spec->also_in_open_mpi ||
        likely_meaning(framework, name))
        return explain_unknown(framework, name);
    selection->names_foreign = true;
    return 0;
}

/* An absent component is passed over, so that one file can serve nodes with different builds. */
static int note(struct selection *selection, struct pp_span name)
{
    const struct pinpool_component *component =
        pp_component_list_find(&selection->framework->all, name);

    if (component) {
        if (!pp_component_list_find(&selection->named, name))
            selection->named.items[selection->named.count++] = component;
        return 0;
    }
    if (name.start[0] == '^')
        return pp_fail(-EINVAL, "^ goes once, before the whole list");
    if (selection->framework->spec->needs_all_named) {
        if (!selection->excludes)
            selection->framework->missing = name;
        return 0;
    }
    const struct pp_absent_component *absent = find_absent(selection, name);
    if (!absent)
        return note_unknown(selection, name);
    selection->absent = absent;
    return 0;
}

static int check_result(const struct selection *selection)
{
    bool excludes = selection->excludes;
    const struct pp_absent_component *absent = selection->absent;

    if (selection->framework->selected.count ||
        (excludes && selection->framework->spec->may_be_empty))
        return 0;
    if (absent && !excludes)
        return pp_fail(-EINVAL, "%s is %s", absent->name, absent->reason);
    return pp_fail(-EINVAL, "that leaves no component");
}

int pp_select(const struct pp_components *components, struct pp_framework *framework,
              const struct pp_setting *setting)
{
    struct selection selection = {
        .components = components, .framework = framework, .setting = setting};
    struct pp_span list = pp_span_of(setting->value);
    struct pp_span name;

    if (!list.length || pp_span_is_word(list, "auto"))
        return 0;
    if (framework->spec->may_be_empty && pp_span_is_word(list, "none")) {
        framework->selected.count = 0;
        return 0;
    }
    selection.excludes = pp_span_take_prefix(&list, "^");
    while (pp_span_take_item(&list, SEPARATORS, &name))
        if (note(&selection, name) != 0)
            return refuse(&selection);
    if (selection.names_foreign && !selection.named.count)
        return PP_MEANT_FOR_OPEN_MPI;
    if (framework->missing.length) {
        framework->selected.count = 0;
        return 0;
    }
    keep(framework, &selection.named, selection.excludes);
    return check_result(&selection) ? refuse(&selection) : 0;
}

int pp_select_explain_missing(const struct pp_components *components,
                              struct pp_framework *framework, const struct pp_param_value *value)
{
    const struct selection selection = {.components = components, .framework = framework};

    if (!framework->missing.length)
        return 0;
    const struct pp_absent_component *absent = find_absent(&selection, framework->missing);
    if (absent)
        pp_fail(-ENOENT, "%s is %s", absent->name, absent->reason);
    else
        explain_unknown(framework, framework->missing);
    return pp_fail(-ENOENT, "%s = \"%.200s\" (from %s): %s; remove that setting",
                   value->param->name, value->text, value->source, pinpool_last_error());
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdlib.h>

#define LEFT_OUT(framework, name, why) {#framework, #name, "not built: " why},
static const struct pp_absent_component left_out[] = {PP_LEFT_OUT_COMPONENTS(LEFT_OUT){0}};

void pp_components_init(struct pp_components *components)
{
    *components = (struct pp_components){0};
    for (size_t i = 0; i < PP_FRAMEWORK_COUNT; i++)
        components->frameworks[i].spec = pp_framework_spec_at(i);
}

void pp_components_free(struct pp_components *components)
{
    while (components->outside) {
        struct pp_outside_component *outside = components->outside;
        components->outside = outside->next;
        free(outside->file);
        free(outside->refusal);
        free(outside);
    }
}

int pp_components_add(struct pp_components *components, const struct pinpool_component *component)
{
    struct pp_framework *framework =
        pp_components_framework(components, pp_span_of(component->framework));

    if (!framework)
        return pp_fail(-EINVAL, "there is no framework %s", component->framework);
    struct pp_component_list *list = &framework->all;
    if (pp_component_list_find(list, pp_span_of(component->name)))
        return pp_fail(-EEXIST, "there already is a %s component %s", component->framework,
                       component->name);
    if (list->count == PP_MAX_COMPONENTS)
        return pp_fail(-EINVAL, "there are more than %d %s components", PP_MAX_COMPONENTS,
                       component->framework);
    size_t at = list->count++;
    for (; at && list->items[at - 1]->priority < component->priority; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = component;
    return 0;
}

struct pp_framework *pp_components_framework(const struct pp_components *components,
                                             struct pp_span name)
{
    for (size_t i = 0; i < PP_FRAMEWORK_COUNT; i++)
        if (pp_span_is_word(name, components->frameworks[i].spec->selection.name))
            return (struct pp_framework *)&components->frameworks[i];
    return NULL;
}

const struct pinpool_component *pp_component_list_find(const struct pp_component_list *list,
                                                       struct pp_span name)
{
    for (size_t i = 0; i < list->count; i++)
        if (pp_span_is_word(name, list->items[i]->name))
            return list->items[i];
    return NULL;
}

const struct pp_absent_component *pp_components_absent_at(const struct pp_components *components,
                                                          size_t index)
{
    for (const struct pp_outside_component *file = components->outside; file; file = file->next)
        if (file->absent.reason && index-- == 0)
            return &file->absent;
    return index < PP_COUNT_OF(left_out) && left_out[index].name ? &left_out[index] : NULL;
}

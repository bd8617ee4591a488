/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/base/counterparts.h"

#include "mca/base/warn_once.h"
#include "opal/util/log.h"

#include <stdio.h>
#include <string.h>

const struct pp_param_value *pp_mpool_param(const struct pp_mca *mca,
                                            const struct pinpool_component *component,
                                            const char *suffix)
{
    char name[128];

    (void)snprintf(name, sizeof name, "mpool_%s_%s", component->name, suffix);
    return pp_mca_param(mca, name);
}

/* NULL unless the value belongs to another mpool component, and has a counterpart in the one in
 * use. */
static const struct pp_param_value *counterpart_of(const struct pp_mca *mca,
                                                   const struct pp_param_value *value,
                                                   const struct pinpool_component *in_use)
{
    const struct pinpool_component *owner = value->owner;

    if (!owner || owner == in_use || strcmp(owner->framework, "mpool") != 0)
        return NULL;
    size_t prefix = strlen("mpool__") + strlen(owner->name);
    if (strlen(value->param->name) <= prefix)
        return NULL;
    return pp_mpool_param(mca, in_use, value->param->name + prefix);
}

/* A file that spells out the defaults asks for nothing. */
static bool asks_for_something(const struct pp_param_value *value)
{
    return !value->is_default && strcmp(value->text, value->param->default_value) != 0;
}

void pp_warn_of_counterparts(const struct pp_mca *mca, const struct pinpool_component *in_use)
{
    const struct pp_param_value *value;

    for (size_t i = 0; (value = pp_mca_param_at(mca, i)); i++) {
        const struct pp_param_value *counterpart =
            asks_for_something(value) ? counterpart_of(mca, value, in_use) : NULL;

        if (counterpart && counterpart->is_default && pp_first_warning_about(value->param->name))
            pp_log(PINPOOL_LOG_WARNING, "%s (%s) does nothing, as the pool is %s; set %s",
                   value->param->name, value->source, in_use->name, counterpart->param->name);
    }
}

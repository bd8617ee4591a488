/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "opal/util/compiler.h"

#include <pinpool/component_kind.h>
#include <pinpool/component_monitor.h>
#include <pinpool/component_mpool.h>

static bool mpool_has_callbacks(const struct pinpool_component *component)
{
    const struct pinpool_mpool_component *mpool = (const void *)component;

    return mpool->join && mpool->leave && mpool->charge && mpool->credit && mpool->largest;
}

static bool pin_has_callbacks(const struct pinpool_component *component)
{
    return ((const struct pinpool_pin_component *)component)->open;
}

static bool monitor_has_callbacks(const struct pinpool_component *component)
{
    return ((const struct pinpool_monitor_component *)component)->start;
}

static bool kind_has_callbacks(const struct pinpool_component *component)
{
    return ((const struct pinpool_kind_component *)component)->open;
}

static const struct pp_framework_spec specs[] = {
    {.selection = {"mpool", PINPOOL_PARAM_STRING, "auto",
                   "The pools to try: a,b for only those, ^a,b for all but those", NULL},
     .also_in_open_mpi = true,
     .has_required_callbacks = mpool_has_callbacks},
    {.selection = {"pin", PINPOOL_PARAM_STRING, "auto",
                   "The ways to pin to try: a,b for only those, ^a,b for all but those", NULL},
     .has_required_callbacks = pin_has_callbacks},
    {.selection = {"monitor", PINPOOL_PARAM_STRING, "auto",
                   "When to cache: auto where that is provably safe; hooks or manual on the "
                   "program's promise; or none",
                   NULL},
     .may_be_empty = true,
     .needs_all_named = true,
     .has_required_callbacks = monitor_has_callbacks},
    {.selection =
         {"kind", PINPOOL_PARAM_STRING, "auto",
          "The kinds of memory to know: a,b for only those, ^a,b for all but those, or none", NULL},
     .may_be_empty = true,
     .has_required_callbacks = kind_has_callbacks},
};

_Static_assert(PP_COUNT_OF(specs) == PP_FRAMEWORK_COUNT, "PP_FRAMEWORK_COUNT counts the table");

const struct pp_framework_spec *pp_framework_spec_at(size_t index)
{
    return &specs[index];
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of frameworks: all that selection, loading and parameters know of any one of them. */
#ifndef PP_MCA_BASE_FRAMEWORKS_H
#define PP_MCA_BASE_FRAMEWORKS_H

#include <pinpool/component.h>
#include <stdbool.h>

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

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of parameters, and the meaning of each type's values. */
#ifndef PP_MCA_BASE_PARAMS_H
#define PP_MCA_BASE_PARAMS_H

#include "mca/base/mca.h"
#include "mca/base/settings.h"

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

/* Ignores case. NULL if there is none. */
/* mpool_grdma_NAME also finds mpool_rdma_NAME. */
struct pp_param_value *pp_params_find(const struct pp_params *params, const char *name);
/* Parses the setting into the value, which keeps pointers to the setting's strings. */
int pp_param_set(struct pp_param_value *value, const struct pp_setting *setting);
/* Warns, unless the name may be one of Open MPI's. */
void pp_params_warn_of_unknown(const struct pp_params *params, const struct pp_setting *setting);

#endif

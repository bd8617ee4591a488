/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counterparts are parameters of two mpool components that differ only in the component's name,
 * such as mpool_rdma_print_stats and mpool_grdma_print_stats. It is easy to set the wrong one.
 */
#ifndef PP_MCA_MPOOL_BASE_COUNTERPARTS_H
#define PP_MCA_MPOOL_BASE_COUNTERPARTS_H

#include "mca/base/mca.h"

/* mpool_<component>_<suffix>, or NULL if the component has no such parameter. */
const struct pp_param_value *pp_mpool_param(const struct pp_mca *mca,
                                            const struct pinpool_component *component,
                                            const char *suffix);

/* Warns, once in a process, of each parameter that is set in vain while its counterpart is not set.
 */
void pp_warn_of_counterparts(const struct pp_mca *mca, const struct pinpool_component *in_use);

#endif

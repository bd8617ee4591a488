/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing components by "a,b", "^a,b", "auto" or "none". */
#ifndef PP_MCA_BASE_SELECT_H
#define PP_MCA_BASE_SELECT_H

#include "mca/base/components.h"
#include "mca/base/settings.h"

#define PP_MEANT_FOR_OPEN_MPI 1

void pp_select_default(struct pp_framework *framework);
/* Sets framework->selected. Returns 0 or a negative errno; or PP_MEANT_FOR_OPEN_MPI, with nothing
   changed, if the setting came through OMPI_MCA_ and names only Open MPI's components. */
int pp_select(const struct pp_components *components, struct pp_framework *framework,
              const struct pp_setting *setting);
/* The body of pp_mca_check_selection(). value is the framework's parameter. */
int pp_select_explain_missing(const struct pp_components *components,
                              struct pp_framework *framework, const struct pp_param_value *value);

#endif

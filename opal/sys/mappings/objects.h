/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_OPAL_SYS_MAPPINGS_OBJECTS_H
#define PP_OPAL_SYS_MAPPINGS_OBJECTS_H

#include <stdbool.h>

/* Whether a shared object is loaded whose file name starts so. */
bool pp_object_is_loaded(const char *prefix);

static inline bool pp_runs_under_valgrind(void)
{
    return pp_object_is_loaded("vgpreload_core");
}

#endif

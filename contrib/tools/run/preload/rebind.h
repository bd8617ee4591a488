/* SPDX-License-Identifier: BSD-3-Clause */
/* Standing in for a function that LD_PRELOAD did not give us. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_REBIND_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_REBIND_H

#include <stdbool.h>
#include <stddef.h>

struct pp_run_binding {
    const char *name;
    const void *real; /* NULL if there is no such function */
    const void *ours;
};

/* Makes every other object, loaded now or later, call ours in place of the real one. False, with
   errno set, if that was not or only partly done. */
bool pp_run_rebind(const struct pp_run_binding *bindings, size_t count);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment variables through which the launcher instructs the preload. */
#ifndef PP_CONTRIB_TOOLS_RUN_VARIABLES_H
#define PP_CONTRIB_TOOLS_RUN_VARIABLES_H

#define PP_RUN_CACHE "PINPOOL_RUN_CACHE"     /* none, local or all */
#define PP_RUN_REPORT "PINPOOL_RUN_REPORT"   /* set for --report, to the program's process id */
#define PP_RUN_CAPS "PINPOOL_RUN_CAPS"       /* what was done about other caches, for the report */
#define PP_RUN_LIBRARY "PINPOOL_RUN_LIBRARY" /* the path of libpinpool */

#define PP_RUN_SONAME "libpinpool.so.1"

enum pp_run_cache { PP_RUN_NONE, PP_RUN_LOCAL, PP_RUN_ALL, PP_RUN_CACHES };

static inline const char *pp_run_cache_name(enum pp_run_cache cache)
{
    return cache == PP_RUN_NONE ? "none" : cache == PP_RUN_LOCAL ? "local" : "all";
}

#endif

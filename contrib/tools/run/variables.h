/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment variables through which the launcher instructs the preload. */
#ifndef PP_CONTRIB_TOOLS_RUN_VARIABLES_H
#define PP_CONTRIB_TOOLS_RUN_VARIABLES_H

#define PP_RUN_CACHE_PARAM "mpool_base_run_cache"
#define PP_RUN_CACHE "PINPOOL_MCA_" PP_RUN_CACHE_PARAM
/* Set for --report: the program's process id or 0, and for a Go program a space and the file into
   which it writes its report. */
#define PP_RUN_REPORT "PINPOOL_RUN_REPORT"

#define PP_RUN_PRELOAD "pinpool-preload.so"
#define PP_RUN_SONAME "libpinpool.so.1"

/* As run_cache in struct pinpool_share. PP_RUN_AUTO stands for one of the others in each domain. */
enum pp_run_cache { PP_RUN_NONE, PP_RUN_LOCAL, PP_RUN_ALL, PP_RUN_AUTO };

static inline const char *pp_run_cache_name(enum pp_run_cache cache)
{
    return (const char *const[]){"none", "local", "all", "auto"}[cache];
}

#endif

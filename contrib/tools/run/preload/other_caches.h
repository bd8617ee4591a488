/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX and libfabric, whose own caches are capped, with ours beneath them. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_OTHER_CACHES_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_OTHER_CACHES_H

#include "contrib/tools/run/preload/settings.h"

/* Who has allocated a protection domain. All zero for any other code than these libraries. */
struct pp_run_owner {
    bool is_library;
    /* The regions that its cache gives back only because we have capped it. */
    enum pp_run_cache owed;
    /* UCX makes its cache after its domains, if at all. Those of one start have the same number,
       and are owed nothing until the cache is there. */
    uint64_t start;
};

/* code is the caller of ibv_alloc_pd(). It takes the loader's lock. */
struct pp_run_owner pp_run_owner_at(const void *code);
/* PP_CAPS_LIBRARIES for neither. */
enum pp_caps_library pp_run_library_at(const void *code);

/* What the library was told, or NULL if it has not asked. It takes no lock. */
const struct pp_caps *pp_run_caps_of(enum pp_caps_library library);

/* What the preload exports as getenv(). */
char *pp_run_getenv(const char *name);

#endif

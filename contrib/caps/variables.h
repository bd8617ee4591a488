/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * From a share to the environment variables that cap UCX's or libfabric's registration cache. Each
 * library reads them once, as it starts. A variable that the user has set is never changed.
 */
#ifndef PP_CONTRIB_CAPS_VARIABLES_H
#define PP_CONTRIB_CAPS_VARIABLES_H

#include "contrib/caps/share.h"

enum pp_caps_library { PP_CAPS_UCX, PP_CAPS_LIBFABRIC, PP_CAPS_LIBRARIES };

static inline const char *pp_caps_library_name(enum pp_caps_library library)
{
    return library == PP_CAPS_UCX ? "UCX" : "libfabric";
}

/* What was chosen for one library. */
struct pp_caps {
    struct {
        const char *name;
        char value[24];
    } set[4];
    size_t set_count;
    bool is_capped; /* by a variable of ours, and not switched off by one */
    /* The library deregisters for its caller too, past that cache, and such a key must die. */
    bool has_uncached_keys;
    char account[512]; /* such as "set UCX_RCACHE_MAX_SIZE=3670016 (for RLIMIT_MEMLOCK)" */
};

/* below_pool: a pool will register through this library, so its cache is switched off. Otherwise
   what the pool evicts would stay pinned there. */
void pp_caps_choose(enum pp_caps_library library, const struct pp_caps_share *share,
                    bool below_pool, struct pp_caps *caps);

/* Puts the variables into the environment, with a list by which they can be told from the user's.
   It first takes out those of an earlier call, here or in a parent process. Returns 0 or -ENOMEM.
 */
int pp_caps_export(const struct pp_caps caps[PP_CAPS_LIBRARIES]);
void pp_caps_unset(void);

/* The library that this variable caps, or PP_CAPS_LIBRARIES. */
enum pp_caps_library pp_caps_library_of(const char *name);
/* What a variable would be after pp_caps_export(), or NULL. */
const char *pp_caps_value(const struct pp_caps *caps, const char *name);

/* NULL unless the user or the program has set it in the environment. */
const char *pp_caps_users_value(const char *name);
/* False if they have switched it off. */
bool pp_caps_libfabric_has_a_cache(void);

/* UCX 1.14 and 1.15 have a second cache above the one that is capped, which has no limit. This
   variable switches that one off. In a later release it would switch off the only one. */
#define PP_CAPS_UCX_UPPER_CACHE "UCX_RCACHE_ENABLE"

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * dlsym() and dlvsym() on a library's handle go round a preload, and that is how NCCL and others
 * find libibverbs' calls. So where the answer is a call that we stand in for, they get ours.
 *
 * The real functions work out RTLD_NEXT and RTLD_DEFAULT from their return address. So every other
 * look-up must be passed on as a tail call, at any level of optimisation.
 */
#include "contrib/tools/run/preload/libraries.h"
#include "contrib/tools/run/preload/loader.h"

#include <dlfcn.h>
#include <string.h>

#if defined(__clang__)
#define MAKES_TAIL_CALLS
#define TAIL_CALL __attribute__((musttail))
#else
#define MAKES_TAIL_CALLS __attribute__((optimize("O2", "optimize-sibling-calls")))
#define TAIL_CALL
#endif

static bool may_be_ours(const void *handle, const char *name)
{
    return handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
           (strncmp(name, "ibv_", strlen("ibv_")) == 0 || strcmp(name, "pinpool_open") == 0 ||
            strcmp(name, "pinpool_verbs_open") == 0);
}

/* Comparing addresses leaves alone an old version of a call. */
static void *ours_for(void *found, const char *name)
{
#define SWAP(call) \
    if (found == (void *)verbs->call && strcmp(name, #call) == 0) \
        return (void *)(call);

    if (!found)
        return NULL;
    if (*name == 'p' && found == pp_run_find_in_pinpool(name))
        return strcmp(name, "pinpool_open") == 0 ? (void *)pinpool_open
                                                 : (void *)pinpool_verbs_open;
    for (const struct pp_run_verbs *verbs = pp_run_find_verbs(); verbs; verbs = verbs->next) {
        PP_RUN_VERBS_CALLS(SWAP)
    }
    return found;
}

PP_EXPORT MAKES_TAIL_CALLS void *dlsym(void *handle, const char *name)
{
    pp_run_dlsym_fn real = pp_run_next_dlsym();

    if (may_be_ours(handle, name))
        return ours_for(real(handle, name), name);
    TAIL_CALL return real(handle, name);
}

PP_EXPORT MAKES_TAIL_CALLS void *dlvsym(void *handle, const char *name, const char *version)
{
    pp_run_dlvsym_fn real = pp_run_next_dlvsym();

    /* An earlier preload's dlsym() finds the next one this way, and would pass over ours, which has
       no version. */
    if (strcmp(name, "dlsym") == 0 && real(handle, name, version) == (void *)pp_run_next_dlsym())
        return (void *)dlsym;
    if (may_be_ours(handle, name))
        return ours_for(real(handle, name, version), name);
    TAIL_CALL return real(handle, name, version);
}

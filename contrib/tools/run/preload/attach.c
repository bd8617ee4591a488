/* SPDX-License-Identifier: BSD-3-Clause */
/* The Open MPI plug-in loads the preload in MPI_Init(), too late for its exports to take effect. So
   the same functions are put in place by rebinding. */
#include "contrib/tools/run/preload/loader.h"
#include "contrib/tools/run/preload/other_caches.h"
#include "contrib/tools/run/preload/process.h"
#include "contrib/tools/run/preload/rebind.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define BINDING(name) {#name, (void *)verbs->name, (void *)(name)},

static const struct pp_run_host *_Atomic active;
static char reason[160];

const struct pp_run_host *pp_run_active_host(void)
{
    return active;
}

/* Another preload may have its own pointers to the real calls, and would pass by some of ours. */
static const char *stood_in_for(const struct pp_run_binding *bindings, size_t count)
{
    void *program = dlopen(NULL, RTLD_LAZY);

    for (size_t i = 0; program && i < count; i++) {
        const void *found = pp_run_next_dlsym()(program, bindings[i].name);
        if (!found)
            dlerror();
        else if (found != bindings[i].real)
            return bindings[i].name;
    }
    return NULL;
}

/* getenv() comes last. Unless a library has asked that for its caps, nothing of its is kept. */
static void rebind_all(const struct pp_run_verbs *verbs)
{
    const struct pp_run_binding calls[] = {PP_RUN_VERBS_CALLS(BINDING)};
    const struct pp_run_binding environment = {"getenv", (void *)pp_run_next_getenv(),
                                               (void *)pp_run_getenv};
    const size_t count = sizeof calls / sizeof calls[0];
    const char *taken = stood_in_for(calls, count);

    if (taken)
        (void)snprintf(reason, sizeof reason, "another library stands in for %s", taken);
    else if (!pp_run_rebind(calls, count) || !pp_run_rebind(&environment, 1))
        (void)snprintf(reason, sizeof reason, "cannot rebind their calls: %s", strerror(errno));
}

PP_EXPORT const char *pinpool_preload_attach(const struct pp_run_host *host)
{
    if (host && host->version != PP_RUN_VERSION)
        return "the preload is that of pinpool " PACKAGE_VERSION;
    if (host && !pp_run_start())
        return "libibverbs is not loaded";
    active = host;
    if (!host)
        return NULL;
    pp_run_process.plain = false;
    if (!atomic_exchange(&pp_run_host, host) && !host->is_preloaded) {
        const struct pp_run_verbs *verbs = pp_run_find_verbs();
        while (verbs->is_renamed && verbs->next)
            verbs = verbs->next;
        rebind_all(verbs);
    }
    return *reason ? reason : NULL;
}

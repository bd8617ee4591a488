/* SPDX-License-Identifier: BSD-3-Clause */
/* How the Open MPI plug-in, the "host", puts the preload to work in a process that is running. */
#ifndef PP_CONTRIB_TOOLS_RUN_ATTACH_H
#define PP_CONTRIB_TOOLS_RUN_ATTACH_H

#include "contrib/caps/variables.h"
#include "contrib/tools/run/variables.h"

#define PP_RUN_VERSION \
    (PINPOOL_VERSION_MAJOR << 20 | PINPOOL_VERSION_MINOR << 10 | PINPOOL_VERSION_PATCH)

/* It lasts as long as the process. */
struct pp_run_host {
    unsigned version;  /* PP_RUN_VERSION; the rest may differ between versions */
    bool is_preloaded; /* the job also runs under pinpool-run, so nothing needs rebinding */
    enum pp_run_cache cache;
    const struct pp_caps *caps; /* for each library */
    /* As pinpool_open(). It says why if it fails. Only a pool that is_counted gets forget_pool. */
    int (*open_pool)(const struct pinpool_device *device, const char *const *params,
                     bool is_counted, pinpool_t **pool);
    void (*forget_pool)(pinpool_t *pool);
    /* Is this thread registering for a pool of the host's own? */
    bool (*is_in_a_pool)(void);
    void (*say)(const char *message);
};

/* Returns NULL, or why it cannot get beneath the libraries. A NULL host ends the use of open_pool;
   the pools that are open go on serving. */
const char *pinpool_preload_attach(const struct pp_run_host *host);

#endif

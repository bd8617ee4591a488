/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads the preload of pinpool-run, which then serves the verbs calls of UCX and libfabric. Its
   pools are opened here, so that they have Open MPI's parameters and are among its counters. */
#include "contrib/openmpi/plugin.h"

#include "contrib/tools/run/attach.h"

#include <dlfcn.h>
#include <limits.h>
#include <opal/util/proc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ATTACH "pinpool_preload_attach"

static __typeof__(pinpool_preload_attach) *attach;
static atomic_bool has_cached;

static int open_pool(const struct pinpool_device *device, const char *const *params,
                     bool is_counted, pinpool_t **pool)
{
    struct pinpool_info info = {.struct_size = sizeof info};
    int error = pp_ompi_open_pool(device, params, (const char *const[]){NULL}, pool);
    struct pp_ompi_transport *counted = !error && is_counted ? calloc(1, sizeof *counted) : NULL;

    if (!counted)
        return error;
    counted->pool = *pool;
    counted->is_beneath = true;
    pp_ompi_transports_add(counted);
    if (pinpool_get_info(*pool, &info) == 0 && info.caching)
        has_cached = true;
    return 0;
}

static void forget_pool(pinpool_t *pool)
{
    free(pp_ompi_transports_remove(pool));
}

static void say(const char *message)
{
    pp_ompi_say("%s", message);
}

/* From libpinpool's folder: in an installation, beside a copy, and in a build directory. The
   preload is never unloaded, since other libraries come to point into it. */
static void *load_preload(void)
{
    static const char *const places[] = {"pinpool", ".", "../contrib/tools/run/.libs"};
    char path[PATH_MAX] = PP_RUN_PRELOAD;
    Dl_info library;
    bool is_known = dladdr((void *)pinpool_version, &library);

    for (size_t i = sizeof places / sizeof places[0]; is_known && i--;) {
        snprintf(path, sizeof path, "%.*s%s/" PP_RUN_PRELOAD,
                 (int)(basename(library.dli_fname) - library.dli_fname), library.dli_fname,
                 places[i]);
        if (access(path, F_OK) == 0)
            break;
    }
    void *preload = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    return preload ? dlsym(preload, ATTACH) : NULL;
}

void pp_ompi_get_beneath(const struct pp_caps_share *share, const struct pp_caps *caps)
{
    static struct pp_run_host host = {.version = PP_RUN_VERSION,
                                      .open_pool = open_pool,
                                      .forget_pool = forget_pool,
                                      .is_in_a_pool = pp_ompi_is_in_a_callback,
                                      .say = say};

    host.cache = share->run_cache;
    host.caps = caps;
    attach = (__typeof__(attach))dlsym(RTLD_DEFAULT, ATTACH);
    host.is_preloaded = attach;
    if (!attach)
        attach = (__typeof__(attach))load_preload();
    const char *obstacle = attach ? attach(&host) : dlerror();
    if (obstacle && opal_process_info.my_local_rank <= 0)
        pp_ompi_say(
            "pinpool cannot get beneath UCX and libfabric, and can only cap their caches: %s",
            obstacle);
}

void pp_ompi_leave_beneath(void)
{
    if (attach)
        attach(NULL);
}

bool pp_ompi_cached_beneath(void)
{
    return has_cached;
}

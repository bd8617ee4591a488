/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/handover.h"

#include "contrib/caps/variables.h"
#include "opal/util/log.h"
#include "opal/util/parse/span.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "pinpool-preload.so"

__attribute__((format(printf, 2, 3))) static int set(const char *name, const char *format, ...)
{
    va_list arguments;
    char *value;

    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    bool done = length >= 0 && setenv(name, value, 1) == 0;
    if (length >= 0)
        free(value);
    return done ? 0 : pp_fail(-ENOMEM, "out of memory while setting %s", name);
}

/* A variable that has the parameter's other spelling could win over --mca, so it is removed. */
static void unset_synonym(const char *setting, const char *prefix, const char *other)
{
    char name[256];

    if (!pp_span_starts_with(pp_span_of(setting), prefix))
        return;
    setting += strlen(prefix);
    (void)snprintf(name, sizeof name, "PINPOOL_MCA_%s%.*s", other, (int)strcspn(setting, "="),
                   setting);
    unsetenv(name);
}

static int pass_on(const char *setting)
{
    int length = (int)strcspn(setting, "=");
    char name[256];

    (void)snprintf(name, sizeof name, "PINPOOL_MCA_%.*s", length, setting);
    return set(name, "%s", setting + length + 1);
}

int pp_run_hand_over_limits(const char *const *params, bool *capped)
{
    struct pp_caps_share share;
    struct pp_caps ucx, libfabric;
    int error = pp_caps_find_share("", pinpool_get_share, params, &share);

    for (const char *const *each = params; *each; each++) {
        unset_synonym(*each, "mpool_rdma_", "mpool_grdma_");
        unset_synonym(*each, "mpool_grdma_", "mpool_rdma_");
    }
    for (; !error && *params; params++)
        error = pass_on(*params);
    if (error)
        return error;
    pp_caps_set(PP_CAPS_UCX, &share, false, &ucx);
    pp_caps_set(PP_CAPS_LIBFABRIC, &share, false, &libfabric);
    *capped = ucx.set_count || libfabric.set_count;
    return set(PP_RUN_CAPS, "UCX: %s. libfabric: %s", ucx.account, libfabric.account);
}

/* The places are relative to this program: those in a build directory, then a copy beside it. */
static void locate(const char *built, const char *name, const char *installed, char path[PATH_MAX])
{
    const char *const places[] = {built, "."};
    char own[PATH_MAX], candidate[2 * PATH_MAX];
    char *slash = realpath("/proc/self/exe", own) ? strrchr(own, '/') : NULL;

    for (size_t i = 0; slash && i < sizeof places / sizeof places[0]; i++) {
        (void)snprintf(candidate, sizeof candidate, "%.*s/%s/%s", (int)(slash - own), own,
                       places[i], name);
        if (realpath(candidate, path))
            return;
    }
    (void)snprintf(path, PATH_MAX, "%s/%s", installed, name);
}

/* Last in the list, since the preload passes calls straight to libibverbs. The loader ignores a
   file that is listed twice. */
static int add_preload(const char *path)
{
    const char *others = getenv("LD_PRELOAD");

    if (access(path, R_OK) != 0)
        return pp_fail(-errno, "cannot read the preload %s: %s", path, strerror(errno));
    if (strpbrk(path, " :"))
        return pp_fail(-EINVAL, "LD_PRELOAD cannot name %s, which has a space or a colon", path);
    return others && *others ? set("LD_PRELOAD", "%s:%s", others, path)
                             : set("LD_PRELOAD", "%s", path);
}

int pp_run_hand_over_preload(enum pp_run_cache cache, bool report)
{
    char preload[PATH_MAX], library[PATH_MAX];

    locate(".libs", PRELOAD, PP_LIBDIR "/pinpool", preload);
    locate("../../../.libs", PP_RUN_SONAME, PP_LIBDIR, library);
    unsetenv(PP_RUN_REPORT);
    int error = add_preload(preload);
    if (!error)
        error = set(PP_RUN_LIBRARY, "%s", library);
    if (!error)
        error = set(PP_RUN_CACHE, "%s", pp_run_cache_name(cache));
    if (!error && report)
        error = set(PP_RUN_REPORT, "%ld", (long)getpid());
    return error;
}

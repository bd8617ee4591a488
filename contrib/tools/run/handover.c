/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/handover.h"

#include "contrib/caps/variables.h"
#include "opal/util/log.h"
#include "opal/util/parse/span.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Between single quotes a shell changes nothing, so only those need care. */
static void print_export(const char *name, const char *value)
{
    printf("export %s='", name);
    for (; *value; value++)
        *value == '\'' ? (void)fputs("'\\''", stdout) : (void)putchar(*value);
    puts("'");
}

static int set(const struct pp_run_handover *handover, const char *name, const char *value)
{
    if (handover->print)
        print_export(name, value);
    else if (setenv(name, value, 1) != 0)
        return pp_fail(-ENOMEM, "out of memory while setting %s", name);
    return 0;
}

/* setting is "name=value". */
static int set_param(const struct pp_run_handover *handover, const char *prefix,
                     const char *setting)
{
    int length = (int)strcspn(setting, "=");
    char name[256];

    (void)snprintf(name, sizeof name, "PINPOOL_MCA_%s%.*s", prefix, length, setting);
    return set(handover, name, setting + length + 1);
}

/* A variable that has the parameter's other spelling could win over --mca, so it is set too. */
static int pass_on(const struct pp_run_handover *handover, const char *setting)
{
    static const char *const spellings[] = {"mpool_rdma_", "mpool_grdma_"};
    int error = set_param(handover, "", setting);

    for (int i = 0; !error && i < 2; i++) {
        char other[256];

        if (!pp_span_starts_with(pp_span_of(setting), spellings[i]))
            continue;
        const char *rest = setting + strlen(spellings[i]);
        (void)snprintf(other, sizeof other, "PINPOOL_MCA_%s%.*s", spellings[!i],
                       (int)strcspn(rest, "="), rest);
        if (getenv(other))
            error = set_param(handover, spellings[!i], rest);
    }
    return error;
}

/* The preload works out the caps for itself. These are for whatever it does not reach. */
static int export_caps(const struct pp_caps_share *share)
{
    struct pp_caps caps[PP_CAPS_LIBRARIES];

    for (enum pp_caps_library library = 0; library < PP_CAPS_LIBRARIES; library++)
        pp_caps_choose(library, share, false, &caps[library]);
    return pp_caps_export(caps) ? pp_fail(-ENOMEM, "out of memory while setting the caps") : 0;
}

/* From this program's folder: in a build directory, beside a copy, and in an installation. */
static int find_preload(char path[PATH_MAX])
{
    static const char *const places[] = {".libs", ".", PP_PKGLIBDIR_FROM_BINDIR};
    char own[PATH_MAX], candidate[2 * PATH_MAX] = PP_RUN_PRELOAD;
    const char *slash = realpath("/proc/self/exe", own) ? strrchr(own, '/') : NULL;
    bool found = false;

    for (size_t i = 0; slash && !found && i < sizeof places / sizeof places[0]; i++) {
        (void)snprintf(candidate, sizeof candidate, "%.*s/%s/" PP_RUN_PRELOAD, (int)(slash - own),
                       own, places[i]);
        found = realpath(candidate, path);
    }
    if (!found || access(path, R_OK) != 0)
        return pp_fail(-errno, "cannot read the preload %s: %s", candidate, strerror(errno));
    if (strpbrk(path, " :$")) /* the loader splits at the first two, and replaces $LIB */
        return pp_fail(-EINVAL,
                       "LD_PRELOAD cannot name %s, which has a space, a colon or a dollar sign",
                       path);
    return 0;
}

/* Last in the list, since the preload passes calls straight to libibverbs. It replaces any other
   copy of itself. */
static int add_preload(const struct pp_run_handover *handover, const char *path)
{
    const char *others = getenv("LD_PRELOAD");
    char *list = malloc((others ? strlen(others) : 0) + strlen(path) + 2), *end = list;

    if (!list)
        return pp_fail(-ENOMEM, "out of memory while setting LD_PRELOAD");
    while (others && *(others += strspn(others, " :"))) {
        size_t length = strcspn(others, " :");

        if (!memmem(others, length, PP_RUN_PRELOAD, strlen(PP_RUN_PRELOAD)))
            end += sprintf(end, "%.*s:", (int)length, others);
        others += length;
    }
    memcpy(end, path, strlen(path) + 1);
    int error = set(handover, "LD_PRELOAD", list);
    free(list);
    return error;
}

/* AddressSanitizer ends a program in which a preload comes before it. The preload's
   __asan_default_options() prevents that, but only if the program has none of its own. */
static int add_asan_option(const struct pp_run_handover *handover)
{
    static const char ours[] = "verify_asan_link_order=0";
    const char *others = getenv("ASAN_OPTIONS");
    char *list;

    if (!others || strstr(others, ours))
        return set(handover, "ASAN_OPTIONS", others ? others : ours);
    if (asprintf(&list, "%s:%s", others, ours) < 0)
        return pp_fail(-ENOMEM, "out of memory while setting ASAN_OPTIONS");
    int error = set(handover, "ASAN_OPTIONS", list);
    free(list);
    return error;
}

int pp_run_hand_over(const struct pp_run_handover *handover)
{
    struct pp_caps_share share;
    char preload[PATH_MAX];
    int error = pp_caps_find_share("", pinpool_get_share, handover->params, &share);

    if (error || (error = find_preload(preload)))
        return error;
    error = add_preload(handover, preload);
    if (!error)
        error = add_asan_option(handover);
    for (const char *const *each = handover->params; !error && *each; each++) {
        if (!pp_span_starts_with(pp_span_of(*each), PP_RUN_CACHE_PARAM "="))
            error = pass_on(handover, *each);
    }
    /* It may come from a parameter file, and the preload reads none. */
    if (!error && (share.run_cache != PP_RUN_AUTO || getenv(PP_RUN_CACHE)))
        error = set(handover, PP_RUN_CACHE, pp_run_cache_name(share.run_cache));
    unsetenv(PP_RUN_REPORT);
    if (!error && handover->report)
        error = set(handover, PP_RUN_REPORT, handover->report);
    return error || handover->print ? error : export_caps(&share);
}

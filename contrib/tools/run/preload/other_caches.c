/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each library reads the variables of its cache with getenv() as it starts, and the preload answers
 * with the caps. So they are worked out in the process that needs them, when its limits and its
 * launcher are known; and a program without these libraries pays for nothing.
 *
 * What such a cache then evicts, it would have kept without us. So keeping it beneath exposes no
 * key that the job did not already expose. But a library may have no cache, and UCX also
 * deregisters in order to revoke a key.
 */
#include "contrib/tools/run/preload/other_caches.h"

#include "contrib/caps/ucx_conf.h"
#include "contrib/tools/run/preload/domains.h"
#include "contrib/tools/run/preload/loader.h"
#include "contrib/tools/run/preload/rebind.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct pp_caps *_Atomic answers[PP_CAPS_LIBRARIES];

/* Some MPI libraries have libfabric built in, so it is also known by what it asks for. */
#define ASKED_BY_LIBFABRIC_ALONE "FI_LOG_SUBSYS"
static const void *_Atomic libfabric_base;

/* This thread's latest start of UCX; see struct pp_run_owner. */
static _Thread_local uint64_t start_of_ucx;

/* The caps. */

/* libpinpool needs libibverbs, and would load the system's. If UCX has its own, UCX must be first.
   It is about to load its modules in any case. */
static void load_modules_of_ucx(void)
{
    signed char (*query)(void **, unsigned *) = pp_run_find_in("libuct", "uct_query_components");
    void (*release)(void *) = pp_run_find_in("libuct", "uct_release_component_list");
    void *components;
    unsigned count;

    if (query && release && query(&components, &count) == 0)
        release(components);
}

static bool find_share(enum pp_caps_library library, struct pp_caps_share *share)
{
    if (access("/dev/infiniband", F_OK) != 0)
        return true;
    if (library == PP_CAPS_UCX && !pp_run_find_verbs())
        load_modules_of_ucx();
    if (!pp_run_load_pinpool())
        return false;
    if (pp_caps_find_share("", pp_real.pinpool_get_share, NULL, share) == 0)
        return true;
    pp_run_say("the caches of UCX and libfabric are not capped: %s", pp_real.pinpool_last_error());
    return false;
}

/* No lock is held, since this loads libraries. Of threads that ask together, the first to be done
   wins. NULL for lack of memory. */
static const struct pp_caps *choose_caps(enum pp_caps_library library)
{
    struct pp_caps_share share = {.caps_wanted = true};
    struct pp_caps *caps = calloc(1, sizeof *caps);
    const struct pp_caps *first = NULL;

    if (caps && find_share(library, &share))
        pp_caps_choose(library, &share, false, caps);
    if (!atomic_compare_exchange_strong(&answers[library], &first, caps))
        free(caps);
    return answers[library];
}

/* NULL to leave the environment as it is. */
static const struct pp_caps *caps_for(enum pp_caps_library library)
{
    const struct pp_run_host *host = pp_run_active_host();

    if (host)
        answers[library] = &host->caps[library];
    else if (pp_run_host && !pp_run_host->is_preloaded)
        return NULL;
    return answers[library] ? answers[library] : choose_caps(library);
}

static bool ucx_has_an_upper_cache(void)
{
    void (*get_version)(unsigned *, unsigned *, unsigned *) =
        pp_run_find_in("libucp", "ucp_get_version");
    unsigned major = 0, minor = 0, release;

    if (get_version)
        get_version(&major, &minor, &release);
    return major == 1 && (minor == 14 || minor == 15);
}

static const void *base_of(const void *code)
{
    Dl_info place;

    return dladdr(code, &place) ? place.dli_fbase : NULL;
}

/* A program may set these unless they are set, above all to switch the cache off. It must not take
   our cap for its user's choice. */
static bool is_a_user_of_libfabric(const void *code)
{
    return !pp_run_host && (libfabric_base || pp_run_find_in("libfabric", "fi_getinfo")) &&
           pp_run_library_at(code) != PP_CAPS_LIBFABRIC;
}

static const char *capped_value(enum pp_caps_library library, const char *name, const void *caller)
{
    if (library == PP_CAPS_LIBFABRIC && is_a_user_of_libfabric(caller))
        return pp_caps_users_value(name);
    const struct pp_caps *caps = caps_for(library);
    const char *value = caps ? pp_caps_value(caps, name) : pp_run_next_getenv()(name);

    if (strcmp(name, PP_CAPS_UCX_UPPER_CACHE) != 0)
        return value;
    start_of_ucx = 0;
    return caps && caps->is_capped && !value && ucx_has_an_upper_cache() &&
                   !pp_caps_ucx_conf_sets(name)
               ? "n"
               : value;
}

static __attribute__((noinline)) const char *answer(const char *name, const void *caller)
{
    const enum pp_caps_library library = pp_caps_library_of(name);
    const int programs_errno = errno;

    if (strcmp(name, ASKED_BY_LIBFABRIC_ALONE) == 0)
        libfabric_base = base_of(caller);
    const char *value = library == PP_CAPS_LIBRARIES ? pp_run_next_getenv()(name)
                                                     : capped_value(library, name, caller);
    errno = programs_errno;
    return value;
}

/* It may be called before any constructor, and from inside malloc(). */
char *pp_run_getenv(const char *name)
{
    if ((name[0] == 'U' && name[1] == 'C') || (name[0] == 'F' && name[1] == 'I'))
        return (char *)answer(name, __builtin_return_address(0));
    return pp_run_next_getenv()(name);
}

PP_EXPORT char *getenv(const char *name) __attribute__((alias("pp_run_getenv")));

/* Likewise, a cap that the launcher has exported gives way to the program's own default. */
PP_EXPORT int setenv(const char *name, const char *value, int overwrite)
{
    bool is_a_cap = name && pp_caps_library_of(name) != PP_CAPS_LIBRARIES;

    return pp_run_next_setenv()(name, value, overwrite || (is_a_cap && !pp_caps_users_value(name)));
}

const struct pp_caps *pp_run_caps_of(enum pp_caps_library library)
{
    return answers[library];
}

/* Two calls within UCX are watched. Of two copies of UCX, only the first can be. */

#define CREATE "ucs_rcache_create"
#define INVALIDATE "ucs_rcache_region_invalidate"

/* How a ucs_rcache_region_t starts. */
struct ucx_region {
    uintptr_t start, end;
};

typedef signed char (*create_fn)(const void *params, const char *name, void *statistics,
                                 void *cache);
typedef void (*invalidate_fn)(void *cache, struct ucx_region *region, void *done, void *argument);

static _Atomic create_fn real_create;
static _Atomic invalidate_fn real_invalidate;

/* From UCX 1.16 on, one cache serves all the domains of a context. Before, each had its own, under
   its device's name. */
static signed char create(const void *params, const char *name, void *statistics, void *cache)
{
    signed char status = real_create(params, name, statistics, cache);

    if (status == 0 && start_of_ucx)
        pp_run_domains_have_a_cache(start_of_ucx, strcmp(name, "ucp_rcache") == 0 ? NULL : name);
    return status;
}

/* When a request fails on an endpoint that handles errors, UCX takes the region out of its cache
   with this call, and tells the program that the buffer is safe once it has deregistered. */
static void invalidate(void *cache, struct ucx_region *region, void *done, void *argument)
{
    pp_run_domains_flush((void *)region->start, region->end - region->start);
    real_invalidate(cache, region, done, argument);
}

/* Before 1.11, UCX lacks the second call. */
static bool watches_ucx_at(const void *code)
{
    static atomic_bool watching;
    create_fn found = (create_fn)pp_run_find_from(code, CREATE), none = NULL;

    if (found && atomic_compare_exchange_strong(&real_create, &none, found)) {
        real_invalidate = (invalidate_fn)pp_run_find_from(code, INVALIDATE);
        const struct pp_run_binding bindings[] = {
            {INVALIDATE, (void *)real_invalidate, (void *)invalidate},
            {CREATE, (void *)found, (void *)create}};
        watching = pp_run_rebind(bindings, 2);
        if (!watching)
            pp_run_say("what UCX's cache evicts is not kept: cannot rebind its calls: %s",
                       strerror(errno));
    }
    return watching && (found == create || found == real_create);
}

/* Whose domain it is. */

enum pp_caps_library pp_run_library_at(const void *code)
{
    Dl_info place;

    if (!dladdr(code, &place) || !place.dli_fname)
        return PP_CAPS_LIBRARIES;
    const char *file = basename(place.dli_fname);
    if (strncmp(file, "libuct", strlen("libuct")) == 0)
        return PP_CAPS_UCX;
    return strstr(file, "libfabric") || strstr(file, "-fi.so") || place.dli_fbase == libfabric_base
               ? PP_CAPS_LIBFABRIC
               : PP_CAPS_LIBRARIES;
}

struct pp_run_owner pp_run_owner_at(const void *code)
{
    if (!answers[PP_CAPS_UCX] && !answers[PP_CAPS_LIBFABRIC])
        return (struct pp_run_owner){0};
    const enum pp_caps_library library = pp_run_library_at(code);
    const struct pp_caps *caps = library == PP_CAPS_LIBRARIES ? NULL : answers[library];
    struct pp_run_owner owner = {.is_library = caps};

    if (!caps || !caps->is_capped)
        return owner;
    if (library == PP_CAPS_LIBFABRIC && pp_caps_libfabric_has_a_cache())
        owner.owed = caps->has_uncached_keys ? PP_RUN_LOCAL : PP_RUN_ALL;
    if (library == PP_CAPS_UCX && watches_ucx_at(code)) {
        static _Atomic uint64_t starts;

        owner.start = start_of_ucx = start_of_ucx ? start_of_ucx : ++starts;
    }
    return owner;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The preload links with neither library. If it did, the system's libibverbs would be loaded first,
 * and displace one that the program brings along. So it takes the libibverbs that the program has
 * loaded, and loads libpinpool, which needs one, only after that.
 *
 * No lock is held here, since a library's constructor may make verbs calls under the loader's.
 */
#include "contrib/tools/run/preload/libraries.h"

#include "contrib/tools/run/preload/loader.h"
#include "contrib/tools/run/preload/settings.h"
#include "contrib/tools/run/preload/tags.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIND(name) calls->name = (__typeof__(name) *)find(library, #name, &missing);

struct pp_run_pinpool pp_real;

static struct pp_run_verbs *_Atomic copies; /* only ever added to, at the end */
static struct pp_tags copy_of_context;

static void *find(void *library, const char *name, const char **missing)
{
    void *call = pp_run_next_dlsym()(library, name);

    if (!call) {
        *missing = name;
        dlerror(); /* the program must not get this one */
    }
    return call;
}

/* NULL if it is not. The handle is never closed, which keeps the library in place. */
static void *already_loaded(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);

    if (!library)
        dlerror();
    return library;
}

struct search {
    const char *name;
    unsigned to_skip;
    char *path;
};

/* "libucp" is libucp.so.0, or in a wheel libucp-1a2b.so.0. */
static int look_at(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    const char *file = basename(object->dlpi_name);
    size_t length = strlen(search->name);
    (void)size;

    if (strncmp(file, search->name, length) != 0 || !strchr(".-", file[length]) ||
        search->to_skip--)
        return 0;
    search->path = strdup(object->dlpi_name);
    return 1;
}

static void *loaded_copy(const char *name, unsigned index)
{
    struct search search = {name, index, NULL};

    dl_iterate_phdr(look_at, &search);
    void *library = search.path ? already_loaded(search.path) : NULL;
    free(search.path);
    return library;
}

static void *find_if_loaded(void *library, const char *name)
{
    const char *missing;

    return library ? find(library, name, &missing) : NULL;
}

void *pp_run_find_in(const char *library, const char *name)
{
    return find_if_loaded(loaded_copy(library, 0), name);
}

void *pp_run_find_from(const void *code, const char *name)
{
    Dl_info place;

    return find_if_loaded(dladdr(code, &place) ? already_loaded(place.dli_fname) : NULL, name);
}

/* libibverbs. */

static struct pp_run_verbs *describe_verbs(void *library)
{
    struct pp_run_verbs *calls = calloc(1, sizeof *calls);
    const char *missing;

    if (!calls)
        return NULL;
    PP_RUN_VERBS_CALLS(FIND)
    FIND(ibv_query_device)
    FIND(ibv_get_device_list)
    FIND(ibv_free_device_list)
    calls->library = library;
    calls->is_renamed = library != already_loaded("libibverbs.so.1");
    return calls;
}

static void add_copy(void *library)
{
    struct pp_run_verbs *copy = NULL;

    for (struct pp_run_verbs *_Atomic *link = &copies;;) {
        struct pp_run_verbs *found = *link;

        if (!found && !copy && !(copy = describe_verbs(library)))
            return;
        if (!found && atomic_compare_exchange_strong(link, &found, copy))
            return;
        if (found->library == library)
            break;
        link = &found->next;
    }
    free(copy);
}

/* RTLD_NEXT does not reach a library that a plug-in loaded, but it does one of any name. */
const struct pp_run_verbs *pp_run_find_verbs(void)
{
    void *library;

    for (unsigned index = 0; (library = loaded_copy("libibverbs", index)); index++)
        add_copy(library);
    if (!copies && find_if_loaded(RTLD_NEXT, "ibv_dereg_mr"))
        add_copy(RTLD_NEXT);
    return copies;
}

static bool has_device(const struct pp_run_verbs *verbs, const struct ibv_device *device)
{
    struct ibv_device **list = verbs->ibv_get_device_list ? verbs->ibv_get_device_list(NULL) : NULL;
    bool found = false;

    for (size_t i = 0; list && list[i]; i++)
        found |= list[i] == device;
    if (list)
        verbs->ibv_free_device_list(list);
    return found;
}

const struct pp_run_verbs *pp_run_verbs_with(const struct ibv_device *device)
{
    const struct pp_run_verbs *verbs = pp_run_find_verbs();

    while (verbs->next && !has_device(verbs, device))
        verbs = verbs->next;
    return verbs;
}

const struct pp_run_verbs *pp_run_verbs_of(const struct ibv_context *context)
{
    const struct pp_run_verbs *verbs = (void *)pp_tags_get(&copy_of_context, context);

    if (verbs || !context)
        return verbs ? verbs : copies;
    verbs = pp_run_verbs_with(context->device);
    pp_tags_set(&copy_of_context, context, (uintptr_t)verbs);
    return verbs;
}

void pp_run_verbs_forget(const struct ibv_context *context)
{
    if (pp_tags_get(&copy_of_context, context))
        pp_tags_set(&copy_of_context, context, 0);
}

/* libpinpool. */

void *pp_run_find_in_pinpool(const char *name)
{
    void *library = already_loaded(PP_RUN_SONAME);

    return find_if_loaded(library ? library : RTLD_NEXT, name);
}

static void log_line(void *context, enum pinpool_log_level level, const char *message)
{
    char line[1024 + sizeof "pinpool: \n"];

    (void)context, (void)level;
    (void)snprintf(line, sizeof line, "pinpool: %s\n", message);
    pp_run_write(line);
}

/* From the preload's folder: in an installation, beside a copy, and in a build directory. */
static void *open_our_pinpool(void)
{
    static const char *const places[] = {"..", ".", "../../../../.libs"};
    const char *folder = pp_run_settings()->folder;
    char path[PATH_MAX + 64];

    for (size_t i = 0; i < sizeof places / sizeof places[0]; i++) {
        (void)snprintf(path, sizeof path, "%s/%s/" PP_RUN_SONAME, folder, places[i]);
        if (access(path, F_OK) == 0)
            return dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return dlopen(PP_RUN_SONAME, RTLD_NOW | RTLD_LOCAL);
}

bool pp_run_load_pinpool(void)
{
    static atomic_bool loaded, failed;
    struct pp_run_pinpool *calls = &pp_real;
    const char *missing = NULL;

    if (loaded || failed)
        return loaded;
    /* Two copies would each take the process's budget and libc's hooks for their own. */
    void *library = already_loaded(PP_RUN_SONAME);
    bool is_ours = !library;
    if (is_ours)
        library = open_our_pinpool();
    if (library) {
        PP_RUN_PINPOOL_CALLS(FIND)
    }
    if (is_ours && library && !missing)
        pp_real.pinpool_set_log_handler(log_line, NULL);
    if (library && !missing)
        loaded = true;
    else if (!atomic_exchange(&failed, true))
        pp_run_say("calls only pass through: %s%s",
                   library ? "the program's libpinpool is too old, and lacks " : "",
                   library ? missing : dlerror());
    return loaded;
}

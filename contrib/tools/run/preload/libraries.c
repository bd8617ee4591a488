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

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define FIND(name) pp_real.name = (__typeof__(name) *)find(library, #name, &missing);

struct pp_run_calls pp_real;

static void *find(void *library, const char *name, const char **missing)
{
    void *call = pp_run_next_dlsym()(library, name);

    if (!call) {
        *missing = name;
        dlerror(); /* the program must not get this one */
    }
    return call;
}

/* RTLD_NEXT does not reach a library that a plug-in loaded, but it does one with another name. The
   handle is never closed, which keeps the library in place. */
static void *already_loaded(const char *soname)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);

    if (!library)
        dlerror();
    return library ? library : RTLD_NEXT;
}

static int note_if_verbs(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    if (strncmp(basename(object->dlpi_name), "libibverbs", strlen("libibverbs")) != 0)
        return 0;
    (void)snprintf(path, PATH_MAX, "%s", object->dlpi_name);
    return 1;
}

/* A plug-in may bring its own copy under another soname, as Python's wheels do. */
static __attribute__((noinline)) void *loaded_verbs(void)
{
    char path[PATH_MAX];
    void *library = already_loaded("libibverbs.so.1");

    return library == RTLD_NEXT && dl_iterate_phdr(note_if_verbs, path) ? already_loaded(path)
                                                                        : library;
}

bool pp_run_find_verbs(void)
{
    static atomic_bool found;
    const char *missing;

    if (found)
        return true;
    void *library = loaded_verbs();
    if (!find(library, "ibv_dereg_mr", &missing))
        return false;
    PP_RUN_VERBS_CALLS(FIND)
    FIND(ibv_query_device)
    found = true;
    return true;
}

void *pp_run_find_in_pinpool(const char *name)
{
    const char *missing;

    return find(already_loaded(PP_RUN_SONAME), name, &missing);
}

static void log_line(void *context, enum pinpool_log_level level, const char *message)
{
    char line[1024 + sizeof "pinpool: \n"];

    (void)context, (void)level;
    (void)snprintf(line, sizeof line, "pinpool: %s\n", message);
    pp_run_write(line);
}

bool pp_run_load_pinpool(void)
{
    static atomic_bool loaded, failed;
    const char *missing = NULL;

    if (loaded || failed)
        return loaded;
    /* Two copies would each take the process's budget and libc's hooks for their own. */
    void *library = already_loaded(PP_RUN_SONAME);
    bool is_ours = library == RTLD_NEXT;
    if (is_ours)
        library = dlopen(pp_run_settings()->library, RTLD_NOW | RTLD_LOCAL);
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

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * pml ucx and mtl ofi never ask Open MPI for a cache: UCX and libfabric have their own. Open MPI
 * opens this plug-in before it starts either library, which is the moment to set their variables.
 * It has not chosen between them by then, so both are set. A cap alone would make a job that fits
 * register more often, so pinpool's cache goes beneath them (beneath.c).
 */
#include "contrib/openmpi/plugin.h"

#include "contrib/caps/variables.h"

#include <stdio.h>
#include <string.h>

/* The components that rely on those caches. */
static const char *const users[PP_CAPS_LIBRARIES] = {
    [PP_CAPS_UCX] = "pml ucx", [PP_CAPS_LIBFABRIC] = "mtl ofi"};

static struct pp_caps caps[PP_CAPS_LIBRARIES];
static bool print_stats;

static bool may_use(const char *framework, const char *component)
{
    return pp_ompi_wish_for(framework, component) != PP_OMPI_EXCLUDED;
}

/* btl uct and btl ofi register through these libraries for a pool. One variable governs every
   cache of a library in the process, so it must be certain that the library's own is not needed. */
static bool is_below_pool(enum pp_caps_library library)
{
    if (!may_use("pml", "ob1"))
        return false;
    if (library == PP_CAPS_UCX)
        return pp_ompi_wish_for("btl", "uct") == PP_OMPI_NAMED && !may_use("pml", "ucx");
    return may_use("btl", "ofi") && !(may_use("pml", "cm") && may_use("mtl", "ofi"));
}

void pp_ompi_other_caches_open(void)
{
    struct pp_caps_share share;

    if (pp_ompi_find_share(&share) != 0)
        return;
    for (enum pp_caps_library library = 0; library < PP_CAPS_LIBRARIES; library++)
        pp_caps_choose(library, &share, share.adapters && is_below_pool(library), &caps[library]);
    if (pp_caps_export(caps) != 0)
        pp_ompi_say("out of memory while capping the caches of UCX and libfabric");
    if (share.adapters && share.caps_wanted)
        pp_ompi_get_beneath(&share, caps);
    print_stats = share.print_stats;
    if (print_stats)
        pp_ompi_watch_choice();
}

static void name_the_cache(const char *choice, char *line, size_t size)
{
    if (pp_ompi_transports_ever_opened())
        snprintf(line, size, "pinpool's cache served");
    else
        snprintf(line, size, "no statistics: no transport of this job used the registration cache");
    for (enum pp_caps_library library = 0; library < PP_CAPS_LIBRARIES; library++)
        if (strcmp(choice, users[library]) == 0)
            snprintf(line, size, "%s's own cache served %s%s", pp_caps_library_name(library),
                     choice, pp_ompi_cached_beneath() ? ", with pinpool's beneath it" : "");
}

static void say_what_served(const char *choice)
{
    char line[128 + PP_CAPS_LIBRARIES * sizeof caps->account];

    name_the_cache(choice, line, sizeof line);
    for (enum pp_caps_library library = 0; library < PP_CAPS_LIBRARIES; library++) {
        size_t used = strlen(line);
        if (caps[library].set_count || strcmp(choice, users[library]) == 0)
            snprintf(line + used, sizeof line - used, ". %s: %s", pp_caps_library_name(library),
                     caps[library].account);
    }
    pp_ompi_say("%s", line);
}

/* If MPI is started again, the variables must not look like the user's. */
void pp_ompi_other_caches_close(void)
{
    if (print_stats)
        say_what_served(pp_ompi_end_watching_choice());
    print_stats = false;
    pp_ompi_leave_beneath();
    pp_caps_unset();
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which components the user has asked for, and which ones Open MPI chose. The plug-in opens before
 * the frameworks that move messages and closes after them, so neither can simply be looked up.
 */
#include "contrib/openmpi/plugin.h"

#include <dlfcn.h>
#include <opal/mca/base/mca_base_var.h>
#include <opal/runtime/opal_progress.h>
#include <stdio.h>
#include <string.h>

#define MPI_SONAME "libmpi.so.40" /* of 4.1 and of 5.0 */

static char choice[sizeof "pml " + MCA_BASE_MAX_COMPONENT_NAME_LEN];
static atomic_bool watching;

static bool list_has(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (; *list; list += strspn(list, ",")) {
        size_t item = strcspn(list, ",");
        if (item == length && strncmp(list, name, length) == 0)
            return true;
        list += item;
    }
    return false;
}

/* selection is "a,b" for only those, "^a,b" for all but those, and empty or NULL for all. */
static enum pp_ompi_wish wish_in(const char *selection, const char *component)
{
    if (!selection || !*selection)
        return PP_OMPI_ALLOWED;
    if (*selection == '^')
        return list_has(selection + strspn(selection, "^"), component) ? PP_OMPI_EXCLUDED
                                                                       : PP_OMPI_ALLOWED;
    return list_has(selection, component) ? PP_OMPI_NAMED : PP_OMPI_EXCLUDED;
}

/* Open MPI reads its files and the environment for a variable only as that is registered. So it is
   registered here for a moment, as its framework will register it later. */
enum pp_ompi_wish pp_ompi_wish_for(const char *framework, const char *component)
{
    const char *const *known = NULL;
    char *selection = NULL;
    int index = mca_base_var_find(NULL, framework, NULL, NULL);

    if (index >= 0 && mca_base_var_get_value(index, &known, NULL, NULL) == OPAL_SUCCESS && known)
        return wish_in(*known, component);
    index = mca_base_var_register(strcmp(framework, "btl") == 0 ? "opal" : "ompi", framework, NULL,
                                  NULL, "The components of this framework that may be used",
                                  MCA_BASE_VAR_TYPE_STRING, NULL, 0, MCA_BASE_VAR_FLAG_SETTABLE,
                                  OPAL_INFO_LVL_2, MCA_BASE_VAR_SCOPE_ALL_EQ, &selection);
    enum pp_ompi_wish wish = wish_in(selection, component);
    if (index >= 0)
        mca_base_var_deregister(index);
    return wish;
}

/* Where both pools are named, grdma has the higher priority, as in the library. This runs in any
   release of Open MPI, so it reads none of the host's structs. */
bool pp_ompi_selected(void)
{
    const char *best = pp_ompi_wish_for("mpool", "grdma") == PP_OMPI_NAMED ? "grdma" : "rdma";

    return strcmp(best, PP_OMPI_NAME) == 0 && pp_ompi_wish_for("mpool", best) == PP_OMPI_NAMED;
}

/* The plug-in is not linked with libmpi, and Python loads that privately. */
static const void *mpi_symbol(const char *name)
{
    void *library = dlopen(MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    const void *symbol = dlsym(library ? library : RTLD_DEFAULT, name);

    if (library)
        dlclose(library);
    return symbol;
}

/* Runs in Open MPI's progress loop until the choice is made. pml cm passes messages on to an mtl.
 */
static int look_at_choice(void)
{
    const mca_base_component_t *pml = mpi_symbol("mca_pml_base_selected_component");

    if ((pml && !pml->mca_component_name[0]) || !atomic_exchange(&watching, false))
        return 0;
    opal_progress_unregister(look_at_choice);

    const mca_base_component_t *const *mtl = mpi_symbol("ompi_mtl_base_selected_component");
    if (pml && strcmp(pml->mca_component_name, "cm") == 0 && mtl && *mtl)
        snprintf(choice, sizeof choice, "mtl %s", (*mtl)->mca_component_name);
    else if (pml)
        snprintf(choice, sizeof choice, "pml %s", pml->mca_component_name);
    return 0;
}

void pp_ompi_watch_choice(void)
{
    choice[0] = '\0';
    watching = opal_progress_register(look_at_choice) == OPAL_SUCCESS;
}

const char *pp_ompi_end_watching_choice(void)
{
    if (atomic_exchange(&watching, false))
        opal_progress_unregister(look_at_choice);
    return choice;
}

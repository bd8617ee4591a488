/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The library's parameters as Open MPI variables. All are strings there, since Open MPI would read
 * "1.5g" as 1 and "abc" as 0; the library parses them.
 */
#include "contrib/openmpi/plugin.h"

#include "contrib/caps/share.h"

#include <errno.h>
#include <opal/mca/base/mca_base_var.h>
#include <opal/util/proc.h>
#include <pinpool/component.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VARIABLES 64
#define MAX_SETTINGS (MAX_VARIABLES + 16)
#define MAX_NAME 128

struct variable {
    char name[MAX_NAME]; /* the library's */
    int index;           /* Open MPI's */
    char *storage; /* Open MPI writes here, unless the other plug-in file registered it later */
};

/* The library's list has no selectors. */
static const struct pinpool_param monitors = {
    .name = "monitor",
    .default_value = "auto",
    .help = "How pinpool learns that memory went away; manual stands for Open MPI's own hooks"};

static struct variable variables[MAX_VARIABLES];
static size_t variable_count;

/* What follows prefix and an underscore in name, or NULL. */
static const char *after(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    return name && strncmp(name, prefix, length) == 0 && name[length] == '_' ? name + length + 1
                                                                             : NULL;
}

static int add_variable(const struct pinpool_param *param, const char *component, const char *name)
{
    if (variable_count == MAX_VARIABLES)
        return OPAL_ERR_OUT_OF_RESOURCE;

    struct variable *variable = &variables[variable_count++];
    if (strcmp(component, "base") == 0)
        snprintf(variable->name, MAX_NAME, "%s", param->name);
    else
        snprintf(variable->name, MAX_NAME, "mpool_%s_%s", component, name);
    variable->storage = (char *)param->default_value;
    variable->index = mca_base_var_register(
        "opal", "mpool", component, name, param->help, MCA_BASE_VAR_TYPE_STRING, NULL, 0,
        strcmp(component, "base") == 0 ? 0 : MCA_BASE_VAR_FLAG_DWG, OPAL_INFO_LVL_4,
        MCA_BASE_VAR_SCOPE_READONLY, &variable->storage);
    return variable->index;
}

/* ompi_info lists no framework but Open MPI's, so monitor_x is a synonym of mpool_base_monitor_x,
   and kind_x likewise. */
static int add_framework_variable(const struct pinpool_param *param, const char *framework)
{
    int index = add_variable(param, "base", param->name);
    return index < 0 ? index
                     : mca_base_var_register_synonym(index, "opal", framework, NULL,
                                                     after(param->name, framework), 0);
}

/* Not as a synonym, whose value from a file Open MPI forgets when the other plug-in file registers
   it again. The library decides between the two. */
static int add_pool_variable(const struct pinpool_param *param, const char *name)
{
    int index = add_variable(param, "rdma", name);
    return index < 0 ? index : add_variable(param, "grdma", name);
}

/* Negative on failure. The rest of the library's parameters mean nothing under Open MPI. */
static int add_if_it_applies(const struct pinpool_param *param)
{
    const char *in_mpool = after(param->name, "mpool"), *base = after(in_mpool, "base");

    if (after(in_mpool, "rdma"))
        return add_pool_variable(param, after(in_mpool, "rdma"));
    if (after(in_mpool, "grdma"))
        return add_variable(param, "grdma", after(in_mpool, "grdma"));
    if (base && strcmp(base, "budget_binds") != 0 && strcmp(base, "device_calls") != 0 &&
        strcmp(base, "on_demand") != 0)
        return add_variable(param, "base", base);
    if (after(after(param->name, "kind"), "shared"))
        return add_framework_variable(param, "kind");
    return after(param->name, "monitor") ? add_framework_variable(param, "monitor") : 0;
}

int pp_ompi_params_register(void)
{
    const struct pinpool_param *param;

    variable_count = 0;
    for (size_t i = 0; (param = pinpool_param_at(i)); i++) {
        int result = add_if_it_applies(param);
        if (result < 0)
            return result;
    }
    int result = add_framework_variable(&monitors, "monitor");
    return result < 0 ? result : OPAL_SUCCESS;
}

static bool in_environment(const char *start, const char *rest, size_t length)
{
    char ours[MAX_NAME], theirs[MAX_NAME];

    snprintf(ours, sizeof ours, "PINPOOL_MCA_%s%.*s", start, (int)length, rest);
    snprintf(theirs, sizeof theirs, "OMPI_MCA_%s%.*s", start, (int)length, rest);
    return getenv(ours) || getenv(theirs);
}

/* The library reads the environment itself, and can then say where a bad value came from. */
static bool library_sees(const char *name, size_t length)
{
    const char *rest = after(name, "mpool_rdma");

    if (!rest && !(rest = after(name, "mpool_grdma")))
        return in_environment("", name, length);
    length -= (size_t)(rest - name);
    return in_environment("mpool_rdma_", rest, length) ||
           in_environment("mpool_grdma_", rest, length);
}

/* NULL unless something has set it. */
static const char *value_of(const struct variable *variable, mca_base_var_source_t *source)
{
    const char *const *value = NULL;

    if (mca_base_var_get_value(variable->index, &value, source, NULL) != OPAL_SUCCESS ||
        *source == MCA_BASE_VAR_SOURCE_DEFAULT || !value)
        return NULL;
    return *value;
}

/* "name=value" strings, ending in NULL. The first for a name holds. */
struct settings {
    char *items[MAX_SETTINGS + 1];
    size_t count;
    bool incomplete;
};

static void set(struct settings *settings, const char *name, size_t length, const char *value)
{
    char *item;

    for (size_t i = 0; i < settings->count; i++)
        if (strncmp(settings->items[i], name, length) == 0 && settings->items[i][length] == '=')
            return;
    if (settings->count == MAX_SETTINGS || asprintf(&item, "%.*s=%s", (int)length, name, value) < 0)
        settings->incomplete = true;
    else
        settings->items[settings->count++] = item;
}

static void set_all(struct settings *settings, const char *const *items, bool over_environment)
{
    for (; *items; items++) {
        size_t length = strcspn(*items, "=");
        if (over_environment || !library_sees(*items, length))
            set(settings, *items, length, *items + length + 1);
    }
}

/* What only Open MPI knows of: its parameter files, and the synonyms. */
static void set_from_variables(struct settings *settings)
{
    for (size_t i = 0; i < variable_count; i++) {
        mca_base_var_source_t source;
        const char *name = variables[i].name, *value = value_of(&variables[i], &source);

        if (value && (source == MCA_BASE_VAR_SOURCE_OVERRIDE || !library_sees(name, strlen(name))))
            set(settings, name, strlen(name), value);
    }
}

static void gather(struct settings *settings, const char *const *fixed,
                   const char *const *fallbacks)
{
    char local_size[MAX_NAME];

    snprintf(local_size, sizeof local_size, "mpool_base_local_size=%ld",
             (long)opal_process_info.num_local_peers + 1);
    set_all(settings, fixed, true);
    set(settings, "mpool", strlen("mpool"), PP_OMPI_NAME);
    /* A refusal on both sides of a transfer hangs Open MPI's protocol. */
    set_all(settings, (const char *const[]){"mpool_base_budget_binds=idle", NULL}, true);
    set_from_variables(settings);
    set_all(settings, fallbacks, false);
    set_all(settings, (const char *const[]){local_size, NULL}, false);
}

/* Returns error, having said what it leads to. */
static int finish(struct settings *settings, int error, const char *subject, const char *outcome)
{
    if (error)
        pp_ompi_say("%s %s: %s", subject, outcome,
                    settings->incomplete ? "out of memory" : pinpool_last_error());
    for (size_t i = 0; i < settings->count; i++)
        free(settings->items[i]);
    return error;
}

int pp_ompi_open_pool(const struct pinpool_device *device, const char *const *fixed,
                      const char *const *fallbacks, pinpool_t **pool)
{
    struct settings settings = {0};

    gather(&settings, fixed, fallbacks);
    int error = settings.incomplete
                    ? -ENOMEM
                    : pinpool_open(device, (const char *const *)settings.items, pool);
    return finish(&settings, error, device->name, "is left to Open MPI");
}

int pp_ompi_find_share(struct pp_caps_share *share)
{
    static const char *const none[] = {NULL};
    struct settings settings = {0};

    gather(&settings, none, none);
    int error =
        settings.incomplete
            ? -ENOMEM
            : pp_caps_find_share("", pinpool_get_share, (const char *const *)settings.items, share);
    return finish(&settings, error, "the caches of UCX and libfabric", "are not capped");
}

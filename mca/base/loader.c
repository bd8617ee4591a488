/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "mca/base/warn_once.h"
#include "opal/util/log.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int out_of_memory(void)
{
    return pp_fail(-ENOMEM, "out of memory while loading components");
}

static int check_params(const struct pinpool_component *component)
{
    char prefix[NAME_MAX + 1];

    (void)snprintf(prefix, sizeof prefix, "%s_%s_", component->framework, component->name);
    for (const struct pinpool_param *param = component->params; param && param->name; param++) {
        if (strncmp(param->name, prefix, strlen(prefix)) != 0)
            return pp_fail(-EINVAL, "its parameter %s does not start with %s", param->name, prefix);
        int error = pp_param_check(param);
        if (error)
            return error;
    }
    return 0;
}

static int check_descriptor(const struct pinpool_component *component,
                            const struct pp_framework_spec *spec, const char *name)
{
    const char *framework = spec->selection.name;

    /* This comes first: with another ABI number, the other fields could be anywhere. */
    if (component->abi != PINPOOL_COMPONENT_ABI)
        return pp_fail(-EINVAL,
                       "it was built for component ABI version %u and this library has version %u: "
                       "build it again with this library's headers",
                       component->abi, PINPOOL_COMPONENT_ABI);
    if (!component->framework || strcmp(component->framework, framework) != 0 || !component->name ||
        strcmp(component->name, name) != 0 || !component->summary)
        return pp_fail(-EINVAL,
                       "its descriptor must have framework \"%s\", name \"%s\" and a summary",
                       framework, name);
    if (!spec->has_required_callbacks(component))
        return pp_fail(-EINVAL, "its descriptor lacks a callback that every %s component needs",
                       framework);
    return check_params(component);
}

static int load(struct pp_components *components, const struct pp_framework_spec *spec,
                struct pp_outside_component *outside)
{
    const char *framework = spec->selection.name;
    char symbol[NAME_MAX + sizeof "_component"];
    void *library = dlopen(outside->file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    if (!library)
        return pp_fail(-EINVAL, "%s", dlerror());
    (void)snprintf(symbol, sizeof symbol, "pinpool_%s_%s_component", framework, outside->name);
    const struct pinpool_component *component = dlsym(library, symbol);
    dlclose(library);
    if (!component)
        return pp_fail(-EINVAL, "it does not export %s", symbol);
    int error = check_descriptor(component, spec, outside->name);
    if (!error)
        error = pp_components_add(components, component);
    if (!error)
        outside->component = component;
    return error;
}

/* The reason is the message that the failed load left in pinpool_last_error(). */
static int record_refusal(struct pp_outside_component *outside)
{
    char *refusal;

    if (asprintf(&refusal, "refused: %s: %s", outside->file, pinpool_last_error()) < 0)
        return out_of_memory();
    outside->absent.reason = outside->refusal = refusal;
    if (pp_first_warning_about(outside->file))
        pp_log(PINPOOL_LOG_WARNING, "the %s component %s is %s", outside->absent.framework,
               outside->name, refusal);
    return 0;
}

/* As with PATH, an earlier directory hides a later one. */
static bool is_loaded(const struct pp_components *components, const char *file_name)
{
    for (const struct pp_outside_component *file = components->outside; file; file = file->next)
        if (file->component && strcmp(basename(file->file), file_name) == 0)
            return true;
    return false;
}

static int load_file(struct pp_components *components, const char *directory, const char *file_name)
{
    struct pp_span name = pp_span_of(file_name + strlen("pinpool_"));
    struct pp_span framework_name = {0};
    char *file;

    pp_span_take_item(&name, "_", &framework_name);
    const struct pp_framework *framework = pp_components_framework(components, framework_name);
    if (!framework || name.length <= strlen(".so") || is_loaded(components, file_name))
        return 0;
    name.length -= strlen(".so");

    struct pp_outside_component *outside = calloc(1, sizeof *outside + name.length + 1);
    if (!outside || asprintf(&file, "%s/%s", directory, file_name) < 0) {
        free(outside);
        return out_of_memory();
    }
    memcpy(outside->name, name.start, name.length);
    outside->file = file;
    outside->absent =
        (struct pp_absent_component){framework->spec->selection.name, outside->name, NULL};
    outside->next = components->outside;
    components->outside = outside;
    return load(components, framework->spec, outside) == 0 ? 0 : record_refusal(outside);
}

static int is_component_file(const struct dirent *entry)
{
    return fnmatch("pinpool_?*_?*.so", entry->d_name, 0) == 0;
}

static int load_directory(struct pp_components *components, const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_component_file, versionsort);
    int error = 0;

    if (count < 0) {
        int cause = errno;
        if (cause == ENOMEM)
            return out_of_memory();
        if (pp_first_warning_about(directory))
            pp_log(PINPOOL_LOG_WARNING, "ignoring %s in " PP_COMPONENT_PATH ": %s", directory,
                   strerror(cause));
        return 0;
    }
    for (int i = 0; i < count; i++) {
        if (!error)
            error = load_file(components, directory, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return error;
}

int pp_load_components(struct pp_components *components, const char *directories)
{
    struct pp_span list = pp_span_of(directories);
    char *directory;
    int result;

    while ((result = pp_take_path(&list, &directory)) == 0 && directory) {
        int error = load_directory(components, directory);
        free(directory);
        if (error)
            return error;
    }
    return result;
}

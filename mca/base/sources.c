/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "mca/base/warn_once.h"
#include "opal/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_PARAM_FILES 16

static bool is_privileged(void)
{
    return getauxval(AT_SECURE) != 0;
}

static int read_overrides(struct pp_settings *settings, const char *const *overrides)
{
    pp_settings_begin_source(settings);
    for (; overrides && *overrides; overrides++) {
        const char *equals = strchr(*overrides, '=');
        struct pp_span name = {*overrides, equals ? (size_t)(equals - *overrides) : 0};
        if (!equals || !pp_span_trim(name).length)
            return pp_fail(-EINVAL, "the parameter \"%.200s\" is not of the form name=value",
                           *overrides);
        int error =
            pp_settings_add(settings, name, pp_span_of(equals + 1), "pinpool_open or --mca");
        if (error)
            return error;
    }
    return 0;
}

/* An empty variable counts as unset, as it does for most programs. */
static int read_environment(struct pp_settings *settings, const char *prefix)
{
    size_t prefix_length = strlen(prefix);

    pp_settings_begin_source(settings);
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, prefix, prefix_length) != 0)
            continue;
        const char *equals = strchr(*entry, '=');
        if (!equals || !equals[1])
            continue;
        struct pp_span name = {*entry, (size_t)(equals - *entry)};
        char source[256];
        (void)snprintf(source, sizeof source, "environment %.*s", PP_SPAN(name));
        int error = pp_settings_add(settings, name, pp_span_of(equals + 1), source);
        if (error)
            return error;
    }
    return 0;
}

static int cannot_read(const char *path, int error)
{
    return pp_fail(-error, "cannot read the parameter file %s: %s", path, strerror(error));
}

/* contents has room for one byte past the limit, which is how a longer file shows. */
static int read_contents(int fd, const char *path, char *contents, size_t *length)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return cannot_read(path, errno);
    if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) /* /dev/null is fine */
        return pp_fail(-EINVAL, "the parameter file %s is not a regular file", path);
    while (*length <= PP_PARAM_FILE_MAX) {
        ssize_t count = read(fd, contents + *length, PP_PARAM_FILE_MAX + 1 - *length);
        if (count == 0)
            return 0;
        if (count > 0)
            *length += (size_t)count;
        else if (errno != EINTR)
            return cannot_read(path, errno);
    }
    return pp_fail(-EINVAL, "the parameter file %s is larger than the limit of %zu KiB", path,
                   PP_PARAM_FILE_MAX >> 10);
}

/* A daemon that has dropped its privileges often keeps a HOME that it may not enter. */
static int pass_over_default_file(const char *path, int error)
{
    if (error != ENOENT && error != ENOTDIR && error != EACCES)
        return cannot_read(path, error);
    if (error == EACCES && faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0 &&
        pp_first_warning_about(path))
        pp_log(PINPOOL_LOG_WARNING, "ignoring the parameter file %s: %s", path, strerror(error));
    return 0;
}

static int read_file(struct pp_settings *settings, const char *path, bool is_default)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    size_t length = 0;

    if (fd < 0)
        return is_default ? pass_over_default_file(path, errno) : cannot_read(path, errno);
    char *contents = malloc(PP_PARAM_FILE_MAX + 1);
    int error = contents ? read_contents(fd, path, contents, &length) : cannot_read(path, ENOMEM);
    close(fd);
    if (contents && !error)
        error = pp_param_file_parse(settings, path, contents, length);
    free(contents);
    return error;
}

int pp_take_path(struct pp_span *list, char **path)
{
    struct pp_span entry;

    *path = NULL;
    while (pp_span_take_item(list, ":", &entry)) {
        const char *home = "";
        if (pp_span_starts_with(entry, "~/")) {
            home = secure_getenv("HOME");
            if (!home || !*home)
                continue;
            pp_span_advance(&entry, 1);
        }
        if (strlen(home) + entry.length >= PATH_MAX)
            return pp_fail(-EINVAL, "the path %.200s%.*s is too long", home, PP_SPAN(entry));
        if (asprintf(path, "%s%.*s", home, (int)entry.length, entry.start) >= 0)
            return 0;
        *path = NULL;
        return pp_fail(-ENOMEM, "out of memory while reading the parameters");
    }
    return 0;
}

static int read_files(struct pp_settings *settings)
{
    const struct pp_setting *chosen = pp_settings_find(settings, PP_PARAM_FILES);
    struct pp_span list = pp_span_of(chosen ? chosen->value : PP_DEFAULT_PARAM_FILES);
    char *path;
    int result;

    if (pp_span_is_word(list, "none"))
        return 0;
    for (int count = 1; (result = pp_take_path(&list, &path)) == 0 && path; count++) {
        int error = count <= MOST_PARAM_FILES
                        ? read_file(settings, path, !chosen)
                        : pp_fail(-EINVAL, PP_PARAM_FILES " names more than the limit of %d files",
                                  MOST_PARAM_FILES);
        free(path);
        if (error)
            return error;
    }
    const struct pp_setting *in_file = chosen ? NULL : pp_settings_find(settings, PP_PARAM_FILES);
    if (!result && in_file)
        return pp_fail(-EINVAL, "%s: " PP_PARAM_FILES " cannot be set in a file", in_file->source);
    return result;
}

/* A privileged program may well pass its command line on as overrides. */
static void drop_if_privileged(struct pp_settings *settings, const char *name)
{
    if (is_privileged())
        pp_settings_remove(settings, name);
}

int pp_sources_read(struct pp_settings *settings, const char *const *overrides)
{
    int error = read_overrides(settings, overrides);

    if (!error && !is_privileged())
        error = read_environment(settings, PP_OWN_PREFIX);
    if (!error && !is_privileged())
        error = read_environment(settings, PP_OPEN_MPI_PREFIX);
    drop_if_privileged(settings, PP_PARAM_FILES);
    if (!error)
        error = read_files(settings);
    drop_if_privileged(settings, PP_COMPONENT_PATH);
    return error;
}

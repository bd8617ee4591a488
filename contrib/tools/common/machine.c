/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/machine.h"

#include "opal/util/parse/span.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LINKS 40

/* Turns rest into the link's target followed by rest. */
static int splice_link(int folder, const char *link, char rest[PATH_MAX], const char *tail)
{
    char joined[PATH_MAX];
    ssize_t length = readlinkat(folder, link, joined, sizeof joined);

    if (length < 0)
        return -errno;
    size_t tail_size = strlen(tail) + 1;
    if ((size_t)length + tail_size > sizeof joined)
        return -ENAMETOOLONG;
    memcpy(joined + length, tail, tail_size);
    memcpy(rest, joined, (size_t)length + tail_size);
    return 0;
}

static void drop_last_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
}

/* Follows links as if the recording were the root directory, leaving a relative path without any.
   openat2() could do it, but not on the older kernels that clusters run. */
static int resolve(int folder, const char *path, char *resolved)
{
    char rest[PATH_MAX];
    const char *next = rest;
    unsigned links = 0;

    if (snprintf(rest, sizeof rest, "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    memcpy(resolved, ".", sizeof ".");
    while (*(next += strspn(next, "/"))) {
        struct pp_span name = {next, strcspn(next, "/")};
        size_t used = strlen(resolved);
        struct stat status;

        next += name.length;
        if (pp_span_is(name, ".."))
            drop_last_name(resolved);
        if (pp_span_is(name, "..") || pp_span_is(name, "."))
            continue;
        if (used + name.length + sizeof "/" > PATH_MAX)
            return -ENAMETOOLONG;
        (void)snprintf(resolved + used, PATH_MAX - used, "/%.*s", PP_SPAN_ARGS(name));
        if (fstatat(folder, resolved, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return -errno;
        if (!S_ISLNK(status.st_mode))
            continue;
        int error = ++links > MAX_LINKS ? -ELOOP : splice_link(folder, resolved, rest, next);
        if (error)
            return error;
        resolved[rest[0] == '/' ? 1 : used] = '\0';
        next = rest;
    }
    return 0;
}

struct pp_root pp_root_of_recording(int folder)
{
    return (struct pp_root){.fd = folder, .resolve = resolve};
}

static int add_name(struct pp_names *names, const char *name)
{
    enum { STEP = 256 };

    if (names->count == PP_FOLDER_MAX)
        return -EFBIG;
    if (names->count % STEP == 0) {
        char **grown = realloc(names->items, (names->count + STEP) * sizeof *grown);
        if (!grown)
            return -ENOMEM;
        names->items = grown;
    }
    char *copy = strdup(name);
    if (!copy)
        return -ENOMEM;
    names->items[names->count++] = copy;
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int pp_root_list(const struct pp_root *root, const char *path, struct pp_names *names)
{
    int fd = pp_root_open_folder(root, path);
    int error = 0;

    *names = (struct pp_names){0};
    if (fd < 0)
        return fd;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return -ENOMEM;
    }
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            error = add_name(names, entry->d_name);
    closedir(folder);
    if (error)
        pp_names_free(names);
    else if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    return error;
}

void pp_names_free(struct pp_names *names)
{
    while (names->count)
        free(names->items[--names->count]);
    free(names->items);
    names->items = NULL;
}

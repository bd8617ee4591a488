/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/root.h"

#include "opal/util/parse/span.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

const struct pp_root pp_live_root = {.fd = -1};

/* Where the *at() calls find a path of the machine. The caller frees resolved, also after an error.
 */
struct place {
    int folder;
    const char *path;
    struct stat status;
    char *resolved;
};

static int locate(const struct pp_root *root, const char *path, struct place *place)
{
    *place = (struct place){.folder = AT_FDCWD, .path = path};
    if (!pp_root_is_live(root)) {
        place->path = place->resolved = malloc(PATH_MAX);
        place->folder = root->fd;
        int error = place->resolved ? root->resolve(root->fd, path, place->resolved) : -ENOMEM;
        if (error)
            return error;
    }
    return fstatat(place->folder, place->path, &place->status, 0) == 0 ? 0 : -errno;
}

int pp_root_stat(const struct pp_root *root, const char *path, struct stat *status)
{
    struct place place;
    int error = locate(root, path, &place);

    if (!error)
        *status = place.status;
    free(place.resolved);
    return error;
}

/* The type is checked first because merely opening a device can have effects. */
static int open_place(const struct place *place, mode_t type)
{
    if ((place->status.st_mode & S_IFMT) != type)
        return type == S_IFDIR ? -ENOTDIR : -EMEDIUMTYPE;
    int fd = openat(place->folder, place->path, READ_FLAGS);
    return fd < 0 ? -errno : fd;
}

static int open_of_type(const struct pp_root *root, const char *path, mode_t type)
{
    struct place place;
    int error = locate(root, path, &place);
    int fd = error ? error : open_place(&place, type);

    free(place.resolved);
    return fd;
}

int pp_root_open_file(const struct pp_root *root, const char *path)
{
    return open_of_type(root, path, S_IFREG);
}

int pp_root_open_folder(const struct pp_root *root, const char *path)
{
    return open_of_type(root, path, S_IFDIR);
}

/* Files of /proc do not tell their size. The caller frees the text, also after an error. */
static int read_to_end(int fd, struct pp_file *file)
{
    size_t capacity = 0;

    for (;;) {
        if (file->length == capacity) {
            capacity = capacity ? capacity * 2 + 1 : 4095;
            char *grown = realloc(file->text, capacity + 1);
            if (!grown)
                return -ENOMEM;
            file->text = grown;
        }
        ssize_t got = read(fd, file->text + file->length, capacity - file->length);
        if (got < 0 && errno != EINTR)
            return -errno;
        if (got == 0)
            break;
        file->length += got > 0 ? (size_t)got : 0;
        if (file->length > PP_FILE_MAX)
            return -EFBIG;
    }
    file->text[file->length] = '\0';
    return 0;
}

__attribute__((format(printf, 3, 0))) static int
read_file(const struct pp_root *root, struct pp_file *file, const char *format, va_list arguments)
{
    struct pp_file content = {0};
    char *path;

    if (vasprintf(&path, format, arguments) < 0)
        return -ENOMEM;
    int fd = pp_root_open_file(root, path);
    int error = fd < 0 ? fd : read_to_end(fd, &content);
    if (fd >= 0)
        close(fd);
    if (root->witness)
        root->witness(root->context, path, error ? NULL : &content, error);
    free(path);
    if (error)
        free(content.text);
    else
        *file = content;
    return error;
}

int pp_root_read(const struct pp_root *root, struct pp_file *file, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int error = read_file(root, file, format, arguments);
    va_end(arguments);
    return error;
}

int pp_root_read_number(const struct pp_root *root, uint64_t *number, const char *format, ...)
{
    struct pp_file file;
    va_list arguments;

    va_start(arguments, format);
    int error = read_file(root, &file, format, arguments);
    va_end(arguments);
    if (error)
        return error;
    bool valid = pp_span_limit(pp_span_trim(pp_span_of(file.text)), number);
    free(file.text);
    return valid ? 0 : -EBADMSG;
}

const char *pp_root_error(int error)
{
    switch (error) {
    case -EMEDIUMTYPE:
        return "Not a regular file";
    case -EBADMSG:
        return "Not in the expected format";
    case -EFBIG:
        return "Too large (over 4 MiB, or 200000 names)";
    default:
        return strerror(-error);
    }
}

void pp_fact_set(struct pp_fact *fact, uint64_t value, const char *format, ...)
{
    va_list arguments;

    fact->known = true;
    fact->value = value;
    va_start(arguments, format);
    (void)vsnprintf(fact->origin, sizeof fact->origin, format, arguments);
    va_end(arguments);
}

void pp_fact_unknown(struct pp_fact *fact, const char *format, ...)
{
    va_list arguments;

    fact->known = false;
    fact->value = 0;
    va_start(arguments, format);
    (void)vsnprintf(fact->origin, sizeof fact->origin, format, arguments);
    va_end(arguments);
}

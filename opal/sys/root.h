/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The files of a machine: this one, or a recorded one in a folder. Paths are absolute within the
 * machine. A recording may come from anybody, so nothing in it leads outside it or blocks a reader.
 */
#ifndef PP_OPAL_SYS_ROOT_H
#define PP_OPAL_SYS_ROOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define PP_FILE_MAX ((size_t)4 << 20)
#define PP_ORIGIN_MAX 384

struct pp_file {
    char *text; /* terminated, but it may also hold zero bytes; the caller frees it */
    size_t length;
};

struct pp_root {
    int fd; /* the recording's folder, or -1 for this machine */
    /* If set, it is told the outcome of each pp_root_read(); file is NULL after an error. */
    void (*witness)(void *context, const char *path, const struct pp_file *file, int error);
    void *context;
    /* For a recording: turns a path into one within the folder, of at most PATH_MAX bytes. */
    int (*resolve)(int folder, const char *path, char *resolved);
};

/* A figure and where it came from. If it is not known, origin says why not. */
struct pp_fact {
    bool known;
    uint64_t value;
    char origin[PP_ORIGIN_MAX];
};

extern const struct pp_root pp_live_root;

static inline bool pp_root_is_live(const struct pp_root *root)
{
    return root->fd < 0;
}

/* Both return a descriptor. A file that is not a regular one gives -EMEDIUMTYPE. */
int pp_root_open_file(const struct pp_root *root, const char *path);
int pp_root_open_folder(const struct pp_root *root, const char *path);
int pp_root_stat(const struct pp_root *root, const char *path, struct stat *status);

/* -EFBIG past PP_FILE_MAX. */
int pp_root_read(const struct pp_root *root, struct pp_file *file, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* A file that holds one decimal number, or "max" for UINT64_MAX; -EBADMSG if it holds more. */
int pp_root_read_number(const struct pp_root *root, uint64_t *number, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* strerror(), but for the meanings that these calls give to errors. */
const char *pp_root_error(int error);

void pp_fact_set(struct pp_fact *fact, uint64_t value, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void pp_fact_unknown(struct pp_fact *fact, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif

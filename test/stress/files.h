/* SPDX-License-Identifier: BSD-3-Clause */
/* A shared mapping of a file, whose pages another process replaces on request. */
#ifndef PP_TEST_STRESS_FILES_H
#define PP_TEST_STRESS_FILES_H

#include <stdbool.h>
#include <stddef.h>

#define FILE_PAGES 8

struct file {
    char *base;
    size_t length;
    int to_peer;
};

/* Forks the other process, which ends with this one. No thread may have been started yet. */
bool file_open(struct file *file);
/* Has a hole punched at that page or, from FILE_PAGES on, the file truncated and grown again. It
   returns when that is done. */
bool file_change(const struct file *file, unsigned char page);

#endif

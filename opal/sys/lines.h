/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a file of the kernel's without stdio or the heap, for hooks and the library's threads. */
#ifndef PP_OPAL_SYS_LINES_H
#define PP_OPAL_SYS_LINES_H

#include <stdbool.h>
#include <stddef.h>

/* From the file's start, gives take the head of each line while it returns true. Returns 0 or a
   negative errno. */
int pp_read_lines(int fd, char *line, size_t size, bool (*take)(const char *line, void *context),
                  void *context);

#endif

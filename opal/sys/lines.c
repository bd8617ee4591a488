/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/lines.h"

#include "opal/sys/mappings/raw_syscall.h"

int pp_read_lines(int fd, char *line, size_t size, bool (*take)(const char *line, void *context),
                  void *context)
{
    char block[2048] = "";
    size_t length = 0;
    long count;

    for (long at = 0; (count = PP_RAW(pread64, fd, block, sizeof block, at)) > 0; at += count) {
        for (long i = 0; i < count; i++) {
            if (block[i] != '\n') {
                line[length] = block[i];
                length += length < size - 1;
                continue;
            }
            line[length] = '\0';
            length = 0;
            if (!take(line, context))
                return 0;
        }
    }
    return (int)count;
}

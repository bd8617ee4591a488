/* SPDX-License-Identifier: BSD-3-Clause */
/* What stream_send sends, and stream_check expects: some MiB of a pattern, and then a file. */
#ifndef MESSAGE_H
#define MESSAGE_H

#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* The peer has this many receives posted, each of this size. */
enum { DEPTH = 4, LONGEST_SEND = 32 * 1024 };

/* No two words are alike. */
static inline uint64_t pattern_word(size_t index)
{
    return (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline size_t parse_mib(const char *text)
{
    char *end;
    unsigned long mib = strtoul(text, &end, 10);

    if (*end || mib < 1 || mib > 1 << 20)
        errx(2, "%s is not a number of MiB from 1 to 1048576", text);
    return (size_t)mib << 20;
}

/* Registering such a mapping would have the kernel copy all of it into anonymous memory. */
static inline struct iovec map_privately(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY);

    if (fd < 0 || fstat(fd, &status) != 0)
        err(EXIT_FAILURE, "cannot open %s", path);
    void *bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map %s", path);
    close(fd);
    return (struct iovec){bytes, status.st_size};
}

#endif

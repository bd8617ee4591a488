/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Buffers that are named by a dma-buf descriptor.
 *
 * A buffer's identity is its inode: dup() keeps it, and a second export of the same pages gets a
 * new one. The number comes from a 64-bit counter, and a registration holds a reference to its
 * buffer, so no other buffer can have it. There is therefore nothing to check on a hit but the
 * descriptor.
 */
#include "opal/util/log.h"

#include <errno.h>
#include <inttypes.h>
#include <pinpool/component_kind.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define DMA_BUF_FILE_SYSTEM 0x444d4142

static int classify(void *limit, struct pinpool_memory *memory)
{
    struct statfs file_system;
    struct stat file;

    if (memory->descriptor < 0)
        return 0;
    if (fstatfs(memory->descriptor, &file_system) != 0 || fstat(memory->descriptor, &file) != 0)
        return pp_fail(-errno, "descriptor %d: %s", memory->descriptor, strerror(errno));
    if (file_system.f_type != DMA_BUF_FILE_SYSTEM)
        return 0;
    if (memory->start + memory->length > (uint64_t)file.st_size)
        return pp_fail(-EINVAL, "the range ends at %" PRIu64 ", but the dma-buf has %jd bytes",
                       memory->start + memory->length, (intmax_t)file.st_size);
    memory->traits = PINPOOL_MEMORY_FOREIGN | (*(uint64_t *)limit ? 0 : PINPOOL_MEMORY_UNCACHED);
    memory->identity = file.st_ino;
    memory->budget_bytes = *(uint64_t *)limit;
    return 1;
}

static int open_kind(const struct pinpool_host *host, struct pinpool_kind *kind)
{
    uint64_t *limit = malloc(sizeof *limit);

    if (!limit)
        return host->fail(-ENOMEM, "out of memory while opening a pool");
    *limit = host->number(host, "kind_dmabuf_limit");
    kind->context = limit;
    kind->classify = classify;
    kind->close = free;
    return 0;
}

static const struct pinpool_param params[] = {
    {"kind_dmabuf_limit", PINPOOL_PARAM_SIZE, "1GiB",
     "The bytes of dma-bufs that a process keeps registered", NULL},
    {0},
};

const struct pinpool_kind_component pinpool_kind_dmabuf_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 20,
             .framework = "kind",
             .name = "dmabuf",
             .summary = "Buffers that are named by a dma-buf descriptor, cached by inode",
             .params = params},
    .open = open_kind,
};

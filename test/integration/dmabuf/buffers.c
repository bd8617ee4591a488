/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/dmabuf/buffers.h"

#include "test/support/testing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/udmabuf.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BUFFERS = 64, MOST_IMPORTS = 128 };

struct importer importer;

static struct buffer buffers[MOST_BUFFERS];
static size_t buffer_count;
static struct {
    struct ibv_mr *_Atomic region;
    void *reference;
} imports[MOST_IMPORTS];

/* An epoll set lists a file until its last reference goes, and is not a reference itself. */
static int watcher = -1;

static ino_t inode_of(int descriptor)
{
    struct stat file;

    assert_return_code(fstat(descriptor, &file), errno);
    return file.st_ino;
}

struct buffer *buffer_export_again(const struct buffer *buffer)
{
    struct udmabuf_create wish = {buffer->memfd, UDMABUF_FLAGS_CLOEXEC, 0, buffer->size};
    int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);

    if (device < 0)
        skip_for_lack_of("/dev/udmabuf");
    assert_in_range(buffer_count, 0, MOST_BUFFERS - 1);
    struct buffer *export = &buffers[buffer_count++];
    *export = *buffer;
    export->descriptor = ioctl(device, UDMABUF_CREATE, &wish);
    assert_return_code(export->descriptor, errno);
    close(device);
    export->inode = inode_of(export->descriptor);
    if (watcher < 0)
        watcher = epoll_create1(EPOLL_CLOEXEC);
    assert_return_code(
        epoll_ctl(watcher, EPOLL_CTL_ADD, export->descriptor, &(struct epoll_event){0}), errno);
    return export;
}

struct buffer *buffer_create(size_t size)
{
    static uint64_t word;
    struct buffer buffer = {.memfd = memfd_create("buffer", MFD_ALLOW_SEALING), .size = size};

    assert_return_code(ftruncate(buffer.memfd, (off_t)size), errno);
    assert_return_code(fcntl(buffer.memfd, F_ADD_SEALS, F_SEAL_SHRINK), errno);
    buffer.bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, buffer.memfd, 0);
    assert_ptr_not_equal(buffer.bytes, MAP_FAILED);
    for (size_t i = 0; i < size / sizeof word; i++)
        ((uint64_t *)buffer.bytes)[i] = ++word;
    return buffer_export_again(&buffer);
}

bool buffer_is_alive(const struct buffer *buffer)
{
    char text[256];
    char inode[32];
    bool found = false;

    (void)snprintf(text, sizeof text, "/proc/self/fdinfo/%d", watcher);
    (void)snprintf(inode, sizeof inode, " ino:%jx ", (uintmax_t)buffer->inode);
    FILE *list = fopen(text, "re");
    assert_non_null(list);
    while (!found && fgets(text, sizeof text, list))
        found = strstr(text, inode);
    (void)fclose(list);
    return found;
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    __typeof__(ibv_reg_dmabuf_mr) *real = dlsym(RTLD_NEXT, "ibv_reg_dmabuf_mr");
    const struct buffer *buffer = buffers;

    if (!importer.stands_in)
        return real(pd, offset, length, iova, fd, access);
    while (buffer->inode != inode_of(fd))
        assert_in_range(++buffer - buffers, 0, buffer_count - 1);
    assert_in_range(offset + length, 1, buffer->size);
    assert_in_range(importer.imports, 0, MOST_IMPORTS - 1);
    struct ibv_mr *region = ibv_reg_mr_iova2(pd, buffer->bytes + offset, length, iova, access);
    assert_non_null(region);
    imports[importer.imports].reference = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(imports[importer.imports].reference, MAP_FAILED);
    imports[importer.imports++].region = region;
    importer.last_access = access;
    return region;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    __typeof__(ibv_dereg_mr) *real = dlsym(RTLD_NEXT, "ibv_dereg_mr");

    for (size_t i = 0; i < MOST_IMPORTS; i++) {
        if (imports[i].region == mr) {
            imports[i].region = NULL;
            munmap(imports[i].reference, 1);
        }
    }
    return real(mr);
}

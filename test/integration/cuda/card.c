/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/cuda/card.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SLOTS 256

struct card card;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct io_uring ring;
static bool slot_is_used[SLOTS];
static int wire[2];
static int dmabufs; /* an epoll set, which forgets a file when its last reference goes */

static int set_slot(int slot, void *pages, size_t length)
{
    struct iovec buffer = {pages, length};
    int result = io_uring_register_buffers_update_tag(&ring, (unsigned)slot, &buffer, NULL, 1);

    slot_is_used[slot] = result > 0 && pages;
    return result < 0 ? result : 0;
}

static int pin(struct card_handle *handle)
{
    for (handle->slot = 0; handle->slot < SLOTS; handle->slot++) {
        if (!slot_is_used[handle->slot])
            return set_slot(handle->slot, handle->pages, handle->length);
    }
    return -ENOMEM;
}

static size_t granules_of(uintptr_t start, size_t length)
{
    size_t first = start / STAND_IN_GRANULE;
    size_t last = (start + length - 1) / STAND_IN_GRANULE;

    return (last - first + 1) * STAND_IN_GRANULE;
}

static bool fits_in_bar1(const struct card_handle *handle)
{
    bool fits = !card.bar1_size || card.bar1_used + handle->bar1 <= card.bar1_size;

    card.refused += !fits;
    return fits;
}

static void count(struct card_handle *handle)
{
    handle->serial = ++card.registered;
    card.bar1_used += handle->bar1;
    card.live++;
}

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *place)
{
    struct card_handle *handle = place;
    char *backing = card.gpus ? card.gpus->backing((uintptr_t)base, length) : NULL;

    *handle = (struct card_handle){.start = (uintptr_t)base,
                                   .length = length,
                                   .pages = backing ? backing : base,
                                   .bar1 = backing ? granules_of((uintptr_t)base, length) : 0};
    pthread_mutex_lock(&mutex);
    int error = fits_in_bar1(handle) ? pin(handle) : -EFAULT;
    if (!error)
        count(handle);
    pthread_mutex_unlock(&mutex);
    return error;
}

static size_t in_page(uint64_t address)
{
    return address % (size_t)getpagesize();
}

static int register_dmabuf(void *context, int descriptor, uint64_t offset, size_t length,
                           uint64_t iova, unsigned flags, void *place)
{
    struct card_handle *handle = place;
    off_t position =
        lseek(descriptor, 0, SEEK_CUR); /* of the stand-in's memfd; a dma-buf has none */

    epoll_ctl(dmabufs, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){0});
    *handle = (struct card_handle){
        .start = iova, .length = length, .slot = -1, .bar1 = granules_of(iova, length)};
    if (card.import_error)
        return card.import_error;
    if (!fits_in_bar1(handle))
        return -ENOMEM;
    if (in_page(offset) != in_page(iova)) /* as the kernel demands */
        return -EINVAL;
    char *pages = mmap(NULL, in_page(offset) + length, PROT_READ, MAP_SHARED, descriptor,
                       (off_t)(offset - in_page(offset)) + (position < 0 ? 0 : position));
    if (pages == MAP_FAILED)
        return -errno;
    handle->pages = pages + in_page(offset);
    card.imported++;
    count(handle);
    return 0;
}

static int deregister_mem(void *context, void *base, size_t length, void *place)
{
    const struct card_handle *handle = place;
    size_t head = in_page(handle->start);

    pthread_mutex_lock(&mutex);
    int error = handle->slot < 0 ? munmap(handle->pages - head, head + handle->length)
                                 : set_slot(handle->slot, NULL, 0);
    card.bar1_used -= handle->bar1;
    card.live--;
    pthread_mutex_unlock(&mutex);
    return error;
}

int card_open(void)
{
    static const struct iovec empty[SLOTS];
    /* The card's ring discards nothing, and it has no peer. */
    setenv("PINPOOL_MCA_monitor", "hooks", 1);
    setenv("PINPOOL_MCA_mpool_base_trusted_peers", "true", 1);
    int error = io_uring_queue_init(1, &ring, 0);

    card = (struct card){.device = {.struct_size = sizeof card.device,
                                    .name = "stand-in card",
                                    .handle_size = sizeof(struct card_handle),
                                    .register_mem = register_mem,
                                    .deregister_mem = deregister_mem}};
    if (error)
        return error;
    dmabufs = epoll_create1(EPOLL_CLOEXEC);
    if (dmabufs < 0 || pipe2(wire, O_CLOEXEC) != 0)
        return -errno;
    return io_uring_register_buffers_tags(&ring, empty, NULL, SLOTS);
}

void card_take_dmabufs(void)
{
    card.device.register_dmabuf = register_dmabuf;
}

void card_close(void)
{
    io_uring_queue_exit(&ring);
    close(wire[0]);
    close(wire[1]);
    close(dmabufs);
}

static int read_pinned(const struct card_handle *handle, const char *byte)
{
    struct io_uring_cqe *completion;
    unsigned char received;
    int result;

    io_uring_prep_write_fixed(io_uring_get_sqe(&ring), wire[1], byte, 1, 0, handle->slot);
    io_uring_submit(&ring);
    while ((result = io_uring_wait_cqe(&ring, &completion)) == -EINTR)
        continue;
    if (result < 0)
        return result;
    result = completion->res;
    io_uring_cqe_seen(&ring, completion);
    if (result < 0)
        return result;
    return read(wire[0], &received, 1) == 1 ? received : -EIO;
}

int card_read(const pinpool_reg_t *reg, uintptr_t address)
{
    const struct card_handle *handle = pinpool_reg_handle(reg);

    if (address - handle->start >= handle->length)
        return -ERANGE;
    const char *byte = handle->pages + (address - handle->start);
    if (handle->slot < 0)
        return (unsigned char)*byte;
    pthread_mutex_lock(&mutex);
    int result = read_pinned(handle, byte);
    pthread_mutex_unlock(&mutex);
    return result;
}

int card_dmabufs_alive(void)
{
    char text[256];
    int alive = 0;

    (void)snprintf(text, sizeof text, "/proc/self/fdinfo/%d", dmabufs);
    FILE *file = fopen(text, "re");
    if (!file)
        return -errno;
    while (fgets(text, sizeof text, file))
        alive += strncmp(text, "tfd:", 4) == 0;
    (void)fclose(file);
    return alive;
}

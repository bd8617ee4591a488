/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pin component built outside the tree. It is for a device that pages on demand: nothing needs
 * pinning, but faulting the pages in beforehand keeps the first transfer from stalling.
 *
 *   cc -shared -fPIC $(pkg-config --cflags pinpool) prefault.c -o pinpool_pin_prefault.so
 *   pinpool-info --mca component_path . --param pin prefault
 */
#include <errno.h>
#include <pinpool/component.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ /* Linux 5.14 */
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    unsigned writes = PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC;
    int advice = flags & writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    size_t into_page = (uintptr_t)base % (size_t)getpagesize();

    (void)context, (void)handle;
    return madvise((char *)base - into_page, into_page + length, advice) == 0 ? 0 : -errno;
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    (void)context, (void)base, (void)length, (void)handle;
    return 0;
}

static int open_device(const struct pinpool_host *host, struct pinpool_device *device)
{
    if (madvise(NULL, 0, MADV_POPULATE_READ) != 0)
        return host->fail(-ENOSYS, "prefaulting needs Linux 5.14 or later");
    device->struct_size = sizeof *device;
    device->name = "prefault";
    device->register_mem = register_mem;
    device->deregister_mem = deregister_mem;
    device->max_length = host->number(host, "pin_prefault_max_length");
    return 0;
}

static const struct pinpool_param params[] = {
    {"pin_prefault_max_length", PINPOOL_PARAM_SIZE, "1g", "The longest registration", NULL},
    {0},
};

PINPOOL_API const struct pinpool_pin_component pinpool_pin_prefault_component = {
    .base.abi = PINPOOL_COMPONENT_ABI,
    .base.priority = -1, /* it pins nothing, so it must be asked for by name */
    .base.framework = "pin",
    .base.name = "prefault",
    .base.summary = "Faults pages in, for a device that pages on demand",
    .base.params = params,
    .open = open_device,
};

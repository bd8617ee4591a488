/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/support/fake_device.h"

#include <errno.h>

static int fake_register(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    struct fake_device *fake = context;
    struct fake_handle *record = handle;

    if (fake->on_call)
        fake->on_call(fake);
    int error = fake->register_error;
    if (error)
        return error;
    if (++fake->live > fake->capacity && fake->capacity) {
        fake->live--;
        return -ENOMEM;
    }
    fake->misuses += record->base || record->serial;
    fake->live_bytes += length;
    *record = (struct fake_handle){base, length, flags, ++fake->registered};
    return 0;
}

static int fake_deregister(void *context, void *base, size_t length, void *handle)
{
    struct fake_device *fake = context;
    struct fake_handle *record = handle;

    if (fake->on_call)
        fake->on_call(fake);
    int error = fake->deregister_error;
    if (error)
        return error;
    fake->misuses += !record->serial || record->base != base || record->length != length;
    record->serial = 0;
    fake->last_deregistered = base;
    fake->live_bytes -= length;
    fake->live--;
    return 0;
}

void fake_device_init(struct fake_device *fake, const char *name)
{
    *fake = (struct fake_device){
        .device = {.struct_size = sizeof fake->device,
                   .name = name,
                   .context = fake,
                   .handle_size = sizeof(struct fake_handle),
                   .register_mem = fake_register,
                   .deregister_mem = fake_deregister},
    };
}

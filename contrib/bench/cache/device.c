/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/cache/device.h"

#include "contrib/bench/cache/pins.h"
#include "contrib/bench/measure.h"

#include <stdatomic.h>

size_t registered_regions;
size_t registered_bytes;

static struct cache_options settings;
static _Atomic size_t live_regions;
static _Atomic size_t live_bytes;

/* Without a locked instruction, which would be timed too. A background thread that deregisters
   after an unmap may so lose an update, but no workload that unmaps reads these counters. */
static void add(_Atomic size_t *counter, size_t amount)
{
    size_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;

    atomic_store_explicit(counter, sum, memory_order_relaxed);
}

void device_open(const struct cache_options *options)
{
    settings = *options;
    if (settings.real_pins)
        pins_open();
}

size_t device_live_regions(void)
{
    return live_regions;
}

bool device_has_room(size_t length)
{
    return (!settings.most_regions || live_regions < settings.most_regions) &&
           (!settings.most_bytes || live_bytes + length <= settings.most_bytes);
}

device_handle_t device_register(void *base, size_t length)
{
    registered_regions++;
    registered_bytes += length;
    add(&live_regions, 1);
    add(&live_bytes, length);
    return settings.real_pins ? pins_add(base, length) : 0;
}

void device_deregister(device_handle_t handle, size_t length)
{
    add(&live_regions, SIZE_MAX);
    add(&live_bytes, -length);
    if (settings.real_pins)
        pins_remove((unsigned)handle);
}

double device_modelled_ns(void)
{
    return (double)registered_regions * NS_PER_CALL + (double)registered_bytes * NS_PER_BYTE;
}

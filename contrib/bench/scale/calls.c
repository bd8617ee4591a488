/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/no_pins.h"
#include "contrib/bench/scale/scale.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SCATTER UINT64_C(15485863) /* a prime above any number of regions */
#define HOT_REGIONS 1000

static char device_name[32];
static struct pinpool_device device = {.struct_size = sizeof device,
                                       .name = device_name,
                                       .handle_size = sizeof(void *),
                                       .register_mem = pin_nothing,
                                       .deregister_mem = unpin_nothing};
static pinpool_t *measured;
static struct regions spare;

void device_set_capacity(size_t registrations)
{
    device.max_registrations = registrations;
}

pinpool_t *open_pool(void)
{
    static const char *const params[] = {"mpool_base_max_registered=4t", "mpool_base_reserve=0",
                                         "mpool_base_local_size=1", NULL};
    pinpool_t *pool;

    /* Two runs at once must not share a device. */
    (void)snprintf(device_name, sizeof device_name, "bench-scale-%d", (int)getpid());
    must(pinpool_open(&device, params, &pool));
    return pool;
}

static size_t stride(void)
{
    return 2 * (size_t)getpagesize();
}

struct regions regions_map(size_t count)
{
    char *base = mmap(NULL, count * stride(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (base == MAP_FAILED)
        give_up("cannot map the regions");
    return (struct regions){base, count};
}

static void regions_unmap(struct regions regions)
{
    munmap(regions.base, regions.count * stride());
}

static int regions_hold(pinpool_t *pool, struct regions regions, size_t turn, pinpool_reg_t **reg)
{
    char *region = regions.base + turn * SCATTER % regions.count * stride();

    return pinpool_register(pool, region, PAGE, PINPOOL_LOCAL_WRITE, reg);
}

void regions_use(pinpool_t *pool, struct regions regions, size_t turn)
{
    pinpool_reg_t *reg;

    must(regions_hold(pool, regions, turn, &reg));
    must(pinpool_deregister(reg));
}

static struct pinpool_stats stats(void)
{
    struct pinpool_stats result = {.struct_size = sizeof result};

    must(pinpool_get_stats(measured, &result));
    return result;
}

static void get_stats(size_t turn)
{
    (void)turn, (void)stats();
}

static void hit(size_t turn)
{
    regions_use(measured, spare, turn % HOT_REGIONS);
}

static void map_and_unmap(size_t turn)
{
    (void)turn, regions_unmap(regions_map(1));
}

static void map_register_and_unmap(size_t turn)
{
    struct regions one = regions_map(1);

    regions_use(measured, one, turn);
    regions_unmap(one);
}

static void open_and_close(size_t turn)
{
    (void)turn, must(pinpool_close(open_pool()));
}

static void be_refused(size_t turn)
{
    pinpool_reg_t *reg;

    if (regions_hold(measured, spare, turn, &reg) != -EAGAIN)
        give_up("a full device did not refuse a request");
}

static void measure_misses_and_hits(void)
{
    struct pinpool_stats before = stats();

    spare = regions_map(SPARE_REGIONS);
    row_begin("Miss");
    for (size_t turn = 0; turn < spare.count; turn++)
        regions_use(measured, spare, turn);
    row_end(spare.count);
    row_repeat("Hit, among 1,000 regions", hit);
    if (stats().misses != before.misses + spare.count || stats().evictions != before.evictions)
        give_up("the rows of misses and hits measured something else: does a monitor work here?");
}

/* Replaces all that the device has with registrations that stay held. */
static void measure_running_out(void)
{
    struct regions fresh = regions_map(device.max_registrations);
    pinpool_reg_t **held = calloc(fresh.count, sizeof(pinpool_reg_t *));

    if (!held)
        give_up("out of memory");
    row_begin("Miss that evicts");
    for (size_t turn = 0; turn < fresh.count; turn++)
        must(regions_hold(measured, fresh, turn, &held[turn]));
    row_end(fresh.count);
    be_refused(0); /* the first finds out that everything is held; its hold of the mutex counts */
    row_repeat("Refusal, with everything held", be_refused);
    row_begin("Release");
    for (size_t turn = 0; turn < fresh.count; turn++)
        must(pinpool_deregister(held[turn]));
    row_end(fresh.count);
    free(held);

    row_begin("`pinpool_evict`");
    for (size_t turn = 0; turn < fresh.count / 2; turn++)
        must(pinpool_evict(measured));
    row_end(fresh.count / 2);
    row_begin("Unmap and flush the other half, per region");
    regions_unmap(fresh);
    must(pinpool_flush(measured, NULL, SIZE_MAX));
    row_end(fresh.count / 2);
}

void measure_calls(pinpool_t *pool)
{
    measured = pool;
    row_repeat("`pinpool_get_stats`", get_stats);
    row_repeat("Map and unmap other memory", map_and_unmap);
    row_repeat("Map, register and unmap", map_register_and_unmap);
    row_repeat("Open and close a pool", open_and_close);
    measure_misses_and_hits();
    measure_running_out();
}

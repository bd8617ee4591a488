/* SPDX-License-Identifier: BSD-3-Clause */
/* The library against the driver. The device pins nothing and moves no bytes: it numbers its
   registrations, and keeps an export open as a card's driver would. */
#include "test/gpu/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <pinpool.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (4 * MIB)
#define EXPECT(condition) expect((condition), #condition)

struct handle {
    unsigned serial;
    int export; /* -1 if it was registered by address */
};

static pinpool_t *pool;
static _Atomic unsigned registered, exported, live;

static void expect(bool holds, const char *condition)
{
    if (holds)
        return;
    printf("  expected %s (registered %u, live %u; last error: %s)\n", condition, registered, live,
           pinpool_last_error());
    exit(EXIT_FAILURE);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int register_mem(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    *(struct handle *)handle = (struct handle){++registered, -1};
    live++;
    return 0;
}

static int register_dmabuf(void *context, int descriptor, uint64_t offset, size_t length,
                           uint64_t iova, unsigned flags, void *handle)
{
    int export = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);

    if (export < 0)
        return -errno;
    *(struct handle *)handle = (struct handle){++registered, export};
    exported++;
    live++;
    return 0;
}

static int deregister_mem(void *context, void *base, size_t length, void *handle)
{
    int export = ((struct handle *)handle)->export;

    if (export >= 0)
        close(export);
    live--;
    return 0;
}

/* The sweep is off unless the setting turns it on, so that it cannot hide a missed check. */
static void open_pool(const char *setting)
{
    const struct pinpool_device device = {
        .struct_size = sizeof device,
        .name = "check-gpu",
        .handle_size = sizeof(struct handle),
        .register_mem = register_mem,
        .deregister_mem = deregister_mem,
        .register_dmabuf = register_dmabuf,
    };
    const char *params[] = {"kind=shared,dmabuf,cuda",
                            "mpool=rdma",
                            "mpool_base_publish=false",
                            "mpi_leave_pinned=true",
                            "kind_cuda_sweep_ms=0",
                            setting,
                            NULL};

    EXPECT(pinpool_open(&device, params, &pool) == 0);
}

static void close_pool(void)
{
    EXPECT(pinpool_close(pool) == 0 && live == 0);
    printf("  passed: %u registrations, %u of them by dma-buf\n", registered, exported);
}

/* Gives the serial of the registration that served. */
static unsigned use(pp_cu_address address, size_t length)
{
    pinpool_reg_t *reg;

    EXPECT(pinpool_register(pool, (void *)address, length, PINPOOL_LOCAL_WRITE, &reg) == 0);
    unsigned serial = ((struct handle *)pinpool_reg_handle(reg))->serial;
    EXPECT(pinpool_deregister(reg) == 0);
    return serial;
}

static void use_a_little(pp_cu_address address)
{
    use(address, 8);
}

/* The step's deadline ends the wait. */
static void wait_for_live(unsigned count)
{
    while (live > count)
        usleep(1000);
}

static void try_hit(void)
{
    pp_cu_address address = allocate(SORT_PLAIN, SIZE);
    unsigned syncs = 0;

    open_pool(NULL);
    EXPECT(use(address + MIB, 100) == 1);
    EXPECT(use(address + MIB, 100) == 1);
    EXPECT(use(address, SIZE) == 1);
    MUST(cu.cuPointerGetAttribute(&syncs, PP_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
    EXPECT(syncs);
    printf("  a hit and its release take %.0f ns\n", mean_ns(use_a_little, address));
    EXPECT(registered == 1);
    close_pool();
}

static unsigned count_reuses(size_t size, unsigned rounds)
{
    pp_cu_address last = 0;
    unsigned reuses = 0;

    while (rounds--) {
        pp_cu_address address = allocate(SORT_PLAIN, size);
        unsigned next = registered + 1;
        EXPECT(use(address, size) == next);
        EXPECT(use(address, size) == next);
        MUST(cu.cuMemFree(address));
        reuses += address == last;
        last = address;
    }
    return reuses;
}

static void try_reuse(void)
{
    open_pool(NULL);
    unsigned large = count_reuses(SIZE, 20);
    unsigned small = count_reuses(512, 20);
    printf("  of 20 allocations, %u large and %u small ones had the last one's address\n", large,
           small);
    EXPECT(large + small > 0);
    close_pool();
}

static void try_neighbours(void)
{
    pp_cu_address first = allocate(SORT_PLAIN, 512);
    pp_cu_address second = allocate(SORT_PLAIN, 512);

    printf("  they are at %#llx and %#llx\n", first, second);
    open_pool(NULL);
    EXPECT(use(first, 512) == 1 && use(second, 512) == 2);
    EXPECT(use(first, 512) == 1 && use(second, 512) == 2);
    MUST(cu.cuMemFree(first));
    EXPECT(use(allocate(SORT_PLAIN, 512), 512) == 3 && use(second, 512) == 2);
    close_pool();
}

static void miss_and_hit(pp_cu_address address)
{
    pp_cu_context context;

    EXPECT(use(address, 100) == 1 && use(address, SIZE) == 1);
    MUST(cu.cuCtxGetCurrent(&context));
    EXPECT(!context);
}

static void try_thread(void)
{
    open_pool(NULL);
    on_a_new_thread(miss_and_hit, allocate(SORT_PLAIN, SIZE));
    close_pool();
}

static void try_budget(void)
{
    pp_cu_address addresses[6];

    open_pool("kind_cuda_size_limit=16M");
    for (unsigned i = 0; i < 6; i++) {
        addresses[i] = allocate(SORT_PLAIN, SIZE);
        EXPECT(use(addresses[i], SIZE) == i + 1);
    }
    wait_for_live(4);
    EXPECT(use(addresses[5], SIZE) == 6 && use(addresses[2], SIZE) == 3);
    EXPECT(use(addresses[0], SIZE) == 7);
    close_pool();
}

static void try_sweep(void)
{
    pp_cu_address kept = allocate(SORT_PLAIN, SIZE);
    pp_cu_address freed = allocate(SORT_PLAIN, SIZE);

    open_pool("kind_cuda_sweep_ms=20");
    EXPECT(use(kept, SIZE) == 1 && use(freed, SIZE) == 2);
    size_t before = free_mib();
    MUST(cu.cuMemFree(freed));
    wait_for_live(1);
    printf("  free before: %zu MiB; after the sweep: %zu MiB\n", before, free_mib());
    EXPECT(use(kept, SIZE) == 1);
    close_pool();
}

static void try_flush(void)
{
    pp_cu_address address = allocate(SORT_PLAIN, SIZE);

    open_pool(NULL);
    use(address, SIZE);
    MUST(cu.cuMemFree(address));
    size_t before = free_mib();
    EXPECT(live == 1 && pinpool_flush_kind(pool, "cuda") == 0 && live == 0);
    printf("  free with the registration: %zu MiB; after the flush: %zu MiB\n", before, free_mib());
    close_pool();
}

static void expect_uncached(pp_cu_address address, size_t size)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};
    pinpool_reg_t *reg;

    open_pool("mpool_rdma_rcache_size_limit=4K"); /* which only the host's memory is charged to */
    EXPECT(use(address, size) == 1 && use(address, size) == 2);
    EXPECT(pinpool_find(pool, (void *)address, size, 0, &reg) == -ENOENT);
    EXPECT(pinpool_get_stats(pool, &stats) == 0 && stats.hits == 0);
    close_pool();
}

static void try_stream_ordered(void)
{
    expect_uncached(allocate(SORT_STREAM_ORDERED, SIZE), SIZE);
}

static void try_mapped(void)
{
    expect_uncached(allocate(SORT_MAPPED, chunk_size()), chunk_size());
}

static void try_managed(void)
{
    pinpool_reg_t *reg;

    open_pool(NULL);
    EXPECT(pinpool_register(pool, (void *)allocate(SORT_MANAGED, SIZE), SIZE, 0, &reg) ==
           -EOPNOTSUPP);
    printf("  %s\n", pinpool_last_error());
    close_pool();
}

static void try_fork(void)
{
    pp_cu_address address = allocate(SORT_PLAIN, SIZE);
    pinpool_reg_t *reg;
    int status;

    open_pool(NULL);
    use(address, SIZE);
    pid_t child = fork();
    if (child == 0)
        _exit(pinpool_register(pool, (void *)address, SIZE, 0, &reg) != -ESTALE);
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    EXPECT(use(address, SIZE) == 1);
    close_pool();
}

const struct step trials[] = {
    {"hit", "an allocation is registered once", try_hit},
    {"reuse", "an address that is allocated again is registered again", try_reuse},
    {"neighbours", "small allocations in one page are kept apart", try_neighbours},
    {"thread", "a thread needs no context", try_thread},
    {"budget", "the oldest registrations go to keep the limit", try_budget},
    {"sweep", "freed memory is deregistered without a call", try_sweep},
    {"flush", "a flush deregisters it at once", try_flush},
    {"stream-ordered", "stream-ordered memory is not cached", try_stream_ordered},
    {"mapped", "mapped chunks are not cached", try_mapped},
    {"managed", "managed memory is refused", try_managed},
    {"fork", "a fork leaves the parent's cache as it was", try_fork},
    {0},
};

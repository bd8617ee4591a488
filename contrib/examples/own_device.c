/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device of one's own: two callbacks put any way of pinning under the cache. This one stands for
 * an adapter with a translation table of four entries.
 *
 *     cc own_device.c $(pkg-config --cflags --libs pinpool)
 */
#include <errno.h>
#include <pinpool.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { TABLE_SIZE = 4, BUFFERS = 6, BUFFER_SIZE = 65536 };

struct adapter {
    _Atomic(void *) table[TABLE_SIZE]; /* callbacks may run on several threads at once */
};

static int map_pages(void *context, void *base, size_t length, unsigned rights, void *handle)
{
    struct adapter *adapter = context;

    (void)length, (void)rights;
    for (int key = 0; key < TABLE_SIZE; key++) {
        void *unused = NULL;
        if (atomic_compare_exchange_strong(&adapter->table[key], &unused, base)) {
            *(int *)handle = key;
            return 0;
        }
    }
    return -ENOMEM; /* the pool evicts its oldest idle registration, and calls again */
}

static int unmap_pages(void *context, void *base, size_t length, void *handle)
{
    struct adapter *adapter = context;

    (void)base, (void)length;
    adapter->table[*(int *)handle] = NULL;
    return 0;
}

static void check(int result)
{
    if (result == 0)
        return;
    (void)fprintf(stderr, "own_device: %s\n", pinpool_last_error());
    exit(EXIT_FAILURE);
}

int main(void)
{
    static _Alignas(BUFFER_SIZE) char buffers[BUFFERS][BUFFER_SIZE];
    static struct adapter adapter;
    const struct pinpool_device device = {
        .struct_size = sizeof device,
        .name = "example",
        .context = &adapter,
        .handle_size = sizeof(int),
        .register_mem = map_pages,
        .deregister_mem = unmap_pages,
    };
    struct pinpool_stats stats = {.struct_size = sizeof stats};
    pinpool_t *pool;

    check(pinpool_open(&device, NULL, &pool));
    for (int turn = 0; turn < 2 * BUFFERS; turn++) {
        pinpool_reg_t *reg;
        check(pinpool_register(pool, buffers[turn / 2], BUFFER_SIZE, PINPOOL_LOCAL_WRITE, &reg));
        printf("buffer %d has key %d\n", turn / 2, *(int *)pinpool_reg_handle(reg));
        check(pinpool_deregister(reg));
    }
    check(pinpool_get_stats(pool, &stats));
    printf("%d hits, %d evictions\n", (int)stats.hits, (int)stats.evictions);
    check(pinpool_close(pool));
    return EXIT_SUCCESS;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/leaks/workload.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define LENGTH ((size_t)16384)

#define EXPECT(call, wanted) expect(#call, call, wanted)

static void expect(const char *call, int result, int wanted)
{
    if (result == wanted)
        return;
    (void)fprintf(stderr, "%s gave %d, not %d: %s\n", call, result, wanted, pinpool_last_error());
    abort();
}

static void use(pinpool_t *pool, void *buffer, unsigned flags)
{
    pinpool_reg_t *reg;

    EXPECT(pinpool_register(pool, buffer, LENGTH, flags, &reg), 0);
    EXPECT(pinpool_deregister(reg), 0);
}

void live_one_buffer(pinpool_t *pool)
{
    void *buffer = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    use(pool, buffer, PINPOOL_LOCAL_WRITE);
    use(pool, buffer, 0);
    EXPECT(munmap(buffer, LENGTH), 0);
}

static char lasting_buffer[LENGTH];

static void *run_thread(void *pool)
{
    pinpool_reg_t *reg;

    live_one_buffer(pool);
    EXPECT(pinpool_register(pool, lasting_buffer, SIZE_MAX, 0, &reg) < 0, 1);
    EXPECT(pinpool_register(pool, lasting_buffer, LENGTH, 0, &reg), 0);
    return reg;
}

void live_one_thread(pinpool_t *pool)
{
    pthread_t thread;
    void *reg;

    EXPECT(pthread_create(&thread, NULL, run_thread, pool), 0);
    EXPECT(pthread_join(thread, &reg), 0);
    EXPECT(pinpool_deregister(reg), 0);
}

void live_one_pool(const char *const *params)
{
    pinpool_t *pool;
    pinpool_reg_t *held;
    void *block;

    EXPECT(pinpool_open(NULL, params, &pool), 0);
    live_one_buffer(pool);
    use(pool, lasting_buffer, 0);
    use(pool, lasting_buffer, PINPOOL_CACHE_BYPASS);
    EXPECT(pinpool_register(pool, lasting_buffer, LENGTH, PINPOOL_PERSIST, &held), 0);
    EXPECT(pinpool_alloc(pool, 100, 0, &block), 0);
    EXPECT(pinpool_realloc(pool, LENGTH, 0, &block), 0);
    EXPECT(pinpool_close(pool), -EBUSY);
    EXPECT(pinpool_close_force(pool), 0);
}

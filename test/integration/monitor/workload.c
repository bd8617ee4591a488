/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two threads send from blocks that they allocate and free, under whatever allocator or tool the
 * process has. It prints the monitors and a verdict: right, uncached, stale or broken. It is also
 * built as a module, for load_late.c.
 */
#include "test/integration/monitor/trial.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 12

static struct oracle *oracle;
static _Atomic enum outcome failure;

static void send_twice(char *buffer)
{
    for (int i = 0; i < 2; i++) {
        int verdict = buffer ? oracle_try(oracle, buffer, PAGE, 0) : -1;

        if (verdict != ORACLE_FRESH)
            failure = verdict == ORACLE_STALE ? STALE : BROKEN;
    }
}

/* tcmalloc keeps free memory unless it is asked. */
extern void MallocExtension_ReleaseFreeMemory(void) __attribute__((weak));

static void *work(void *unused)
{
    static const size_t sizes[] = {16 << 10, 300 << 10, 5 << 20, 40 << 20};

    for (size_t round = 0; round < ROUNDS; round++) {
        size_t size = sizes[round % 4];
        char *block = malloc(size);

        send_twice(block ? block + size / 2 : NULL);
        free(block);
        if (MallocExtension_ReleaseFreeMemory)
            MallocExtension_ReleaseFreeMemory();
    }
    return unused;
}

int main(void)
{
    pthread_t other;

    oracle = open_oracle_or_exit();
    if (pthread_create(&other, NULL, work, NULL) != 0)
        return 2;
    work(NULL);
    pthread_join(other, NULL);
    print_monitors(oracle_pool(oracle));
    enum outcome success = stats_of(oracle_pool(oracle)).hits ? RIGHT : UNCACHED;
    printf("verdict: %s\n", outcome_names[failure ? failure : success]);
    return oracle_close(oracle) != 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into a language runtime, this opens a pool on io_uring and keeps pinning a piece of
 * each of the process's anonymous mappings. At the exit it prints the monitors and some counts.
 */
#include "test/integration/monitor/trial.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct oracle *oracle;
static pthread_t thread;
static atomic_bool exiting;
static unsigned times_not_caching;

/* The mapping may have gone by now, so failure is no fault. */
static void register_page(uintptr_t page)
{
    pinpool_reg_t *reg;

    if (pinpool_register(oracle_pool(oracle), (void *)page, PAGE, PINPOOL_LOCAL_WRITE, &reg) == 0)
        pinpool_deregister(reg);
}

static void register_each_mapping(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];

    while (maps && fgets(line, sizeof line, maps)) {
        char *dash;
        uintptr_t start = strtoul(line, &dash, 16);

        if (strstr(line, " rw-p ") && strstr(line, " 00:00 0 ")) {
            register_page(start);
            register_page(strtoul(dash + 1, NULL, 16) - PAGE);
        }
    }
    if (maps)
        fclose(maps);
}

static void *keep_registering(void *unused)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    for (; !exiting; usleep(2000)) {
        register_each_mapping();
        times_not_caching += pinpool_get_info(oracle_pool(oracle), &info) != 0 || !info.caching;
    }
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    unsetenv("LD_PRELOAD");
    oracle = open_oracle_or_exit();
    if (pthread_create(&thread, NULL, keep_registering, NULL) != 0)
        _exit(2);
}

__attribute__((destructor)) static void finish(void)
{
    exiting = true;
    pthread_join(thread, NULL);
    print_monitors(oracle_pool(oracle));
    printf("invalidations: %" PRIu64 "\n", stats_of(oracle_pool(oracle)).invalidations);
    printf("hits: %" PRIu64 "\n", stats_of(oracle_pool(oracle)).hits);
    printf("times not caching: %u\n", times_not_caching);
    fflush(stdout);
    if (oracle_close(oracle) != 0)
        _exit(1);
}

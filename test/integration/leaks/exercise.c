/* SPDX-License-Identifier: BSD-3-Clause */
/* exercise [--leak] [NAME=VALUE...]: a short life for the library, to be run under a leak checker.
   --leak loses a block of its own, to show that the checker notices. */
#include "test/integration/leaks/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void lose_blocks(void)
{
    static char *volatile block;

    /* Several, since a stale copy of the last pointer may survive in a register. */
    for (int i = 0; i < 10; i++)
        block = strdup("lost");
    (void)block;
}

int main(int argc, char **argv)
{
    const char *const refused[] = {"mpool=nonesuch", NULL};
    const char *const *params = (const char *const *)argv + 1;
    pinpool_t *pool;

    if (argc > 1 && strcmp(*params, "--leak") == 0) {
        lose_blocks();
        return EXIT_SUCCESS;
    }
    if (pinpool_open(NULL, refused, &pool) == 0 || pinpool_open(NULL, params, &pool) != 0) {
        (void)fprintf(stderr, "exercise: %s\n", pinpool_last_error());
        return EXIT_FAILURE;
    }
    for (int i = 0; i < 3; i++) {
        live_one_thread(pool);
        live_one_pool(params);
    }
    if (pinpool_close(pool) != 0)
        return EXIT_FAILURE;
    live_one_pool(params);
    return EXIT_SUCCESS;
}

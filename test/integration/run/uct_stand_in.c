/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stand-in for UCX, by its file's name and by the two calls that the preload watches. Debian 12's
 * UCX revokes keys only on mlx5; test/release/applications has a later one do it on Soft-RoCE.
 *
 *     load_late libuct_stand_in.so capped|uncapped
 */
#include "test/integration/run/wire.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE = 4096 };

struct region {
    char *start, *end;
};

static int invalidations;

void ucs_rcache_region_invalidate(void *cache, struct region *region, void *done, void *argument);
void ucs_rcache_region_invalidate(void *cache, struct region *region, void *done, void *argument)
{
    (void)cache, (void)region, (void)done, (void)argument;
    invalidations++;
}

int main(int argc, char **argv)
{
    NEED(argc == 2);
    const bool is_capped = strcmp(argv[1], "capped") == 0;
    NEED(!!getenv("UCX_RCACHE_MAX_SIZE") == is_capped);
    struct loopback wire = loopback_open();
    char *target = map_pages(NULL, SIZE);
    struct ibv_mr *from = ibv_reg_mr(wire.pd, map_pages(NULL, SIZE), SIZE, 0);
    struct ibv_mr *to = ibv_reg_mr(wire.pd, target, SIZE, REMOTE);

    NEED(from && to);
    const uint32_t evicted = to->rkey;
    NEED(ibv_dereg_mr(to) == 0 && (to = ibv_reg_mr(wire.pd, target, SIZE, REMOTE)));
    const uint32_t revoked = to->rkey;
    NEED((revoked == evicted) == is_capped);
    ucs_rcache_region_invalidate(NULL, &(struct region){target, target + SIZE}, NULL, NULL);
    NEED(invalidations == 1 && try_write(&wire, from, target, revoked, 8));
    NEED(ibv_dereg_mr(to) == 0 && !try_write(&wire, from, target, revoked, 8));
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stand-in for UCX, by its file's name and by the calls that the preload watches. Debian 12's
 * UCX revokes keys only on mlx5; test/release/applications has a later one do it on Soft-RoCE.
 *
 *     load_late libuct_stand_in.so capped|uncapped|cacheless
 */
#include "test/integration/run/wire.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE = 64 << 10 };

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

signed char ucs_rcache_create(const void *params, const char *name, void *statistics, void *cache);
signed char ucs_rcache_create(const void *params, const char *name, void *statistics, void *cache)
{
    (void)params, (void)name, (void)statistics, (void)cache;
    return 0;
}

static uint32_t key_of(struct ibv_pd *pd, char *buffer, size_t length)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, buffer, length, REMOTE);

    NEED(mr);
    const uint32_t key = mr->rkey;
    NEED(ibv_dereg_mr(mr) == 0);
    return key;
}

/* The first of two regions is given back for a larger one, as when a cache merges. */
static bool keeps_what_is_merged(struct ibv_pd *pd)
{
    char *buffer = map_pages(NULL, 2 * (size_t)SIZE);
    const uint32_t merged = key_of(pd, buffer, SIZE);

    key_of(pd, buffer, 2 * (size_t)SIZE);
    return key_of(pd, buffer, SIZE) == merged;
}

int main(int argc, char **argv)
{
    NEED(argc == 2);
    const bool is_kept = strcmp(argv[1], "capped") == 0;
    NEED(!getenv("UCX_RCACHE_MAX_SIZE") == (strcmp(argv[1], "uncapped") == 0));
    struct loopback wire = loopback_open();
    ucs_rcache_create(NULL, strcmp(argv[1], "cacheless") == 0 ? "knem" : "ucp_rcache", NULL, NULL);
    NEED(!keeps_what_is_merged(wire.pd));
    char *target = map_pages(NULL, SIZE);
    struct ibv_mr *from = ibv_reg_mr(wire.pd, map_pages(NULL, SIZE), SIZE, 0);
    struct ibv_mr *to = ibv_reg_mr(wire.pd, target, SIZE, REMOTE);

    NEED(from && to);
    if (getenv("SHOW_WITH"))
        NEED(system(getenv("SHOW_WITH")) == 0); /* NOLINT(cert-env33-c) */
    const uint32_t evicted = to->rkey;
    NEED(ibv_dereg_mr(to) == 0 && (to = ibv_reg_mr(wire.pd, target, SIZE, REMOTE)));
    const uint32_t revoked = to->rkey;
    NEED((revoked == evicted) == is_kept);
    ucs_rcache_region_invalidate(NULL, &(struct region){target, target + SIZE}, NULL, NULL);
    NEED(invalidations == 1 && try_write(&wire, from, target, revoked, 8));
    NEED(ibv_dereg_mr(to) == 0 && !try_write(&wire, from, target, revoked, 8));
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/monitor/trial.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ATTEMPTS 10 /* for an allocator to hand out the same address again */
/* Shared memory is cached from its eighth miss, or later if another range has its place in the
   table of repeats. */
#define SENDS_TO_GET_CACHED 16

const char *const outcome_names[] = {"unavailable", "right", "uncached", "stale", "broken"};
char *_Atomic changing_buffer;
_Atomic unsigned changing_flags;

struct oracle *open_oracle_or_exit(void)
{
    struct oracle *oracle;
    int error = oracle_open(NULL, &oracle);

    if (error) {
        fprintf(stderr, "no pool on io_uring (%s): %s\n", strerror(-error), pinpool_last_error());
        exit(2);
    }
    return oracle;
}

void print_monitors(const pinpool_t *pool)
{
    struct pinpool_monitor_info info = {.struct_size = sizeof info};

    for (size_t i = 0; pinpool_get_monitor(pool, i, &info) == 0; i++)
        printf("%s: %s\n", info.name, info.reason ? info.reason : "active");
}

struct pinpool_stats stats_of(pinpool_t *pool)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    pinpool_get_stats(pool, &stats);
    return stats;
}

static enum outcome try_once(struct oracle *oracle, const struct form *form)
{
    unsigned flags = form->traits & FORM_VOUCHED ? PINPOOL_TRUST_MAPPING : 0;

    pinpool_notify_release(NULL, SIZE_MAX);
    enum route changes_route = route;
    route = VIA_LIBC;
    char *buffer = form->prepare(fresh_place());
    route = changes_route;
    uint64_t hits = stats_of(oracle_pool(oracle)).hits;
    if (!buffer || oracle_try(oracle, buffer, LENGTH, flags) < 0)
        return UNAVAILABLE;
    bool was_cached = false;
    for (int i = 0; i < SENDS_TO_GET_CACHED && !was_cached; i++) {
        if (oracle_try(oracle, buffer, LENGTH, flags) != ORACLE_FRESH)
            return BROKEN;
        was_cached = stats_of(oracle_pool(oracle)).hits > hits;
    }
    changing_flags = flags;
    open_route();
    changing_buffer = buffer;
    bool changed = form->change(buffer);
    changing_buffer = NULL;
    close_route();
    if (!changed)
        return UNAVAILABLE;
    int verdict = oracle_try(oracle, buffer, LENGTH, flags);
    if (verdict == ORACLE_STALE)
        return STALE;
    /* Linux 6.1 cannot pin a SysV segment, so being refused shows that the old pin is gone. */
    if (verdict != ORACLE_FRESH && verdict != -EOPNOTSUPP)
        return BROKEN;
    return was_cached ? RIGHT : UNCACHED;
}

enum outcome try_form(struct oracle *oracle, const struct form *form)
{
    enum outcome outcome = try_once(oracle, form);

    if (form->traits & FORM_OPTIONAL)
        return outcome;
    for (int i = 1; i < ATTEMPTS && outcome == UNAVAILABLE; i++)
        outcome = try_once(oracle, form);
    return outcome == UNAVAILABLE ? BROKEN : outcome;
}

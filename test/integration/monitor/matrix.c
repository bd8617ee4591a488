/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tries every form on real pins, under the settings of the environment, and prints a column of the
 * table in docs/memory-changes.md as lines of "form|cell".
 *
 *   matrix ROUNDS    every row; each race has that many rounds
 *   matrix meddled   all but races and blocks, with another thread's miss in the middle of each
 * change
 */
#include "test/integration/monitor/meddler.h"
#include "test/integration/monitor/races.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct oracle *oracle;

static void print_row(const char *name, const enum outcome outcomes[ROUTES])
{
    const char *const *words = outcome_names;
    enum outcome usual = outcomes[VIA_LIBC];

    if (outcomes[VIA_SYSCALL] == usual && outcomes[VIA_INLINE] == usual)
        printf("%s|%s\n", name, words[usual]);
    else if (usual == RIGHT && outcomes[VIA_SYSCALL] == RIGHT && outcomes[VIA_INLINE] == STALE)
        printf("%s|stale if inline\n", name);
    else if (usual == RIGHT && outcomes[VIA_SYSCALL] == RIGHT && outcomes[VIA_INLINE] == UNCACHED)
        printf("%s|uncached if inline\n", name);
    else
        printf("%s|%s, %s, %s by route\n", name, words[usual], words[outcomes[VIA_SYSCALL]],
               words[outcomes[VIA_INLINE]]);
}

static void try_forms(const struct form *forms)
{
    for (const struct form *form = forms; form->name; form++) {
        enum outcome outcomes[ROUTES] = {UNAVAILABLE};

        for (route = VIA_LIBC; route < ROUTES; route++) {
            bool is_new = route == VIA_LIBC || (form->traits & FORM_ROUTED);
            outcomes[route] = is_new ? try_form(oracle, form) : outcomes[VIA_LIBC];
        }
        print_row(form->name, outcomes);
    }
}

static void try_race(const char *name, enum outcome (*race)(struct oracle *, long), long rounds)
{
    struct pinpool_info info = {.struct_size = sizeof info};
    enum outcome outcomes[ROUTES] = {UNAVAILABLE};

    for (route = VIA_LIBC; route < ROUTES; route++) {
        pinpool_notify_release(NULL, SIZE_MAX);
        open_route();
        outcomes[route] = race(oracle, rounds);
        pinpool_get_info(oracle_pool(oracle), &info);
        close_route();
        if (outcomes[route] == RIGHT && !info.caching)
            outcomes[route] = UNCACHED;
    }
    print_row(name, outcomes);
}

static void try_all_forms(void)
{
    try_forms(libc_forms);
    try_forms(mapping_forms);
    try_forms(file_forms);
}

static char *prepare_block(char *place)
{
    void *block;

    (void)place;
    return pinpool_alloc(oracle_pool(oracle), LENGTH, PAGE, &block) == 0 ? block : NULL;
}

static bool discard_block(char *block)
{
    return ROUTED(madvise, block, LENGTH, MADV_DONTNEED) == 0;
}

static bool map_over_block(char *block)
{
    return ROUTED(mmap, block, LENGTH, READ_WRITE, ANONYMOUS | MAP_FIXED, -1) != -1;
}

/* Each try has a pool of its own, since the change ends the registration of the block's chunk. */
static void try_block(const char *name, bool (*change)(char *block), const char *param)
{
    const struct form form = {name, prepare_block, change, FORM_ROUTED};
    enum outcome outcomes[ROUTES] = {UNAVAILABLE};

    for (route = VIA_LIBC; route < ROUTES; route++) {
        outcomes[route] = BROKEN;
        if (oracle_open((const char *[]){param, NULL}, &oracle) == 0) {
            outcomes[route] = try_form(oracle, &form);
            oracle_close(oracle);
        }
    }
    print_row(name, outcomes);
}

static int try_with_meddler(void)
{
    int error = meddler_start(oracle_pool(oracle));

    if (error) {
        fprintf(stderr, "no seccomp filter with a listener: %s\n", strerror(-error));
        return 3;
    }
    try_all_forms();
    return !meddler_count();
}

int main(int argc, char **argv)
{
    bool meddled = argc == 2 && strcmp(argv[1], "meddled") == 0;
    long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (rounds <= 0 && !meddled) {
        fprintf(stderr, "usage: matrix ROUNDS|meddled\n");
        return 2;
    }
    oracle = open_oracle_or_exit();
    if (meddled)
        return try_with_meddler();
    try_all_forms();
    try_race("race: munmap, and mmap through libc", race_unmap_with_libc_map, rounds);
    try_race("race: munmap and mmap", race_unmap_with_map, rounds);
    try_race("race: MADV_DONTNEED, and a miss that covers it", race_discard_with_miss, rounds);
    if (oracle_close(oracle) != 0)
        return 1;
    try_block("MADV_DONTNEED on a block of pinpool_alloc", discard_block, NULL);
    try_block("MAP_FIXED over a block of pinpool_alloc", map_over_block, NULL);
    try_block("MADV_DONTNEED on a block of pinpool_alloc, caching off", discard_block,
              "mpi_leave_pinned=0");
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * matrix ROUNDS: tries every form on real pins, under the settings of the environment, and prints
 * a column of the table in docs/monitors.md as lines of "form|cell". ROUNDS is for the races.
 */
#include "test/integration/monitor/trial.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define RACERS 4

static struct oracle *oracle;
static long race_rounds;

static void print_row(const char *name, const enum outcome outcomes[ROUTES])
{
    const char *const *words = outcome_names;
    enum outcome usual = outcomes[VIA_LIBC];

    if (outcomes[VIA_SYSCALL] == usual && outcomes[VIA_INLINE] == usual)
        printf("%s|%s\n", name, words[usual]);
    else if (usual == RIGHT && outcomes[VIA_SYSCALL] == RIGHT && outcomes[VIA_INLINE] == STALE)
        printf("%s|stale if inline\n", name);
    else
        printf("%s|%s, %s, %s by route\n", name, words[usual], words[outcomes[VIA_SYSCALL]],
               words[outcomes[VIA_INLINE]]);
}

static void try_forms(const struct form *forms)
{
    for (const struct form *form = forms; form->name; form++) {
        enum outcome outcomes[ROUTES];

        for (route = VIA_LIBC; route < ROUTES; route++) {
            bool is_new = route == VIA_LIBC || (form->traits & FORM_ROUTED);
            outcomes[route] = is_new ? try_form(oracle, form) : outcomes[VIA_LIBC];
        }
        print_row(form->name, outcomes);
    }
}

struct race {
    bool maps_by_libc;
    _Atomic enum outcome failure;
};

/* The kernel gives each thread the address that another has just freed. */
static void *run_racer(void *argument)
{
    struct race *race = argument;

    for (long i = 0; i < race_rounds && !race->failure; i++) {
        char *buffer = race->maps_by_libc
                           ? mmap(NULL, PAGE, READ_WRITE, ANONYMOUS, -1, 0)
                           : (char *)ROUTED(mmap, NULL, PAGE, READ_WRITE, ANONYMOUS, -1);
        int verdict = oracle_try(oracle, buffer, PAGE, 0);

        if (verdict != ORACLE_FRESH)
            race->failure = verdict == ORACLE_STALE ? STALE : BROKEN;
        ROUTED(munmap, buffer, PAGE);
    }
    return NULL;
}

static void try_race(const char *name, bool maps_by_libc, bool caches)
{
    enum outcome outcomes[ROUTES];

    for (route = VIA_LIBC; route < ROUTES; route++) {
        struct race race = {.maps_by_libc = maps_by_libc};
        pthread_t racers[RACERS];

        pinpool_notify_release(NULL, SIZE_MAX);
        for (int i = 0; i < RACERS; i++)
            pthread_create(&racers[i], NULL, run_racer, &race);
        for (int i = 0; i < RACERS; i++)
            pthread_join(racers[i], NULL);
        outcomes[route] = race.failure ? race.failure : caches ? RIGHT : UNCACHED;
    }
    print_row(name, outcomes);
}

int main(int argc, char **argv)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    race_rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (race_rounds <= 0) {
        fprintf(stderr, "usage: matrix ROUNDS\n");
        return 2;
    }
    oracle = open_oracle_or_exit();
    pinpool_get_info(oracle_pool(oracle), &info);
    try_forms(libc_forms);
    try_forms(mapping_forms);
    try_forms(file_forms);
    try_race("race: munmap, and mmap through libc", true, info.caching);
    try_race("race: munmap and mmap", false, info.caching);
    return oracle_close(oracle) != 0;
}

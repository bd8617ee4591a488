/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replays a trace from contrib/bench/traces, whose README gives the format. A pass starts with an
 * empty cache and a new mapping, as the program did. An unmap is a real one, and is followed at
 * once by an mmap that fills the hole; both are timed. Each buffer is released before the next.
 */
#include "contrib/bench/cache/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Far from where the kernel places mappings, so that none lands in a hole that an unmap left. */
#define ARENA ((char *)((uintptr_t)1 << 36))
#define ARENA_SIZE (1024 * MIB)
#define SPARE (ARENA + 2 * ARENA_SIZE)
#define MOST_EVENTS 65536

/* The requests between two unmaps lie side by side, so that one call plays them. */
static struct request events[MOST_EVENTS];
static size_t event_count;
static size_t unmaps[MOST_EVENTS]; /* which of the events are unmaps, in rising order */
static size_t unmap_count;

static void parse(const char *line, struct request *event, char *kinds)
{
    char *rest;

    if (!strchr("sru", line[0])) {
        size_t earlier = strtoul(line, &rest, 10);
        if (rest == line || earlier >= event_count)
            die("the trace has a line that is no event");
        *event = events[earlier];
        kinds[event_count] = kinds[earlier];
        return;
    }
    size_t offset = strtoul(line + 1, &rest, 10);
    size_t length = strtoul(rest, NULL, 10);
    if (offset >= ARENA_SIZE || length == 0 || length > ARENA_SIZE - offset)
        die("the trace has a range that is empty or ends beyond 1 GiB");
    *event = (struct request){ARENA + offset, length, line[0] == 's' ? TO_SEND : TO_RECEIVE};
    kinds[event_count] = line[0];
}

static void read_trace(void)
{
    static char kinds[MOST_EVENTS];
    FILE *file = fopen(workload_argument, "re");
    char line[256];

    if (!file)
        die("opening the trace");
    while (fgets(line, sizeof line, file)) {
        if (line[0] == '#')
            continue;
        if (event_count == MOST_EVENTS)
            die("the trace is too long");
        parse(line, &events[event_count], kinds);
        if (kinds[event_count] == 'u')
            unmaps[unmap_count++] = event_count;
        event_count++;
    }
    (void)fclose(file);
    if (event_count == unmap_count)
        die("the trace has no request");
}

static void map(char *address, size_t length)
{
    if (mmap(address, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
             -1, 0) != address)
        die("mapping the trace's memory");
}

/* From the start of a page, since this machine's may be larger than the recording's. */
static void replace(char *address, size_t length)
{
    size_t into_page = (uintptr_t)address % (size_t)sysconf(_SC_PAGESIZE);

    munmap(address - into_page, length + into_page);
    map(address - into_page, length + into_page);
}

static void play(void)
{
    size_t next = 0;

    for (size_t i = 0; i < unmap_count; i++) {
        contender_play(0, events + next, unmaps[i] - next);
        replace(events[unmaps[i]].address, events[unmaps[i]].length);
        next = unmaps[i] + 1;
    }
    contender_play(0, events + next, event_count - next);
}

/* A cache may put off deregistering until its next miss, so this makes one. */
static void empty_the_cache(void)
{
    replace(ARENA, ARENA_SIZE);
    replace(SPARE, REGION_SIZE);
    contender_put(contender_get(SPARE, REGION_SIZE));
}

static void set_up(size_t unused)
{
    (void)unused;
    read_trace();
    map(ARENA, ARENA_SIZE);
    map(SPARE, REGION_SIZE);
    open_cache((struct cache_options){0});
}

/* To merge regions with different rights, UCX reads /proc/self/maps, which would be most of its
 * time. */
static void set_up_with_both_rights(size_t unused)
{
    set_up(unused);
    for (size_t i = 0; i < event_count; i++)
        events[i].rights = TO_DO_BOTH;
}

static double per_request(double total)
{
    return total / (double)(event_count - unmap_count);
}

static double sample_time(void)
{
    double elapsed = 0;
    double passes = 0;

    /* The other contenders have run in between, so the processor's caches are theirs. */
    play();
    while (elapsed < SAMPLE_NS) {
        empty_the_cache();
        double start = now_ns();
        play();
        elapsed += now_ns() - start;
        passes++;
    }
    return per_request(elapsed / passes);
}

static double sample_modelled_cost(void)
{
    empty_the_cache();
    double before = device_modelled_ns();
    play();
    return per_request(device_modelled_ns() - before);
}

const struct workload replay_workloads[] = {
    {"replay", set_up_with_both_rights, sample_time},
    {"replay-cost", set_up, sample_modelled_cost},
    {0},
};

/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering and releasing shared memory on io_uring pins: afresh, as a checked hit, and vouched
   for. It prints a Markdown table. Each way has a pool of its own, and they take turns. */
#include "contrib/bench/measure.h"

#include <pinpool.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
/* The buffers come in turn, so that the kernel's tables are not all in the processor's cache. */
#define BUFFERS 8
#define WARM_UP_LAPS 100
#define SAMPLES 21
#define SAMPLE_NS 5e6

enum { AFRESH, CHECKED, VOUCHED, WAYS };
static const char *const settings[WAYS] = {"kind=none", "kind=auto", "kind_shared_vouch=true"};

struct scene {
    pinpool_t *pools[WAYS];
    char *base;
    size_t size; /* of each buffer */
};

static void expect(bool ok, const char *what)
{
    if (ok)
        return;
    (void)fprintf(stderr, "shared: %s: %s\n", what, pinpool_last_error());
    exit(1);
}

static char *map_file(size_t length)
{
    int file = memfd_create("bench", 0);

    expect(ftruncate(file, (off_t)length) == 0, "memfd");
    char *base = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return base;
}

static char *attach_segment(size_t length)
{
    int segment = shmget(IPC_PRIVATE, length, 0600);
    char *base = shmat(segment, NULL, 0);

    shmctl(segment, IPC_RMID, NULL);
    return base;
}

/* Gives the time for each buffer. */
static double use(const struct scene *scene, int way, size_t first, size_t end)
{
    double start = now_ns();
    pinpool_reg_t *reg;

    for (size_t i = first; i < end; i++) {
        expect(pinpool_register(scene->pools[way], scene->base + i * scene->size, scene->size,
                                PINPOOL_LOCAL_WRITE, &reg) == 0,
               "register");
        pinpool_deregister(reg);
    }
    return (now_ns() - start) / (double)(end - first);
}

static double use_all(const struct scene *scene, int way)
{
    return use(scene, way, 0, BUFFERS);
}

static double sample(const struct scene *scene, int way)
{
    double total = 0;
    size_t laps = 0;

    for (; total * BUFFERS < SAMPLE_NS; laps++)
        total += use_all(scene, way);
    return total / (double)laps;
}

static double hit_percentage(pinpool_t *pool)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    pinpool_get_stats(pool, &stats);
    return 100.0 * (double)stats.hits / (double)(stats.hits + stats.misses);
}

static void measure(const struct scene *scene, const char *title)
{
    double ns[WAYS][SAMPLES];
    double ratios[SAMPLES];

    for (int way = 0; way < WAYS; way++)
        use_all(scene, way);
    double dearest_miss = 0;
    for (int lap = 0; lap < WARM_UP_LAPS; lap++) {
        double time = use(scene, CHECKED, 0, 1);
        dearest_miss = time > dearest_miss ? time : dearest_miss;
    }
    for (int lap = 0; lap < WARM_UP_LAPS; lap++)
        use_all(scene, CHECKED);
    for (int i = 0; i < SAMPLES; i++) {
        for (int way = 0; way < WAYS; way++)
            ns[way][i] = sample(scene, way);
        ratios[i] = ns[CHECKED][i] / ns[AFRESH][i];
    }
    printf("| %s | %.1f | %.1f | %.2f | %.0f%% | %.0f | %.2f |\n", title,
           median(ns[AFRESH], SAMPLES) / 1e3, median(ns[CHECKED], SAMPLES) / 1e3,
           median(ratios, SAMPLES), hit_percentage(scene->pools[CHECKED]), dearest_miss / 1e3,
           median(ns[VOUCHED], SAMPLES) / 1e3);
}

static void run(const char *title, char *(*map)(size_t length), size_t size)
{
    struct scene scene = {.base = map(BUFFERS * size), .size = size};

    expect(scene.base != MAP_FAILED, "mapping");
    memset(scene.base, 1, BUFFERS * size);
    for (int way = 0; way < WAYS; way++)
        expect(pinpool_open(NULL, (const char *[]){"pin=uring", settings[way], NULL},
                            &scene.pools[way]) == 0,
               "open");
    measure(&scene, title);
    for (int way = 0; way < WAYS; way++)
        expect(pinpool_close(scene.pools[way]) == 0, "close");
    munmap(scene.base, BUFFERS * size);
}

int main(void)
{
    puts(
        "| Buffer | Afresh, us | By default, us | Ratio | Hits | The miss that maps it again, us | "
        "Vouched for, us |\n|---|--:|--:|--:|--:|--:|--:|");
    run("4 KiB", map_file, 4 * KIB);
    run("64 KiB", map_file, 64 * KIB);
    run("1 MiB", map_file, MIB);
    run("16 MiB", map_file, 16 * MIB);
    run("64 KiB, System V", attach_segment, 64 * KIB);
    run("1 MiB, System V", attach_segment, MIB);
    return 0;
}

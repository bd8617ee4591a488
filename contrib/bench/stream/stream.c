/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a message costs its sender or receiver through a stream, beside always copying it and always
 * registering it through a pool. The device pins nothing, but takes as long as a typical adapter.
 */
#include "contrib/bench/measure.h"
#include "contrib/bench/no_pins.h"

#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <pinpool.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define SMALLEST ((size_t)256)
#define LARGEST (256 * MIB)
#define BOUNCE_SIZE (256 * KIB)
#define SAMPLES 11
#define BYTES_IN_A_SAMPLE (8 * MIB)
/* Small buffers are written and sent in batches, so that reading the clock does not count. */
#define BYTES_IN_A_BATCH (256 * KIB)
#define WARM_UP_USES 200
#define TIMED_USES 2000

#define GOAL_RATIO 1.2
#define GOAL_NS 100.0

#define ADJACENT_RANGES 2000
#define ADJACENT_SIZE (16 * KIB)

enum way { COPYING, REGISTERING, STREAMING, WAYS };

static pinpool_t *pools[WAYS];
static _Alignas(4096) char bounce[BOUNCE_SIZE];
static unsigned flags;
static size_t registrations;
static char *used[BYTES_IN_A_SAMPLE / SMALLEST * SAMPLES * WAYS];
static size_t used_count;

static void check(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s", pinpool_last_error());
}

static size_t how_many(size_t bytes, size_t size)
{
    return size < bytes ? bytes / size : 1;
}

static void *allocate_and_fill(size_t size)
{
    void *buffer = malloc(size);

    if (!buffer)
        err(EXIT_FAILURE, "cannot allocate %zu bytes", size);
    return memset(buffer, 1, size);
}

static int pin_slowly(void *context, void *base, size_t length, unsigned rights, void *handle)
{
    double end = now_ns() + NS_PER_CALL + NS_PER_BYTE * (double)length;

    registrations++;
    while (now_ns() < end)
        continue;
    return pin_nothing(context, base, length, rights, handle);
}

static pinpool_t *open_pool(void)
{
    const struct pinpool_device device = {.struct_size = sizeof device,
                                          .name = "modelled",
                                          .register_mem = pin_slowly,
                                          .deregister_mem = unpin_nothing};
    pinpool_t *pool;

    check(pinpool_open(&device, NULL, &pool));
    return pool;
}

/* Stands for posting a transfer, before which all stores must have reached memory. */
static void transfer(const void *bytes)
{
    __asm__ volatile("" : : "r"(bytes) : "memory");
    atomic_thread_fence(memory_order_seq_cst);
}

/* Like a stream, it clears the buffer before it offers that to a peer. */
static void move_by_copying(char *message, size_t size)
{
    for (size_t done = 0; done < size; done += BOUNCE_SIZE) {
        size_t length = size - done < BOUNCE_SIZE ? size - done : BOUNCE_SIZE;

        if (flags)
            memset(bounce, 0, length);
        else
            memcpy(bounce, message + done, length);
        transfer(bounce);
        if (flags)
            memcpy(message + done, bounce, length);
    }
}

static void move_by_registering(char *message, size_t size)
{
    pinpool_reg_t *reg;

    check(pinpool_register(pools[REGISTERING], message, size, flags, &reg));
    transfer(message);
    check(pinpool_deregister(reg));
}

static void stream_vector(pinpool_t *pool, const struct iovec *iov, size_t count)
{
    const struct pinpool_piece *piece;
    pinpool_stream_t *stream;
    int error;

    check(pinpool_stream_open(pool, iov, count, flags, &stream));
    while ((error = pinpool_stream_next(stream, 0, &piece)) == 0) {
        transfer(piece->addr);
        check(pinpool_stream_done(stream, piece, piece->length));
    }
    check(error == -ENODATA ? pinpool_stream_close(stream) : error);
}

static void move_by_streaming(char *message, size_t size)
{
    stream_vector(pools[STREAMING], &(struct iovec){message, size}, 1);
}

static void (*const move[WAYS])(char *, size_t) = {move_by_copying, move_by_registering,
                                                   move_by_streaming};

/* The buffers are written, as a program would just have done, and then each is used once. */
static double time_batch(enum way way, char **batch, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memset(batch[i], 2, size);
    double start = now_ns();
    for (size_t i = 0; i < count; i++)
        move[way](batch[i], size);
    return now_ns() - start;
}

static void free_used_buffers(void)
{
    while (used_count)
        free(used[--used_count]);
    malloc_trim(0);
}

/* The buffers of all samples are allocated at once, so that malloc gives no address twice. But
   those that are larger than a sample would take too much memory. */
static double time_fresh(enum way way, size_t size)
{
    static size_t next;
    size_t count = how_many(BYTES_IN_A_SAMPLE, size);
    size_t in_a_batch = how_many(BYTES_IN_A_BATCH, size);
    double total = 0;

    if (!used_count)
        next = 0;
    while (used_count < (size > BYTES_IN_A_SAMPLE ? 1 : count * SAMPLES * WAYS))
        used[used_count++] = allocate_and_fill(size);
    for (size_t i = 0; i < count; i += in_a_batch, next += in_a_batch)
        total += time_batch(way, used + next, in_a_batch, size);
    if (size > BYTES_IN_A_SAMPLE)
        free_used_buffers();
    return total / (double)count;
}

/* After each batch the pages go back to the kernel, and malloc maps the same addresses again. */
static double time_remapped(enum way way, size_t size)
{
    size_t count = how_many(BYTES_IN_A_SAMPLE, size);
    size_t in_a_batch = how_many(BYTES_IN_A_BATCH, size);
    double total = 0;

    for (size_t i = 0; i < count; i += in_a_batch) {
        while (used_count < in_a_batch)
            used[used_count++] = allocate_and_fill(size);
        total += time_batch(way, used, in_a_batch, size);
        free_used_buffers();
    }
    return total / (double)count;
}

static double time_uses(enum way way, char *message, size_t size, size_t uses)
{
    double start = now_ns();

    for (size_t i = 0; i < uses; i++)
        move[way](message, size);
    return (now_ns() - start) / (double)uses;
}

static double time_reused(enum way way, size_t size)
{
    if (!used_count) {
        used[used_count++] = allocate_and_fill(size);
        time_uses(REGISTERING, used[0], size, WARM_UP_USES);
        time_uses(STREAMING, used[0], size, WARM_UP_USES);
    }
    return time_uses(way, used[0], size,
                     way == COPYING ? how_many(BYTES_IN_A_SAMPLE, size) : TIMED_USES);
}

static void print_verdict(double ratio, double excess)
{
    if (ratio <= GOAL_RATIO)
        printf(" %.2f |", ratio);
    else if (excess <= GOAL_NS)
        printf(" +%.0f ns |", excess);
    else
        printf(" %.2f, +%.0f ns, missed |", ratio, excess);
}

/* The ways take their samples in turn, on new pools. */
static void measure(double (*take_sample)(enum way way, size_t size), size_t size, bool in_full)
{
    double samples[WAYS][SAMPLES];
    double ratios[SAMPLES];
    double excesses[SAMPLES];

    pools[REGISTERING] = open_pool();
    pools[STREAMING] = open_pool();
    for (int i = 0; i < SAMPLES; i++) {
        for (enum way way = COPYING; way < WAYS; way++)
            samples[way][i] = take_sample(way, size);
        enum way better = samples[COPYING][i] < samples[REGISTERING][i] ? COPYING : REGISTERING;
        ratios[i] = samples[STREAMING][i] / samples[better][i];
        excesses[i] = samples[STREAMING][i] - samples[better][i];
    }
    for (enum way way = COPYING; in_full && way < WAYS; way++)
        printf(" %.0f |", median(samples[way], SAMPLES));
    print_verdict(median(ratios, SAMPLES), median(excesses, SAMPLES));
    check(pinpool_close(pools[REGISTERING]));
    check(pinpool_close(pools[STREAMING]));
    free_used_buffers();
}

/* With no cache at all. Through one, short fresh buffers hit the page of their neighbour. */
static void measure_without_a_cache(size_t size)
{
    const unsigned direction = flags;
    char *message = allocate_and_fill(size);
    double samples[SAMPLES];

    pools[REGISTERING] = open_pool();
    flags |= PINPOOL_CACHE_BYPASS;
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = time_uses(REGISTERING, message, size, 1);
    flags = direction;
    printf(" %.0f |", median(samples, SAMPLES));
    check(pinpool_close(pools[REGISTERING]));
    free(message);
}

static void print_table(const char *direction)
{
    printf("| %s, ns | Fresh: copy | Fresh: register | Fresh: stream | Fresh: to the better | "
           "Reused: copy | Reused: register | Reused: stream | Reused: to the better | "
           "Remapped: to the better | Registering each time |\n",
           direction);
    printf("|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
    for (size_t size = SMALLEST; size <= LARGEST; size *= 4) {
        if (size < KIB)
            printf("| %zu B |", size);
        else
            printf("| %zu %s |", size / (size < MIB ? KIB : MIB), size < MIB ? "KiB" : "MiB");
        measure(time_fresh, size, true);
        measure(time_reused, size, true);
        measure(time_remapped, size, false);
        measure_without_a_cache(size);
        printf("\n");
        (void)fflush(stdout);
    }
    printf("\n");
}

static void count_registrations_of_adjacent_ranges(const char *rights)
{
    static struct iovec iov[ADJACENT_RANGES];
    char *memory = allocate_and_fill(ADJACENT_RANGES * ADJACENT_SIZE);
    pinpool_t *pool = open_pool();

    for (size_t i = 0; i < ADJACENT_RANGES; i++)
        iov[i] = (struct iovec){memory + i * ADJACENT_SIZE, ADJACENT_SIZE};
    registrations = 0;
    for (int use = 0; use < 3; use++)
        stream_vector(pool, iov, ADJACENT_RANGES);
    printf("Three streams of %d adjacent ranges of 16 KiB, with %s: %zu registrations in all\n",
           ADJACENT_RANGES, rights, registrations);
    check(pinpool_close(pool));
    free(memory);
}

int main(void)
{
    print_table("Going out");
    count_registrations_of_adjacent_ranges("local rights");
    flags = PINPOOL_REMOTE_READ;
    count_registrations_of_adjacent_ranges("a remote right");
    printf("\n");
    flags = PINPOOL_LOCAL_WRITE;
    print_table("Coming in");
    return EXIT_SUCCESS;
}

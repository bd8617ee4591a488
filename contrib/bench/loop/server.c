/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loop of a server. Each millisecond it takes a batch of requests for ranges of its buffers,
 * which come from malloc and have from 1 KiB to 1 MiB. A request holds its registration while some
 * later ones come in. Now and then a buffer is freed and another allocated, perhaps while requests
 * still hold it or wait for it.
 */
#include "contrib/bench/loop/bench.h"

#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>

#define BUFFERS 64
#define BATCH 20
#define IN_FLIGHT 32
#define REQUESTS_PER_NEW_BUFFER 150

static struct buffer {
    char *bytes;
    size_t length;
} buffers[BUFFERS];

static struct server {
    pinpool_t *pool;
    pinpool_channel_t *channel; /* NULL for the blocking calls */
    pinpool_reg_t *in_flight[IN_FLIGHT];
    size_t answers;
    struct buffer large;
    uint64_t large_asked_at; /* 0 unless it is outstanding */
    struct outcome outcome;
} server;

static void allocate(struct buffer *buffer)
{
    size_t least = (size_t)1024 << random() % 10;

    buffer->length = least + random() % least;
    buffer->bytes = malloc(buffer->length);
    if (!buffer->bytes)
        err(EXIT_FAILURE, "cannot allocate a buffer");
}

void server_start(pinpool_t *pool)
{
    pinpool_reg_t *reg;

    /* glibc's starting value. Left to itself it rises, until no buffer is ever unmapped. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    srandom(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp): each run gets the same requests */
    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
        allocate(buffer);
        check(pinpool_register(pool, buffer->bytes, buffer->length, PINPOOL_REMOTE_READ, &reg));
        check(pinpool_deregister(reg));
    }
}

void server_stop(void)
{
    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++)
        free(buffer->bytes);
}

static void release(pinpool_reg_t *reg, enum call call)
{
    if (!reg)
        return;
    uint64_t started = now_ns();
    int error = pinpool_deregister(reg);
    timings_add(call, started);
    check(error);
}

/* reg is NULL for a request that failed. */
static void answer(const struct buffer *buffer, pinpool_reg_t *reg)
{
    server.outcome.refused += !reg;
    if (buffer != &server.large) {
        pinpool_reg_t **oldest = &server.in_flight[server.answers++ % IN_FLIGHT];

        release(*oldest, RELEASE);
        *oldest = reg;
        return;
    }
    uint64_t waited = now_ns() - server.large_asked_at;
    if (waited > server.outcome.longest_large_ns)
        server.outcome.longest_large_ns = waited;
    server.large_asked_at = 0;
    release(reg, RELEASE_LARGE);
}

static void request(struct buffer *buffer, size_t offset, unsigned flags)
{
    char *start = buffer->bytes + offset;
    size_t length = buffer->length - offset;
    pinpool_reg_t *reg = NULL;
    uint64_t started = now_ns();
    int error = server.channel ? pinpool_submit(server.channel, start, length, flags, buffer, &reg)
                               : pinpool_register(server.pool, start, length, flags, &reg);

    timings_add(!server.channel ? REGISTER : error ? SUBMIT_MISS : SUBMIT_HIT, started);
    if (error != -EINPROGRESS)
        answer(buffer, reg);
}

static void collect(void)
{
    struct pinpool_completion done = {.struct_size = sizeof done};

    for (;;) {
        uint64_t started = now_ns();
        int error = pinpool_collect(server.channel, &done);

        timings_add(COLLECT, started);
        if (error == -EAGAIN)
            return;
        check(error);
        answer(done.context, done.reg);
    }
}

static void replace(struct buffer *buffer)
{
    if (server.channel) {
        uint64_t started = now_ns();
        pinpool_cancel(server.channel, buffer);
        timings_add(CANCEL, started);
    }
    free(buffer->bytes);
    allocate(buffer);
}

static void take_batch(void)
{
    for (int i = 0; i < BATCH; i++) {
        struct buffer *buffer = &buffers[random() % BUFFERS];
        bool is_new = random() % REQUESTS_PER_NEW_BUFFER == 0;

        if (is_new)
            replace(buffer);
        request(buffer, is_new ? 0 : random() % buffer->length, PINPOOL_REMOTE_READ);
    }
}

static void run_loop(const struct load *load, int fd)
{
    uint64_t end = now_ns() + NS_PER_MS * 1000 * load->seconds;
    unsigned large_uses = 0;

    while (now_ns() < end || server.large_asked_at) {
        take_batch();
        if (large_uses < load->large_uses && !server.large_asked_at && now_ns() < end) {
            large_uses++;
            server.large_asked_at = now_ns();
            request(&server.large, 0, PINPOOL_REMOTE_READ | PINPOOL_CACHE_BYPASS);
        }
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1) == 1)
            collect();
    }
}

static struct buffer map_large(size_t length)
{
    char *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map the large region");
    madvise(bytes, length, MADV_NOHUGEPAGE); /* small pages take the longest to unpin */
    return (struct buffer){bytes, length};
}

struct outcome server_run(pinpool_t *pool, const struct load *load, bool through_a_channel)
{
    int fd = -1;

    server = (struct server){.pool = pool};
    if (load->large_uses)
        server.large = map_large(load->large_bytes);
    if (through_a_channel)
        check(pinpool_channel_open(pool, &server.channel, &fd));
    timings_reset();
    run_loop(load, fd);
    for (size_t i = 0; i < IN_FLIGHT; i++)
        release(server.in_flight[i], RELEASE);
    check(pinpool_channel_close(server.channel));
    if (load->large_uses)
        munmap(server.large.bytes, server.large.length);
    return server.outcome;
}

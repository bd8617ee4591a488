/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/stress/actions.h"

#include "test/support/random.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_PAGES 48

/* ASan and TSan do not follow mremap, and their own locks and threads do not survive a fork. */
#ifndef UNDER_A_SANITIZER
#define UNDER_A_SANITIZER false
#endif

void expect_ok(int result, const char *what)
{
    if (result == 0)
        return;
    (void)fprintf(stderr, "stress: %s gave %d; the last error was: %s\n", what, result,
                  pinpool_last_error());
    _exit(1);
}

static void expect_ok_or(int result, int allowed, const char *what)
{
    expect_ok(result == allowed ? 0 : result, what);
}

static uint32_t below(struct actor *actor, size_t bound)
{
    return random_below(&actor->random, (uint32_t)bound);
}

static pinpool_t *pool_of(const struct actor *actor)
{
    return oracle_pool(actor->world->oracle);
}

static size_t random_length(struct actor *actor)
{
    return (size_t)getpagesize() * (1 + below(actor, 1 + below(actor, MOST_PAGES)));
}

static void announce_release(const struct actor *actor, const struct buffer *buffer)
{
    if (actor->world->report_releases && buffer->kind != BUFFER_FROM_POOL)
        pinpool_notify_release(buffer->base, buffer->length);
}

static void drop(struct actor *actor, struct buffer *buffer)
{
    if (!buffer->base)
        return;
    announce_release(actor, buffer);
    if (buffer->kind == BUFFER_MAPPED)
        expect_ok(munmap(buffer->base, buffer->length), "munmap");
    else if (buffer->kind == BUFFER_MALLOCED)
        free(buffer->base);
    else
        expect_ok(pinpool_free(pool_of(actor), buffer->base), "pinpool_free");
    buffer->base = NULL;
}

void drop_buffers(struct actor *actor)
{
    for (size_t i = 0; i < OWN_BUFFERS; i++)
        drop(actor, &actor->buffers[i]);
    expect_ok(pinpool_channel_close(actor->channel), "pinpool_channel_close");
}

static void *map(void *at, size_t length)
{
    void *base = mmap(at, length, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

    expect_ok(base == MAP_FAILED, "mmap");
    return base;
}

static void replace_buffer(struct actor *actor)
{
    struct buffer *buffer = &actor->buffers[below(actor, OWN_BUFFERS)];
    void *base = NULL;

    drop(actor, buffer);
    buffer->length = random_length(actor);
    buffer->kind = below(actor, BUFFER_KINDS);
    if (buffer->kind == BUFFER_MAPPED)
        base = map(NULL, buffer->length);
    else if (buffer->kind == BUFFER_MALLOCED)
        base = malloc(buffer->length);
    else
        expect_ok_or(pinpool_alloc(pool_of(actor), buffer->length, 0, &base), -EAGAIN,
                     "pinpool_alloc");
    buffer->base = base;
    actor->world->neighbours[actor->number] = base;
}

/* It fails where the pages no longer form one mapping. */
static void resize(struct buffer *buffer, size_t length)
{
    char *moved = mremap(buffer->base, buffer->length, length, MREMAP_MAYMOVE);

    if (moved != MAP_FAILED)
        *buffer = (struct buffer){moved, length, BUFFER_MAPPED};
}

/* Only the hooks see the end of a discard. Without them the program must report it. */
static void announce_end_of_change(const struct actor *actor, char *start, size_t length)
{
    if (!actor->world->has_hooks && !getenv("STRESS_REPORTS_NOTHING"))
        pinpool_notify_release(start, length);
}

static void discard(const struct actor *actor, char *start, size_t length)
{
    expect_ok(madvise(start, length, MADV_DONTNEED), "madvise");
    announce_end_of_change(actor, start, length);
}

static void replace_pages(struct actor *actor)
{
    struct buffer *buffer = &actor->buffers[below(actor, OWN_BUFFERS)];
    size_t page = (size_t)getpagesize();

    /* Rarely, since it ends the registration of a whole chunk. */
    if (buffer->base && buffer->kind == BUFFER_FROM_POOL && below(actor, 64) == 0 &&
        (uintptr_t)buffer->base % page == 0)
        discard(actor, buffer->base, page);
    if (!buffer->base || buffer->kind != BUFFER_MAPPED)
        return;
    char *victim = buffer->base + page * below(actor, buffer->length / page);
    uint32_t way = below(actor, 3);
    announce_release(actor, buffer);
    if (way == 0)
        discard(actor, victim, page);
    else if (way == 1 || UNDER_A_SANITIZER)
        map(victim, page);
    else
        resize(buffer, random_length(actor));
}

static unsigned random_flags(struct actor *actor)
{
    static const unsigned rare[] = {PINPOOL_CACHE_BYPASS, PINPOOL_RESERVED, PINPOOL_REMOTE_READ,
                                    PINPOOL_REMOTE_WRITE};
    uint32_t choice = below(actor, 32);

    return PINPOOL_LOCAL_WRITE | (choice < sizeof rare / sizeof rare[0] ? rare[choice] : 0);
}

/* A registration in a mailbox is released by another thread, maybe after its memory has gone. */
static void release_or_pass_on(struct actor *actor, pinpool_reg_t *reg)
{
    if (below(actor, 4) == 0)
        reg = atomic_exchange(&actor->world->mailboxes[below(actor, MAILBOXES)], reg);
    if (reg)
        expect_ok(pinpool_deregister(reg), "pinpool_deregister");
}

static void send_part(struct actor *actor, char *base, size_t length, bool own)
{
    struct oracle *oracle = actor->world->oracle;
    size_t offset = below(actor, 2) ? 0 : 8 * (size_t)below(actor, length / 8);
    pinpool_reg_t *reg;

    length =
        below(actor, 2) ? length - offset : 8 + 8 * (size_t)below(actor, (length - offset) / 8);
    int error = pinpool_register(pool_of(actor), base + offset, length, random_flags(actor), &reg);
    expect_ok_or(error, -EAGAIN, "pinpool_register");
    if (error)
        return;
    expect_ok(own ? oracle_check(oracle, reg, base + offset, length)
                  : oracle_compare(oracle, reg, base + offset, length),
              "sending through a registration (1: wrong bytes)");
    atomic_fetch_add_explicit(&actor->world->checks, 1, memory_order_relaxed);
    release_or_pass_on(actor, reg);
}

static void send_own(struct actor *actor)
{
    const struct buffer *buffer = &actor->buffers[below(actor, OWN_BUFFERS)];

    if (buffer->base)
        send_part(actor, buffer->base, buffer->length, true);
}

/* Each leaves new pages at the address. Kernels before 5.7 refuse the last. */
static void move_pages(char *start, size_t length, bool away)
{
    enum { DONTUNMAP = 4 };
    char *other = map(NULL, length);

    if (!away) {
        expect_ok(mremap(other, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start,
                  "mremap");
        return;
    }
    (void)mremap(start, length, length, MREMAP_MAYMOVE | MREMAP_FIXED | DONTUNMAP, other);
    expect_ok(munmap(other, length), "munmap");
}

/* Meanwhile, other threads are registering all the lanes. */
static void replace_lane(struct actor *actor, char *lane)
{
    size_t page = (size_t)getpagesize();
    uint32_t way = below(actor, actor->world->has_hooks ? 5 : 3);

    if (way < 2) {
        discard(actor, lane, page);
    } else if (way == 2) {
        map(lane, page);
        if (actor->world->report_releases)
            announce_end_of_change(actor, lane, page);
    } else {
        move_pages(lane, page, way == 3);
    }
}

static void replace_and_send_lane(struct actor *actor)
{
    char *lane = actor->world->lanes + actor->number * LANE_SIZE;

    replace_lane(actor, lane);
    send_part(actor, lane, LANE_SIZE, true);
}

/* Registers memory of other threads, and never uses its bytes. A buffer that is not a lane may have
   been unmapped, or be anything else by now, so any refusal is right for it. */
static void cover_others(struct actor *actor)
{
    struct world *world = actor->world;
    bool lanes = !world->has_hooks || below(actor, 4);
    char *start = lanes ? world->lanes : world->neighbours[below(actor, THREADS)];
    size_t length = lanes ? THREADS * LANE_SIZE : random_length(actor);
    pinpool_reg_t *reg;

    for (int i = 0; i < 20; i++) {
        int error = pinpool_register(pool_of(actor), start, length, PINPOOL_LOCAL_WRITE, &reg);

        if (error) {
            expect_ok_or(lanes ? error : 0, -EAGAIN, "registering the lanes");
            return;
        }
        release_or_pass_on(actor, reg);
    }
}

/* Meanwhile, other threads are registering the file. The send is of the whole file, as theirs are,
   so that it meets their registrations. */
static void change_and_send_file(struct actor *actor)
{
    const struct file *file = &actor->world->files[actor->number];

    if (below(actor, 2))
        expect_ok(!file_change(file, below(actor, 2 * (size_t)FILE_PAGES)), "changing a file");
    expect_ok_or(oracle_try(actor->world->oracle, file->base, file->length, PINPOOL_LOCAL_WRITE),
                 -EAGAIN, "sending a shared file (1: wrong bytes)");
    send_part(actor, file->base, file->length, true);
}

/* The file may be short at the moment. */
static void cover_a_file(struct actor *actor)
{
    const struct file *file = &actor->world->files[below(actor, THREADS)];
    pinpool_reg_t *reg;

    for (int i = 0; i < 8; i++) {
        int error =
            pinpool_register(pool_of(actor), file->base, file->length, PINPOOL_LOCAL_WRITE, &reg);

        expect_ok_or(error == -EFAULT ? 0 : error, -EAGAIN, "registering another thread's file");
        if (!error)
            release_or_pass_on(actor, reg);
    }
}

static char *shared_buffer(struct actor *actor)
{
    return actor->world->shared + SHARED_BUFFER_SIZE * below(actor, SHARED_BUFFERS);
}

static void send_shared(struct actor *actor)
{
    send_part(actor, shared_buffer(actor), SHARED_BUFFER_SIZE, false);
}

/* Without system calls in between, so that evictions meet hits and releases. */
static void hit_rapidly(struct actor *actor)
{
    char *base = shared_buffer(actor);
    pinpool_reg_t *reg;

    for (int i = 0; i < 200 && pinpool_register(pool_of(actor), base, 8, 0, &reg) == 0; i++)
        release_or_pass_on(actor, reg);
}

static void await_channel(const struct actor *actor)
{
    expect_ok(poll(&(struct pollfd){actor->channel_fd, POLLIN, 0}, 1, -1) != 1, "poll");
}

/* The lane is replaced while its request is queued, being pinned, or finished. */
static void send_lane_through_channel(struct actor *actor)
{
    char *lane = actor->world->lanes + actor->number * LANE_SIZE;
    struct pinpool_completion done = {.struct_size = sizeof done};

    if (!actor->channel)
        expect_ok(pinpool_channel_open(pool_of(actor), &actor->channel, &actor->channel_fd),
                  "pinpool_channel_open");
    expect_ok_or(pinpool_submit(actor->channel, shared_buffer(actor), 8, 0, NULL, NULL),
                 -EINPROGRESS, "pinning ahead");
    int error =
        pinpool_submit(actor->channel, lane, LANE_SIZE, random_flags(actor), lane, &done.reg);
    expect_ok_or(error, -EINPROGRESS, "pinpool_submit");
    if (error && below(actor, 2))
        await_channel(actor);
    if (error)
        replace_lane(actor, lane);
    expect_ok_or(pinpool_cancel(actor->channel, NULL), -ENOENT, "cancelling a pin ahead");
    if (error && below(actor, 8) == 0) {
        expect_ok(pinpool_cancel(actor->channel, lane), "pinpool_cancel");
        return;
    }
    while (error && (error = pinpool_collect(actor->channel, &done))) {
        expect_ok_or(error, -EAGAIN, "pinpool_collect");
        await_channel(actor);
    }
    expect_ok_or(done.error, -EAGAIN, done.message);
    if (done.error)
        return;
    expect_ok(oracle_check(actor->world->oracle, done.reg, lane, LANE_SIZE),
              "sending through a channel's registration (1: wrong bytes)");
    release_or_pass_on(actor, done.reg);
}

static void shrink(struct actor *actor)
{
    switch (below(actor, 3)) {
    case 0:
        expect_ok_or(pinpool_evict(pool_of(actor)), -ENOENT, "pinpool_evict");
        break;
    case 1:
        expect_ok_or(pinpool_flush(pool_of(actor), shared_buffer(actor), SHARED_BUFFER_SIZE),
                     -EBUSY, "pinpool_flush");
        break;
    default:
        expect_ok_or(pinpool_reclaim(pool_of(actor), random_length(actor), 2), -EAGAIN,
                     "pinpool_reclaim");
    }
}

static void *live_briefly(void *argument)
{
    struct actor *actor = argument;

    replace_buffer(actor);
    for (int i = 0; i < 4; i++) {
        send_own(actor);
        send_shared(actor);
    }
    return NULL;
}

static void start_a_thread(struct actor *actor)
{
    pthread_t thread;

    expect_ok(pthread_create(&thread, NULL, live_briefly, actor), "pthread_create");
    pthread_join(thread, NULL);
}

static void use_another_pool(struct actor *actor)
{
    struct oracle *oracle;
    size_t length = random_length(actor);

    expect_ok(oracle_open(actor->world->params, &oracle), "opening another pool");
    for (int i = 0; i < 2; i++) {
        struct buffer buffer = {map(NULL, length), length, BUFFER_MAPPED};
        expect_ok_or(oracle_try(oracle, buffer.base, length, 0), -EAGAIN,
                     "sending from another pool");
        drop(actor, &buffer);
    }
    expect_ok(oracle_close(oracle), "closing another pool");
}

void fork_a_child(struct actor *actor)
{
    pinpool_reg_t *reg;
    int status = -1;
    pid_t child = fork();

    expect_ok(child < 0, "fork");
    if (child == 0) {
        alarm(120);
        if (!UNDER_A_SANITIZER) {
            expect_ok(pinpool_register(pool_of(actor), shared_buffer(actor), 8, 0, &reg) != -ESTALE,
                      "refusing the parent's pool");
            use_another_pool(actor);
        }
        _exit(0);
    }
    waitpid(child, &status, 0);
    expect_ok(status, "a child");
    actor->world->forks++;
}

void act(struct actor *actor)
{
    static const struct {
        uint32_t in_ten_thousand;
        void (*action)(struct actor *actor);
    } actions[] = {{1200, send_own},
                   {300, send_lane_through_channel},
                   {500, change_and_send_file},
                   {500, cover_a_file},
                   {1000, send_shared},
                   {1250, replace_and_send_lane},
                   {1250, cover_others},
                   {1500, replace_buffer},
                   {1200, replace_pages},
                   {600, hit_rapidly},
                   {650, shrink},
                   {35, start_a_thread},
                   {10, use_another_pool},
                   {5, fork_a_child}};
    uint32_t choice = below(actor, 10000);
    size_t i = 0;

    for (; choice >= actions[i].in_ten_thousand; i++)
        choice -= actions[i].in_ten_thousand;
    actions[i].action(actor);
}

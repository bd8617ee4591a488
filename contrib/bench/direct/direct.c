/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * direct [DIRECTORY]: the process's CPU time for each O_DIRECT read of a temporary file there, on a
 * ring with one issuer. The same buffers, of small pages, are read into in three ways:
 * unregistered; through the pool, with a register and a release around each read; and registered
 * once by hand.
 *
 * CPUs and disks have fast and slow phases. So each round runs all three ways, in an order that
 * rotates, and a ratio is the median over the rounds. Every read is checked.
 */
#include "contrib/bench/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <pinpool/uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* IORING_SETUP_SINGLE_ISSUER and IORING_SETUP_DEFER_TASKRUN, which liburing 2.1 lacks. */
#define RING_FLAGS (1U << 12 | 1U << 13)
#define BLOCK ((size_t)4096)
#define FILE_SIZE ((size_t)64 << 20)
#define MEMORY_SIZE \
    ((size_t)2 << 20) /* pinned by hand and by the pool, it fits a limit of 8 MiB \
                       */
#define MOST_IN_FLIGHT 8
#define HAND_SLOT 0
#define POOL_SLOTS 64
#define ROUNDS 45

enum way { UNREGISTERED, POOL, BY_HAND, WAYS };

struct work {
    size_t size;
    unsigned in_flight;
    unsigned reads; /* of each way in a round */
};

struct request {
    char *buffer;
    uint64_t offset;
    pinpool_reg_t *reg;
};

static struct io_uring ring;
static pinpool_t *pool;
static char *memory;
static int file;

__attribute__((noreturn)) static void give_up(const char *what, const char *why)
{
    (void)fprintf(stderr, "direct: cannot %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

static void need(int result, const char *what)
{
    if (result < 0)
        give_up(what, strerror(-result));
}

static void need_of_pool(int result)
{
    if (result < 0)
        give_up("use the pool", pinpool_last_error());
}

/* Each block begins with its own offset. */
static void create_file(const char *directory)
{
    char *path;

    need(asprintf(&path, "%s/direct-XXXXXX", directory) < 0 ? -ENOMEM : 0, "name the file");
    file = mkstemp(path);
    need(file < 0 ? -errno : 0, "create a file in that directory");
    unlink(path);
    free(path);
    need(fcntl(file, F_SETFL, O_DIRECT) < 0 ? -errno : 0, "use O_DIRECT in that directory");
    for (uint64_t done = 0; done < FILE_SIZE; done += MEMORY_SIZE) {
        for (uint64_t at = 0; at < MEMORY_SIZE; at += BLOCK)
            *(uint64_t *)(memory + at) = done + at;
        ssize_t written = write(file, memory, MEMORY_SIZE);
        need(written < 0 ? -errno : (size_t)written < MEMORY_SIZE ? -ENOSPC : 0, "fill the file");
    }
    need(fsync(file) < 0 ? -errno : 0, "fill the file");
}

static void start_read(enum way way, struct request *request, size_t size)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

    request->offset = (uint64_t)random() % (FILE_SIZE / size) * size;
    if (way == POOL)
        need_of_pool(
            pinpool_register(pool, request->buffer, size, PINPOOL_LOCAL_WRITE, &request->reg));
    if (way == UNREGISTERED)
        io_uring_prep_read(sqe, file, request->buffer, size, request->offset);
    else
        io_uring_prep_read_fixed(sqe, file, request->buffer, size, request->offset,
                                 way == POOL ? pinpool_uring_index(request->reg) : HAND_SLOT);
    io_uring_sqe_set_data(sqe, request);
}

static struct request *finish_read(enum way way, struct io_uring_cqe *cqe, size_t size)
{
    struct request *request = io_uring_cqe_get_data(cqe);

    need(cqe->res, "read");
    if ((size_t)cqe->res != size ||
        *(uint64_t *)(request->buffer + size - BLOCK) != request->offset + size - BLOCK)
        give_up("read", "the bytes are not the file's");
    io_uring_cqe_seen(&ring, cqe);
    if (way == POOL)
        need_of_pool(pinpool_deregister(request->reg));
    return request;
}

static double cpu_us(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e3;
}

static double us_for_a_read(enum way way, struct work work)
{
    struct request requests[MOST_IN_FLIGHT];
    double start = cpu_us();
    unsigned started = 0;

    for (; started < work.in_flight; started++) {
        requests[started].buffer = memory + started * work.size;
        start_read(way, &requests[started], work.size);
    }
    for (unsigned finished = 0; finished < work.reads;) {
        need(io_uring_submit_and_wait(&ring, 1), "submit");
        for (struct io_uring_cqe *cqe; io_uring_cq_ready(&ring); finished++) {
            need(io_uring_peek_cqe(&ring, &cqe), "reap");
            struct request *request = finish_read(way, cqe, work.size);
            if (started++ < work.reads)
                start_read(way, request, work.size);
        }
        if (way == POOL)
            need_of_pool(pinpool_progress(pool));
    }
    return (cpu_us() - start) / work.reads;
}

static void print_row(struct work work)
{
    double us[WAYS][ROUNDS];
    double ratios[BY_HAND][ROUNDS];

    need_of_pool(pinpool_flush(pool, NULL, SIZE_MAX));
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = round; turn < round + WAYS; turn++)
            us[turn % WAYS][round] = us_for_a_read(turn % WAYS, work);
        for (int way = 0; way < BY_HAND; way++)
            ratios[way][round] = us[way][round] / us[BY_HAND][round];
    }
    printf("| %4zu | %9u | %12.2f | %7.2f | %7.2f | %19.2f | %11.2f |\n", work.size >> 10,
           work.in_flight, median(us[UNREGISTERED], ROUNDS), median(us[POOL], ROUNDS),
           median(us[BY_HAND], ROUNDS), median(ratios[UNREGISTERED], ROUNDS),
           median(ratios[POOL], ROUNDS));
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    static const struct work works[] = {
        {4 << 10, MOST_IN_FLIGHT, 1024}, {128 << 10, MOST_IN_FLIGHT, 128}, {1 << 20, 2, 24}};
    struct iovec table[1 + POOL_SLOTS] = {0};

    memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    need(memory == MAP_FAILED ? -errno : 0, "map the buffers");
    madvise(memory, MEMORY_SIZE, MADV_NOHUGEPAGE);
    create_file(argc > 1 ? argv[1] : ".");
    need(io_uring_queue_init(MOST_IN_FLIGHT, &ring, RING_FLAGS), "set up a ring with one issuer");
    table[HAND_SLOT] = (struct iovec){memory, MEMORY_SIZE};
    need(io_uring_register_buffers(&ring, table, 1 + POOL_SLOTS), "register by hand");
    const char *const params[] = {"monitor=hooks", NULL}; /* as for any ring of the caller's */
    need_of_pool(pinpool_uring_open_slots(&ring, HAND_SLOT + 1, POOL_SLOTS, params, &pool));

    puts("us of CPU time for one read\n\n"
         "|  KiB | In flight | Unregistered |    Pool | By hand | Unregistered / hand | Pool / "
         "hand |\n"
         "|-----:|----------:|-------------:|--------:|--------:|--------------------:|------------"
         ":|");
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        print_row(works[i]);
    need_of_pool(pinpool_close(pool));
    io_uring_queue_exit(&ring);
    return EXIT_SUCCESS;
}

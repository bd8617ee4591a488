/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/lending/bench.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALL_BUFFERS 64

pinpool_t *open_pool(const struct pinpool_device *device, const char *mpool)
{
    char total[64];
    const char *params[] = {mpool, total, "mpool_base_local_size=4", "pin=uring", NULL};
    pinpool_t *pool;

    (void)snprintf(total, sizeof total, "mpool_base_max_registered=%zu", ALL_BUFFERS * buffer_size);
    must(pinpool_open(device, params, &pool), "open a pool");
    return pool;
}

/* Small pages, as the kernel would charge a whole huge page for any part of it. */
static char *map_buffers(size_t count)
{
    char *buffers =
        mmap(NULL, count * buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    must(buffers == MAP_FAILED ? -errno : 0, "map the buffers");
    madvise(buffers, count * buffer_size, MADV_NOHUGEPAGE);
    return memset(buffers, 1, count * buffer_size);
}

/* Holding them all at once gets the whole share back, whoever has borrowed it. */
static void fill_share(pinpool_t *pool, char *buffers)
{
    pinpool_reg_t *held[SHARE];

    for (size_t i = 0; i < SHARE; i++)
        must(pinpool_register(pool, buffers + i * buffer_size, buffer_size, 0, &held[i]),
             "fill a sleeper's cache");
    for (size_t i = 0; i < SHARE; i++)
        must(pinpool_deregister(held[i]), "release");
}

static _Noreturn void sleep_on_full_cache(int socket, const char *mpool)
{
    pinpool_t *pool = open_pool(NULL, mpool);
    char *buffers = map_buffers(SHARE);
    char order;

    while (read(socket, &order, 1) == 1) {
        fill_share(pool, buffers);
        if (send(socket, &order, 1, MSG_NOSIGNAL) != 1)
            break;
    }
    _exit(pinpool_close(pool) != 0);
}

void job_start(struct job *job, const char *mpool)
{
    (void)fflush(stdout);
    for (int i = 0; i < SLEEPERS; i++) {
        int ends[2];
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? -errno : 0, "make a socket");
        job->sleepers[i] = fork();
        must(job->sleepers[i] < 0 ? -errno : 0, "fork");
        job->sockets[i] = ends[0];
        if (!job->sleepers[i]) {
            for (int k = 0; k <= i; k++)
                close(job->sockets[k]);
            sleep_on_full_cache(ends[1], mpool);
        }
        close(ends[1]);
    }
    job->pool = open_pool(NULL, mpool);
    job->buffers = map_buffers(ALL_BUFFERS);
    job_refill(job);
}

void job_refill(const struct job *job)
{
    for (int i = 0; i < SLEEPERS; i++) {
        char order = 0;
        if (send(job->sockets[i], &order, 1, MSG_NOSIGNAL) != 1 ||
            read(job->sockets[i], &order, 1) != 1)
            must(-EPIPE, "reach a sleeper");
    }
}

void job_end(const struct job *job)
{
    must(pinpool_close(job->pool), "close the pool");
    munmap(job->buffers, ALL_BUFFERS * buffer_size);
    for (int i = 0; i < SLEEPERS; i++) {
        close(job->sockets[i]);
        waitpid(job->sleepers[i], NULL, 0);
    }
}

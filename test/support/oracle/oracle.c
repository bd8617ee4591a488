/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/support/oracle/oracle.h"

#include <assert.h>
#include <errno.h>
#include <liburing.h>
#include <pinpool/uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define BATCH 32
#define MOST_PARAMS 16

struct oracle {
    pinpool_t *pool;
    pthread_mutex_t lock; /* the ring's queues and the sockets */
    struct io_uring *ring;
    int sockets[2];
};

static void destroy(struct oracle *oracle)
{
    close(oracle->sockets[0]);
    close(oracle->sockets[1]);
    free(oracle);
}

int oracle_open(const char *const *params, struct oracle **oracle)
{
    const char *all[MOST_PARAMS + 2] = {"pin=uring"};
    struct oracle *made = malloc(sizeof *made);

    if (!made)
        return -ENOMEM;
    *made = (struct oracle){.lock = PTHREAD_MUTEX_INITIALIZER, .sockets = {-1, -1}};
    for (size_t i = 0; params && params[i]; i++) {
        assert(i < MOST_PARAMS);
        all[i + 1] = params[i];
    }
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, made->sockets) != 0
                    ? -errno
                    : pinpool_open(NULL, all, &made->pool);
    if (error) {
        destroy(made);
        return error;
    }
    made->ring = pinpool_uring_ring(made->pool);
    *oracle = made;
    return 0;
}

int oracle_close(struct oracle *oracle)
{
    int error = pinpool_close(oracle->pool);

    if (error != -EBUSY)
        destroy(oracle);
    return error;
}

pinpool_t *oracle_pool(const struct oracle *oracle)
{
    return oracle->pool;
}

static uintptr_t next_page(uintptr_t address)
{
    return (address | ((uintptr_t)getpagesize() - 1)) + 1;
}

static int reap(struct oracle *oracle, unsigned count)
{
    int error = 0;

    while (count) {
        struct io_uring_cqe *completion;
        int result = io_uring_submit_and_wait(oracle->ring, 1);

        if (result < 0 && result != -EINTR)
            return result;
        for (; count && io_uring_peek_cqe(oracle->ring, &completion) == 0; count--) {
            if (!error && completion->res != sizeof(uint64_t))
                error = completion->res < 0 ? completion->res : -EIO;
            io_uring_cqe_seen(oracle->ring, completion);
        }
    }
    return error;
}

/* Judges up to BATCH pages, and moves *word past them. */
static int compare_batch(struct oracle *oracle, int slot, uintptr_t *word, uintptr_t end)
{
    const uint64_t *sent[BATCH];
    uint64_t received[BATCH];
    unsigned count = 0;

    for (; count < BATCH && *word < end; *word = next_page(*word)) {
        struct io_uring_sqe *request = io_uring_get_sqe(oracle->ring);

        sent[count] = (const uint64_t *)*word;
        io_uring_prep_write_fixed(request, oracle->sockets[0], sent[count++], sizeof(uint64_t), 0,
                                  slot);
        request->flags |= IOSQE_IO_LINK;
    }
    int error = reap(oracle, count);
    ssize_t length = recv(oracle->sockets[1], received, sizeof received, MSG_DONTWAIT);
    if (error || length != (ssize_t)(count * sizeof(uint64_t)))
        return error ? error : -EIO;
    for (unsigned i = 0; i < count; i++) {
        if (received[i] != *sent[i])
            return ORACLE_STALE;
    }
    return ORACLE_FRESH;
}

int oracle_compare(struct oracle *oracle, const pinpool_reg_t *reg, const void *addr, size_t length)
{
    uintptr_t word = (uintptr_t)addr;
    uintptr_t end = word + length;
    int verdict = ORACLE_FRESH;

    pthread_mutex_lock(&oracle->lock);
    while (verdict == ORACLE_FRESH && word < end)
        verdict = compare_batch(oracle, pinpool_uring_index(reg), &word, end);
    pthread_mutex_unlock(&oracle->lock);
    return verdict;
}

int oracle_check(struct oracle *oracle, const pinpool_reg_t *reg, void *addr, size_t length)
{
    static _Atomic uint64_t stamp = UINT64_C(0x5700000000000000);

    /* Relaxed, so that the oracle adds no ordering that would hide a race. */
    for (uintptr_t word = (uintptr_t)addr; word < (uintptr_t)addr + length; word = next_page(word))
        *(uint64_t *)word = atomic_fetch_add_explicit(&stamp, 1, memory_order_relaxed);
    return oracle_compare(oracle, reg, addr, length);
}

int oracle_try(struct oracle *oracle, void *addr, size_t length, unsigned flags)
{
    pinpool_reg_t *reg;
    int error = pinpool_register(oracle->pool, addr, length, flags | PINPOOL_LOCAL_WRITE, &reg);

    if (error)
        return error;
    int verdict = oracle_check(oracle, reg, addr, length);
    error = pinpool_deregister(reg);
    return error ? error : verdict;
}

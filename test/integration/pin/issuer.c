/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/pin/issuer.h"

#include <pthread.h>
#include <unistd.h>

void open_issuers_ring(struct io_uring *ring, unsigned more_flags)
{
    assert_ok(pinpool_close(open_pool(NULL))); /* skips where there is no io_uring */
    if (io_uring_queue_init(8, ring, RECOMMENDED_FLAGS | more_flags) != 0)
        skip_for_lack_of("io_uring on Linux 6.1");
}

int complete_one(struct io_uring *ring)
{
    struct io_uring_cqe *cqe;

    assert_true(io_uring_submit_and_wait(ring, 1) >= 0);
    assert_int_equal(io_uring_wait_cqe(ring, &cqe), 0);
    int result = cqe->res;
    io_uring_cqe_seen(ring, cqe);
    return result;
}

void assert_sends(pinpool_t *pool, char *memory)
{
    static _Atomic uint64_t sends;
    struct io_uring *ring = pinpool_uring_ring(pool);
    pinpool_reg_t *reg = hold(pool, memory, BUFFER);
    uint64_t sent = ++sends, received = 0;
    int ends[2];

    assert_return_code(pipe(ends), errno);
    memcpy(memory, &sent, sizeof sent);
    io_uring_prep_write_fixed(io_uring_get_sqe(ring), ends[1], memory, sizeof sent, 0,
                              pinpool_uring_index(reg));
    assert_int_equal(complete_one(ring), sizeof sent);
    assert_int_equal(read(ends[0], &received, sizeof received), sizeof received);
    assert_int_equal(received, sent);
    close(ends[0]);
    close(ends[1]);
    assert_ok(pinpool_deregister(reg));
}

static void *run(void *function)
{
    (*(void (**)(void))function)();
    return NULL;
}

void run_on_thread(void (*function)(void))
{
    pthread_t thread;

    setenv("CMOCKA_TEST_ABORT", "1", 1);
    assert_int_equal(pthread_create(&thread, NULL, run, (void *)&function), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    unsetenv("CMOCKA_TEST_ABORT");
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* What a thread of the stress test does. Anything wrong ends the process with a message. */
#ifndef PP_TEST_STRESS_ACTIONS_H
#define PP_TEST_STRESS_ACTIONS_H

#include "test/stress/files.h"
#include "test/support/oracle/oracle.h"

#include <stdbool.h>
#include <unistd.h>

#define OWN_BUFFERS 4
#define SHARED_BUFFERS 16
#define SHARED_BUFFER_SIZE ((size_t)32 << 10)
#define MAILBOXES 4
#define THREADS 4
#define LANE_SIZE ((size_t)getpagesize() * 2)

enum buffer_kind { BUFFER_MAPPED, BUFFER_MALLOCED, BUFFER_FROM_POOL, BUFFER_KINDS };

struct buffer {
    char *base; /* NULL if there is none */
    size_t length;
    enum buffer_kind kind;
};

struct world {
    struct oracle *oracle;
    const char *const *params;
    bool report_releases;
    bool has_hooks;
    char *lanes;                         /* one for each thread, side by side */
    _Atomic(char *) neighbours[THREADS]; /* each thread's newest buffer, which may be gone */
    char *shared;                        /* SHARED_BUFFERS of them, which nobody writes or unmaps */
    struct file files[THREADS];          /* one for each thread */
    _Atomic(pinpool_reg_t *) mailboxes[MAILBOXES];
    _Atomic uint64_t checks;
    _Atomic uint64_t forks;
};

struct actor {
    struct world *world;
    size_t number;
    uint64_t random;
    struct buffer buffers[OWN_BUFFERS];
    pinpool_channel_t *channel; /* or NULL */
    int channel_fd;
};

void act(struct actor *actor);
void fork_a_child(struct actor *actor);
void drop_buffers(struct actor *actor);
void expect_ok(int result, const char *what);

#endif

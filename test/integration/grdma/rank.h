/* SPDX-License-Identifier: BSD-3-Clause */
/* A process with a pool of real pins. It sleeps in read() except while it does as it is told. */
#ifndef PP_TEST_INTEGRATION_GRDMA_RANK_H
#define PP_TEST_INTEGRATION_GRDMA_RANK_H

#include "test/integration/grdma/scene.h"

enum rank_order {
    RANK_TOUCH,   /* register that many buffers of one unit, releasing each at once */
    RANK_HOLD,    /* register one buffer of that many units, and keep it */
    RANK_RELEASE, /* the one that is held */
    RANK_COMPUTE, /* answer, then spin until killed */
    RANK_REPORT,
    RANK_CLOSE
};

struct rank_report {
    int result;
    unsigned warnings;
    uint64_t kernel_bytes; /* VmPin and VmLck */
    struct pinpool_stats stats;
};

struct rank {
    pid_t pid;
    int socket;
};

/* Small enough for a locked-memory limit of 8 MiB. */
#define RANK_SMALL_UNIT (64 * KIB)

/* In bytes. It must not change while a rank lives. */
extern size_t rank_unit;

/* One of four that share 64 units. param is NULL or one more; prepare is NULL or runs first in the
   new process. */
struct rank rank_start(const char *param, void (*prepare)(void));
struct rank_report rank_do(const struct rank *rank, enum rank_order order, size_t count);
/* By the kernel's account, in units. */
size_t rank_pinned(const struct rank *rank);
void rank_close(const struct rank *rank);
void rank_kill(const struct rank *rank);

#endif

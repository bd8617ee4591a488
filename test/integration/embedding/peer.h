/* SPDX-License-Identifier: BSD-3-Clause */
/* Two processes with 8 MiB of a device between them: the program, and a peer that wants its half.
 */
#ifndef PP_TEST_INTEGRATION_EMBEDDING_PEER_H
#define PP_TEST_INTEGRATION_EMBEDDING_PEER_H

#include "test/integration/embedding/program.h"
#include "test/support/fake_device.h"

#include <semaphore.h>
#include <sys/types.h>

struct peer {
    pid_t pid;
    sem_t *go;
};

pinpool_t *member_open(struct fake_device *fake, const char *device);
/* Caches 7 MiB, which is all that the peer's floor leaves. */
void member_fill_cache(pinpool_t *pool, char *memory);

/* The peer does nothing until one of the next two calls. It has no deadline. */
struct peer peer_start(const char *device);
void peer_let_ask(struct peer peer);
void peer_require_served(struct peer peer);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Pieces of work that should leave nothing behind. They end the process if a call goes wrong. */
#ifndef PP_TEST_INTEGRATION_LEAKS_WORKLOAD_H
#define PP_TEST_INTEGRATION_LEAKS_WORKLOAD_H

#include <pinpool.h>

/* Opens a pool, uses every kind of registration and block, and closes it with some left over. */
void live_one_pool(const char *const *params);

/* Starts a thread that hits, misses, fails a call, and ends holding a registration, which the
   calling thread then releases. */
void live_one_thread(pinpool_t *pool);

/* Maps, registers, releases and unmaps a buffer. */
void live_one_buffer(pinpool_t *pool);

#endif

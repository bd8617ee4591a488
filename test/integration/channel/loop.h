/* SPDX-License-Identifier: BSD-3-Clause */
/* The test's one channel, driven as an event loop would drive it. */
#ifndef PP_TEST_INTEGRATION_CHANNEL_LOOP_H
#define PP_TEST_INTEGRATION_CHANNEL_LOOP_H

#include "test/support/testing.h"

extern pinpool_channel_t *channel;
extern int channel_fd;

void open_channel(pinpool_t *on);
void close_channel(void);

bool is_readable(void);
void await_readable(void);
/* For a request that cannot be a hit. */
void submit_miss(const void *address, size_t length, unsigned flags, void *context);
int try_collect(void);
/* Waits on the descriptor for the next completion. */
struct pinpool_completion collect(void);
/* Submits, and collects if it must. Nothing else may be outstanding. */
pinpool_reg_t *obtain(const void *address, size_t length, unsigned flags);

#endif

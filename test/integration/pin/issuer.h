/* SPDX-License-Identifier: BSD-3-Clause */
/* For tests on rings that only one thread may call. */
#ifndef PP_TEST_INTEGRATION_PIN_ISSUER_H
#define PP_TEST_INTEGRATION_PIN_ISSUER_H

#include "test/integration/pin/fixture.h"

#include <liburing.h>
#include <pinpool/uring.h>

#define RECOMMENDED_FLAGS (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN)

/* A ring with those flags and more. */
void open_issuers_ring(struct io_uring *ring, unsigned more_flags);
/* Submits, and gives the result of the next completion. */
int complete_one(struct io_uring *ring);
/* Registers BUFFER bytes, sends from their pins, and releases them. */
void assert_sends(pinpool_t *pool, char *memory);
/* Runs a function to its end on a new thread, where a failed assertion ends the program. */
void run_on_thread(void (*function)(void));

#endif

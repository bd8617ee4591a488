/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the fixture's device as slow as a test likes: its calls stay blocked until they are let go.
   A call on the test's own thread fails the test, since that thread stands for the event loop. */
#ifndef PP_TEST_INTEGRATION_CHANNEL_SLOW_H
#define PP_TEST_INTEGRATION_CHANNEL_SLOW_H

#include "test/integration/pool/fixture.h"

#define SLOW_TEST(name) cmocka_unit_test_setup_teardown(name, slow_set_up, slow_tear_down)

extern _Atomic int calls_to_block; /* the next that many */
extern _Atomic int blocked_calls;

int slow_set_up(void **state);
/* Also closes the channel. */
int slow_tear_down(void **state);

void let_calls_go(void);
/* From here on the test's thread may call the device, as a flush or a close does. */
void leave_the_loop(void);

#endif

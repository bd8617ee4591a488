/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/channel/slow.h"

#include "test/integration/channel/loop.h"

#include <pthread.h>

_Atomic int calls_to_block;
_Atomic int blocked_calls;

static _Atomic unsigned times_let_go;
static pthread_t loop_thread;
static bool is_in_the_loop;
static unsigned calls_in_the_loop;

static void on_call(struct fake_device *device)
{
    unsigned before = times_let_go;

    (void)device;
    if (pthread_equal(pthread_self(), loop_thread)) {
        calls_in_the_loop += is_in_the_loop;
    } else if (calls_to_block-- > 0) {
        blocked_calls++;
        while (times_let_go == before)
            sleep_ms(1);
        blocked_calls--;
    }
}

void let_calls_go(void)
{
    calls_to_block = 0;
    times_let_go++;
}

void leave_the_loop(void)
{
    is_in_the_loop = false;
}

int slow_set_up(void **state)
{
    int error = fixture_set_up(state);

    fake.on_call = on_call;
    loop_thread = pthread_self();
    is_in_the_loop = true;
    calls_in_the_loop = 0;
    return error;
}

int slow_tear_down(void **state)
{
    let_calls_go();
    leave_the_loop();
    close_channel();
    if (calls_in_the_loop)
        print_error("the loop's thread called the device %u times\n", calls_in_the_loop);
    return fixture_tear_down(state) || calls_in_the_loop;
}

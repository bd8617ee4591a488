/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/channel/loop.h"

#include <poll.h>

#define DEADLINE_MS 60000

pinpool_channel_t *channel;
int channel_fd;

void open_channel(pinpool_t *on)
{
    assert_ok(pinpool_channel_open(on, &channel, &channel_fd));
}

void close_channel(void)
{
    assert_ok(pinpool_channel_close(channel));
    channel = NULL;
}

bool is_readable(void)
{
    return poll(&(struct pollfd){channel_fd, POLLIN, 0}, 1, 0) == 1;
}

void await_readable(void)
{
    assert_int_equal(poll(&(struct pollfd){channel_fd, POLLIN, 0}, 1, DEADLINE_MS), 1);
}

void submit_miss(const void *address, size_t length, unsigned flags, void *context)
{
    pinpool_reg_t *reg = NULL;

    assert_int_equal(pinpool_submit(channel, address, length, flags, context, &reg), -EINPROGRESS);
    assert_null(reg);
}

int try_collect(void)
{
    return pinpool_collect(
        channel, &(struct pinpool_completion){sizeof(struct pinpool_completion), .error = 0});
}

struct pinpool_completion collect(void)
{
    struct pinpool_completion done = {.struct_size = sizeof done};
    int error;

    do {
        await_readable();
        error = pinpool_collect(channel, &done);
    } while (error == -EAGAIN);
    assert_ok(error);
    assert_int_equal(done.error == 0, done.message[0] == '\0');
    return done;
}

pinpool_reg_t *obtain(const void *address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg = NULL;
    int error = pinpool_submit(channel, address, length, flags, NULL, &reg);

    if (error != -EINPROGRESS) {
        assert_ok(error);
        return reg;
    }
    struct pinpool_completion done = collect();
    assert_string_equal(done.message, "");
    return done.reg;
}

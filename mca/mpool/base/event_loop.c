/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * With the poll method, a base's only descriptors are those of a pipe for signals. libevent does
 * not tell their numbers, and calls exit() if it cannot create them. So a pipe is made and closed
 * just before: that shows that there is room for one, and which numbers it will get.
 */
#include "mca/mpool/base/event_loop.h"

#include "opal/util/fork.h"
#include "opal/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct event_config *polling_config(void)
{
    struct event_config *config = event_config_new();

    if (!config)
        return NULL;
    if (event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV) == 0 &&
        event_config_avoid_method(config, "epoll") == 0)
        return config;
    event_config_free(config);
    return NULL;
}

/* Another thread may have taken the numbers in between. */
static bool is_like_libevents_pipe(const int ends[2])
{
    struct stat reader;
    struct stat writer;

    return fstat(ends[0], &reader) == 0 && fstat(ends[1], &writer) == 0 &&
           S_ISFIFO(reader.st_mode) && reader.st_ino == writer.st_ino &&
           fcntl(ends[0], F_GETFL) == (O_RDONLY | O_NONBLOCK) &&
           fcntl(ends[1], F_GETFL) == (O_WRONLY | O_NONBLOCK);
}

int pp_event_loop_create(struct pp_event_loop *loop)
{
    struct event_config *config = polling_config();
    int ends[2];

    if (!config)
        return pp_fail(-ENOMEM, "out of memory for an event loop");
    if (pipe2(ends, O_CLOEXEC) != 0) {
        int error = errno;
        event_config_free(config);
        return pp_fail(-error, "cannot create a pipe for an event loop: %s", strerror(error));
    }
    close(ends[0]);
    close(ends[1]);
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop->base)
        return pp_fail(-ENOMEM, "out of memory for an event loop");

    bool identified = is_like_libevents_pipe(ends);
    for (int end = 0; end < 2; end++)
        loop->signal_pipe[end] = identified && pp_fork_borrow_fd(ends[end]) ? ends[end] : -1;
    return 0;
}

void pp_event_loop_destroy(struct pp_event_loop *loop)
{
    pp_fork_disown_fd(loop->signal_pipe[0]);
    pp_fork_disown_fd(loop->signal_pipe[1]);
    event_base_free(loop->base);
}

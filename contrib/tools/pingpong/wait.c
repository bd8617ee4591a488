/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/wait.h"

#include "contrib/tools/pingpong/failure.h"

#include <event2/event.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

struct watch {
    struct event *event;
    bool is_ready;
};

/* A forked child must not share its parent's. */
static struct event_base *own_base(void)
{
    static struct event_base *base;
    static pid_t owner;

    if (!base)
        base = event_base_new();
    else if (owner != getpid() && event_reinit(base) != 0)
        return NULL;
    owner = getpid();
    return base;
}

static void note_ready(evutil_socket_t fd, short what, void *watch)
{
    (void)fd;
    ((struct watch *)watch)->is_ready = what & EV_READ;
}

int wait_for_input(const int *fds, size_t count, int milliseconds)
{
    const struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000L};
    struct event_base *base = own_base();
    struct watch *watches = calloc(count, sizeof *watches);
    bool works = base && watches;
    int result = -ETIMEDOUT;

    for (size_t i = 0; works && i < count; i++) {
        watches[i].event =
            event_new(base, fds[i], fds[i] < 0 ? 0 : EV_READ, note_ready, &watches[i]);
        works = watches[i].event &&
                event_add(watches[i].event, milliseconds < 0 ? NULL : &timeout) == 0;
    }
    if (!works || event_base_loop(base, EVLOOP_ONCE) < 0)
        result = fail_to("wait for the peer");
    for (size_t i = count; watches && i--;) {
        result = watches[i].is_ready ? (int)i : result;
        if (watches[i].event)
            event_free(watches[i].event);
    }
    free(watches);
    return result;
}

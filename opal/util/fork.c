/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/fork.h"

#include "opal/util/compiler.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

typedef void (*reset_fn)(void);

unsigned pp_fork_generation;

/* Each slot changes in one atomic step, so both tables are whole at any instant of a fork. */
static _Atomic(reset_fn) resets[32];
static _Atomic int owned_fds_plus_one[4096];

static void in_child(void)
{
    int saved_errno = errno;

    pp_fork_generation++;
    for (size_t i = 0; i < PP_COUNT_OF(owned_fds_plus_one); i++) {
        if (owned_fds_plus_one[i])
            close(atomic_exchange(&owned_fds_plus_one[i], 0) - 1);
    }
    for (size_t i = 0; i < PP_COUNT_OF(resets) && resets[i]; i++)
        atomic_load (&resets[i])();
    errno = saved_errno;
}

/* At load time, since a child must not inherit a pthread_once that another thread was inside. */
__attribute__((constructor)) static void install(void)
{
    pthread_atfork(NULL, NULL, in_child);
}

void pp_fork_on_child(reset_fn reset)
{
    for (size_t i = 0; i < PP_COUNT_OF(resets); i++) {
        reset_fn found = NULL;
        if (atomic_compare_exchange_strong(&resets[i], &found, reset) || found == reset)
            return;
    }
    PP_ASSERT(!"more modules with a reset than slots");
}

static bool replace_slot(int from, int to)
{
    for (size_t i = 0; i < PP_COUNT_OF(owned_fds_plus_one); i++) {
        int expected = from;
        if (owned_fds_plus_one[i] == from &&
            atomic_compare_exchange_strong(&owned_fds_plus_one[i], &expected, to))
            return true;
    }
    return false;
}

bool pp_fork_borrow_fd(int fd)
{
    return replace_slot(0, fd + 1);
}

int pp_fork_own_fd(int fd)
{
    if (fd < 0)
        return -errno;
    if (pp_fork_borrow_fd(fd))
        return fd;
    close(fd);
    return -EMFILE;
}

void pp_fork_disown_fd(int fd)
{
    if (fd >= 0)
        replace_slot(fd + 1, 0);
}

void pp_fork_close_fd(int fd)
{
    if (fd < 0)
        return;
    /* Forget first: a fork in between leaks a descriptor instead of closing a stranger's. */
    pp_fork_disown_fd(fd);
    close(fd);
}

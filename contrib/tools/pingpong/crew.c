/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/crew.h"

#include "contrib/tools/pingpong/wait.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a member that only lost its peer waits to be outdone by that peer's own story. */
#define GRACE_MS 1000

__attribute__((noreturn)) static void live_as(enum role role, const struct side *side)
{
    struct reply reply = {.last = true};

    reply.error =
        role == INITIATOR ? run_initiator(side) : run_responder(side, &reply.measurement.tally);
    (void)snprintf(reply.failure, sizeof reply.failure, "%s", failure());
    bool told = write(side->orders_fd, &reply, sizeof reply) == sizeof reply;
    exit(told ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* The child closes unwanted_fd; the parent, the side's channel. */
static int start_member(struct crew *crew, enum role role, struct side side, int unwanted_fd)
{
    pid_t parent = getpid();
    int orders[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, orders) != 0)
        return fail_to("create a socket");
    (void)fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
        for (size_t i = 0; i < crew->count; i++)
            close(crew->members[i].fd);
        close(orders[0]);
        if (unwanted_fd >= 0)
            close(unwanted_fd);
        side.orders_fd = orders[1];
        live_as(role, &side);
    }
    int error = pid < 0 ? fail_to("start a process") : 0;
    close(orders[1]);
    close(side.channel_fd);
    if (error)
        close(orders[0]);
    else
        crew->members[crew->count++] = (struct member){.pid = pid, .fd = orders[0]};
    return error;
}

static struct member *name_newest(struct crew *crew, const char *name, size_t number)
{
    struct member *member = &crew->members[crew->count - 1];

    (void)snprintf(member->name, sizeof member->name, "%s %zu (process %d)", name, number + 1,
                   (int)member->pid);
    return member;
}

/* Gives the other end of its channel. */
static int start_responder(struct crew *crew, const char *name, size_t number, int *fd)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return fail_to("create a socket");
    struct side side = {.options = crew->options, .channel_fd = ends[1]};
    int error = start_member(crew, RESPONDER, side, ends[0]);
    if (!error)
        name_newest(crew, name, number);
    *fd = ends[0];
    return error;
}

static int start_pair(struct crew *crew, size_t number, int remote_fd)
{
    int late_fds[MAX_LATE_PEERS] = {0};
    struct side side = {.options = crew->options, .channel_fd = remote_fd, .late_fds = late_fds};
    int error = remote_fd < 0 ? start_responder(crew, "responder", number, &side.channel_fd) : 0;

    while (!error && number == 0 && side.late_count < crew->options->late_peers) {
        error = start_responder(crew, "late peer", side.late_count, &late_fds[side.late_count]);
        side.late_count += !error;
    }
    if (!error)
        error = start_member(crew, INITIATOR, side, -1);
    if (!error)
        crew->initiators[number] = name_newest(crew, "initiator", number);
    for (size_t i = 0; i < side.late_count; i++)
        close(late_fds[i]);
    return error;
}

int crew_start(struct crew *crew, const struct options *options, int remote_fd)
{
    int error = 0;

    crew->options = options;
    crew->count = 0;
    for (size_t i = 0; !error && i < options->pairs; i++)
        error = start_pair(crew, i, remote_fd);
    return error;
}

/* Returns its wait status. */
static int reap(struct member *member)
{
    int status = 0;

    while (waitpid(member->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(member->fd);
    member->fd = -1;
    return status;
}

void crew_end(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->members[i].fd >= 0)
            kill(crew->members[i].pid, SIGKILL);
    }
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->members[i].fd >= 0)
            reap(&crew->members[i]);
    }
}

void crew_order(const struct member *initiator, struct order order)
{
    /* If it has gone, waiting for the reply tells why. */
    send(initiator->fd, &order, sizeof order, 0);
}

static bool has_reply_and_goes_on(const struct member *member)
{
    struct reply reply;

    return recv(member->fd, &reply, sizeof reply, MSG_PEEK | MSG_DONTWAIT) == sizeof reply &&
           !reply.last;
}

/* The awaited member if it has replied, or any that has ended; NULL after so long. */
static struct member *poll_members(struct crew *crew, const struct member *awaited, int wait_ms)
{
    int fds[MAX_MEMBERS];

    for (size_t i = 0; i < crew->count; i++)
        fds[i] = crew->members[i].fd;
    for (int ready; (ready = wait_for_input(fds, crew->count, wait_ms)) >= 0; fds[ready] = -1) {
        if (&crew->members[ready] == awaited || !has_reply_and_goes_on(&crew->members[ready]))
            return &crew->members[ready];
    }
    return NULL;
}

static int take_reply(const struct crew *crew, struct member *member, struct reply *reply)
{
    ssize_t length = read(member->fd, reply, sizeof *reply);

    /* An order that it never read shows once, as an error, ahead of what it wrote. */
    if (length < 0)
        length = read(member->fd, reply, sizeof *reply);
    if (length == sizeof *reply && !reply->last)
        return 0;
    int status = reap(member);
    if (WIFSIGNALED(status))
        return FAIL(-ECHILD, "%s died: %s", member->name, strsignal(WTERMSIG(status)));
    if (length == sizeof *reply && reply->error && crew->count == 1)
        return FAIL(reply->error, "%s", reply->failure);
    if (length == sizeof *reply && reply->error)
        return FAIL(reply->error, "%s: %s", member->name, reply->failure);
    if (length != sizeof *reply || WEXITSTATUS(status) != 0)
        return FAIL(-ECHILD, "%s ended with status %d", member->name, WEXITSTATUS(status));
    return 0;
}

static int find_first_cause(struct crew *crew, int error)
{
    struct member *member;
    struct reply reply;

    while (error == -ECONNRESET && crew->count > 1 &&
           (member = poll_members(crew, NULL, GRACE_MS))) {
        int other = take_reply(crew, member, &reply);
        error = other ? other : error;
    }
    return error;
}

/* A member that is stopped while nobody expects a message of it would be waited for for ever. */
static int check_none_is_stopped(const struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        const struct member *member = &crew->members[i];
        siginfo_t state = {0};
        if (member->fd >= 0 &&
            waitid(P_PID, (id_t)member->pid, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
            state.si_pid)
            return FAIL(-ETIMEDOUT, "%s is stopped, and silent (see --timeout)", member->name);
    }
    return 0;
}

int crew_await_reply(struct crew *crew, struct member *awaited, struct reply *reply)
{
    for (uint64_t silence = 0;;) {
        struct member *member = poll_members(crew, awaited, WAIT_MS);
        int error = 0;
        if (member)
            error = take_reply(crew, member, reply);
        else if (++silence % crew->options->timeout == 0)
            error = check_none_is_stopped(crew);
        if (error)
            return find_first_cause(crew, error);
        if (member == awaited)
            return 0;
    }
}

int crew_finish(struct crew *crew)
{
    struct reply reply;
    int error = 0;

    for (size_t i = 0; i < crew->options->pairs; i++)
        crew_order(crew->initiators[i], (struct order){.kind = ORDER_FINISH});
    for (size_t i = 0; !error && i < crew->count; i++) {
        if (crew->members[i].fd >= 0)
            error = crew_await_reply(crew, &crew->members[i], &reply);
    }
    return error;
}

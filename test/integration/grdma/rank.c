/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/grdma/rank.h"

#include "test/support/footprint/footprint.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define REGION_UNITS 64

struct request {
    enum rank_order order;
    size_t count;
};

struct worker {
    pinpool_t *pool;
    char *touched;
    char *large;
    pinpool_reg_t *held;
};

size_t rank_unit;

static char *map_region(void)
{
    char *region = mmap(NULL, REGION_UNITS * rank_unit, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    child_require(region != MAP_FAILED);
    return region;
}

static int touch(const struct worker *worker, size_t count)
{
    int error = 0;

    for (size_t i = 0; i < count && !error; i++) {
        pinpool_reg_t *reg;
        error = pinpool_register(worker->pool, worker->touched + i * rank_unit, rank_unit,
                                 PINPOOL_LOCAL_WRITE, &reg);
        if (!error)
            error = pinpool_deregister(reg);
    }
    return error;
}

static int obey(struct worker *worker, struct request request)
{
    switch (request.order) {
    case RANK_TOUCH:
        return touch(worker, request.count);
    case RANK_HOLD:
        return pinpool_register(worker->pool, worker->large, request.count * rank_unit,
                                PINPOOL_LOCAL_WRITE, &worker->held);
    case RANK_RELEASE:
        return pinpool_deregister(worker->held);
    case RANK_CLOSE:
        return pinpool_close_force(worker->pool);
    default:
        return 0;
    }
}

static _Noreturn void serve(int socket, const char *param)
{
    struct worker worker = {.touched = map_region(), .large = map_region()};
    struct request request;
    char total[64];

    (void)snprintf(total, sizeof total, "mpool_base_max_registered=%zu", 64 * rank_unit);
    /* The kernel shows root's pins only for these two. */
    const char *pin = getenv("PINPOOL_TEST_GUEST") ? "pin=verbs" : "pin=mlock";
    const char *deadline = param && strstr(param, "deadline") ? param : SCENE_LONG_DEADLINE;
    child_require(
        pinpool_open(NULL,
                     PARAMS(scene.directory_param, pin, "mpi_leave_pinned=true", total,
                            "mpool_base_local_size=4", deadline, deadline == param ? NULL : param),
                     &worker.pool) == 0);
    while (read(socket, &request, sizeof request) == sizeof request) {
        struct rank_report report = {.result = obey(&worker, request),
                                     .stats.struct_size = sizeof report.stats};
        struct footprint footprint = footprint_take(NULL);
        report.warnings = scene.warnings;
        report.kernel_bytes = footprint.pinned_bytes + footprint.locked_bytes;
        child_require(request.order == RANK_CLOSE ||
                      pinpool_get_stats(worker.pool, &report.stats) == 0);
        child_require(write(socket, &report, sizeof report) == sizeof report);
        if (request.order == RANK_CLOSE)
            _exit(0);
        for (volatile bool computing = request.order == RANK_COMPUTE; computing;)
            ;
    }
    _exit(1);
}

struct rank rank_start(const char *param, void (*prepare)(void))
{
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    struct rank rank = {scene_fork(), sockets[0]};
    close(sockets[rank.pid ? 1 : 0]);
    if (!rank.pid) {
        if (prepare)
            prepare();
        serve(sockets[1], param);
    }
    rank_do(&rank, RANK_REPORT, 0);
    return rank;
}

struct rank_report rank_do(const struct rank *rank, enum rank_order order, size_t count)
{
    struct request request;
    struct rank_report report;

    memset(&request, 0, sizeof request);
    request.order = order;
    request.count = count;
    assert_int_equal(send(rank->socket, &request, sizeof request, MSG_NOSIGNAL), sizeof request);
    assert_int_equal(read(rank->socket, &report, sizeof report), sizeof report);
    return report;
}

size_t rank_pinned(const struct rank *rank)
{
    return rank_do(rank, RANK_REPORT, 0).kernel_bytes / rank_unit;
}

void rank_close(const struct rank *rank)
{
    assert_int_equal(rank_do(rank, RANK_CLOSE, 0).result, 0);
    assert_int_equal(scene_wait(rank->pid), 0);
    close(rank->socket);
}

void rank_kill(const struct rank *rank)
{
    scene_kill(rank->pid);
    close(rank->socket);
}

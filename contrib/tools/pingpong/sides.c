/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/sides.h"

#include "opal/util/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where the budget is larger, filling it would take too much of the machine's memory. */
#define MOST_FILLER_BYTES ((size_t)256 << 20)
#define FILLER_PIECES 32

#define ROUNDS_WITH_LATE_PEER 2

static void list_monitors(const pinpool_t *pool, char *list, size_t size)
{
    struct pinpool_monitor_info monitor = {.struct_size = sizeof monitor};

    for (size_t i = 0; pinpool_get_monitor(pool, i, &monitor) == 0; i++) {
        size_t used = strlen(list);
        if (!monitor.reason)
            (void)snprintf(list + used, size - used, "%s%s", used ? "," : "", monitor.name);
    }
}

static void describe(const struct endpoint *endpoint, struct setup *setup)
{
    struct pinpool_info info = {.struct_size = sizeof info};
    struct pinpool_stats stats = pool_stats(endpoint->pool);

    pinpool_get_info(endpoint->pool, &info);
    (void)snprintf(setup->mpool, sizeof setup->mpool, "%s", info.mpool);
    (void)snprintf(setup->pin, sizeof setup->pin, "%s",
                   endpoint->transport->carrier == CARRIER_RDMA ? "verbs" : info.pin);
    (void)snprintf(setup->device, sizeof setup->device, "%s",
                   info.device->rdma_name ? info.device->rdma_name : "");
    (void)snprintf(setup->transport, sizeof setup->transport, "%s", endpoint->transport->name);
    list_monitors(endpoint->pool, setup->monitors, sizeof setup->monitors);
    setup->caching = info.caching;
    setup->limit_bytes = stats.limit_bytes;
    setup->limit_registrations = stats.limit_registrations;
}

/* Registers and releases fresh memory until the pool has to evict, and returns that memory. */
static char *fill_cache(pinpool_t *pool, bool *full)
{
    struct pinpool_stats before = pool_stats(pool);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    bool bytes_bind = before.limit_bytes < MOST_FILLER_BYTES;
    bool count_binds = before.limit_registrations < MOST_FILLER_BYTES / page;
    size_t piece = bytes_bind ? PP_MAX(before.limit_bytes / FILLER_PIECES / page, 1) * page : page;
    size_t size = bytes_bind ? before.limit_bytes / page * page + piece : MOST_FILLER_BYTES;
    char *filler = bytes_bind || count_binds ? aligned_alloc(page, size) : NULL;

    *full = false;
    for (size_t done = 0; filler && !*full && done + piece <= size; done += piece) {
        pinpool_reg_t *reg;
        if (pinpool_register(pool, filler + done, piece, 0, &reg) != 0)
            break;
        pinpool_deregister(reg);
        *full = pool_stats(pool).evictions > before.evictions;
    }
    return filler;
}

static int open_link(struct link *link, struct endpoint *endpoint, const struct side *side, int fd,
                     enum role role)
{
    struct channel channel;
    int error = channel_init(&channel, fd, side->options->timeout);

    /* A late peer's turn comes when it comes. */
    if (!error && role == RESPONDER && side->options->action == RUN_HERE)
        channel_wait(&channel);
    return error ? error : link_open(link, endpoint, &channel, role);
}

static int contact_late_peer(struct initiator *initiator, const struct side *side, int fd,
                             const struct order *order, struct reply *reply)
{
    struct link *first = initiator->link;
    struct link late = {0};
    char *filler = fill_cache(first->endpoint->pool, &reply->cache_was_full);
    int error = open_link(&late, first->endpoint, side, fd, INITIATOR);

    initiator->link = &late;
    if (!error)
        error = initiate(initiator, order->size, order->mode, ROUNDS_WITH_LATE_PEER,
                         &reply->measurement);
    if (!error)
        error = say_goodbye(&late);
    initiator->link = first;
    link_close(&late);
    free(filler);
    return error;
}

static int exchange(const struct side *side, const struct reply *reply, struct order *order)
{
    if (write(side->orders_fd, reply, sizeof *reply) == sizeof *reply &&
        read(side->orders_fd, order, sizeof *order) == sizeof *order)
        return 0;
    return FAIL(-EPIPE, "the process that prints has gone");
}

static int follow_orders(struct initiator *initiator, const struct side *side)
{
    struct reply reply = {0};
    struct order order;
    size_t contacted = 0;
    int error;

    describe(initiator->link->endpoint, &reply.setup);
    while ((error = exchange(side, &reply, &order)) == 0 && order.kind != ORDER_FINISH) {
        reply.measurement = (struct measurement){0};
        if (order.kind == ORDER_MEASURE)
            error = measure(initiator, order.size, order.mode, &reply.measurement);
        else if (contacted < side->late_count)
            error = contact_late_peer(initiator, side, side->late_fds[contacted++], &order, &reply);
        if (error)
            return error;
    }
    return error ? error : say_goodbye(initiator->link);
}

int run_initiator(const struct side *side)
{
    struct endpoint endpoint;
    struct link link = {0};
    /* Pairs differ in their contents, so that bytes of one are wrong in another. */
    struct initiator initiator = {side->options, &link, .seed = (uint64_t)getpid() << 40};
    int error = endpoint_open(&endpoint, side->options, side->channel_fd);

    if (!error)
        error = open_link(&link, &endpoint, side, side->channel_fd, INITIATOR);
    if (!error)
        error = follow_orders(&initiator, side);
    link_close(&link);
    buffers_free(&initiator.buffers);
    return endpoint_close(&endpoint, error);
}

int run_responder(const struct side *side, struct tally *total)
{
    struct endpoint endpoint;
    struct link link = {0};
    int error = endpoint_open(&endpoint, side->options, side->channel_fd);

    if (!error)
        error = open_link(&link, &endpoint, side, side->channel_fd, RESPONDER);
    if (!error)
        error = respond(&link, side->options, total);
    link_close(&link);
    return endpoint_close(&endpoint, error);
}

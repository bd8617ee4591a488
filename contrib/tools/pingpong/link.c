/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/link.h"

#include "contrib/tools/pingpong/failure.h"
#include "opal/util/compiler.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_BOUNCE_BUFFER ((size_t)256 << 10)

/* Two queues, whose rings hardware pins outside any pool, and two registrations. */
#define CONNECTION_OBJECTS ((size_t)4)
#define CONNECTION_BYTES ((size_t)32 << 10)
#define MOST_REFUSALS 8

static const struct transport *transport_for(const pinpool_t *pool)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    pinpool_get_info(pool, &info);
#if defined HAVE_VERBS && defined HAVE_RDMACM
    if (strcmp(info.pin, "verbs") == 0)
        return &verbs_transport;
#endif
#ifdef HAVE_URING
    if (strcmp(info.pin, "uring") == 0)
        return &uring_transport;
#endif
    return &socket_transport;
}

int try_pool(const struct options *options)
{
    pinpool_t *pool;

    mute_library(true);
    int error = pinpool_open(NULL, (const char *const *)options->params, &pool);
    if (!error)
        error = pinpool_close(pool);
    mute_library(false);
    return check_pool(error);
}

int endpoint_open(struct endpoint *endpoint, const struct options *options, int channel_fd)
{
    const char *const *params = (const char *const *)options->params;

    *endpoint = (struct endpoint){0};
    int error = check_pool(pinpool_open(NULL, params, &endpoint->pool));
    if (error)
        return error;
    endpoint->transport = transport_for(endpoint->pool);
    if (endpoint->transport->reopen)
        return endpoint->transport->reopen(endpoint, params, channel_fd);
    return 0;
}

int endpoint_close(struct endpoint *endpoint, int earlier_error)
{
    int error = endpoint->pool ? pinpool_close(endpoint->pool) : 0;

    if (endpoint->transport && endpoint->transport->close)
        endpoint->transport->close(endpoint);
    return earlier_error ? earlier_error : check_pool(error);
}

struct pinpool_stats pool_stats(pinpool_t *pool)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    pinpool_get_stats(pool, &stats);
    return stats;
}

/* A connection may need more than the reserve, and then the device refuses what the budget
   allows. Each refusal doubles the room that is asked for, which under grdma other processes give
   up too. If there is not so much, the reserve may still serve, so only the attempt can tell. */
bool make_room(pinpool_t *pool, unsigned refusals)
{
    if (refusals > MOST_REFUSALS)
        return false;
    if (refusals)
        pinpool_evict(pool);
    pinpool_reclaim(pool, CONNECTION_BYTES << refusals, CONNECTION_OBJECTS << refusals);
    return true;
}

int reserved_memory_open(pinpool_t *pool, size_t size, unsigned rights, void **memory,
                         pinpool_reg_t **reg)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return fail_to("map memory for a connection");
    madvise(pages, size, MADV_NOHUGEPAGE); /* io_uring would charge for all of a huge page */
    unsigned flags = rights | PINPOOL_RESERVED | PINPOOL_PERSIST;
    int error = -EAGAIN;
    for (unsigned refusals = 0; error == -EAGAIN && make_room(pool, refusals); refusals++)
        error = check_pool(pinpool_register(pool, pages, size, flags, reg));
    if (error) {
        munmap(pages, size);
        return error;
    }
    *memory = pages;
    return 0;
}

void reserved_memory_close(void *memory, pinpool_reg_t *reg)
{
    if (!memory)
        return;
    size_t size = pinpool_reg_length(reg);
    pinpool_deregister(reg);
    munmap(memory, size);
}

int link_open_bounce_buffer(struct link *link)
{
    pinpool_t *pool = link->endpoint->pool;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint64_t budget = pool_stats(pool).limit_bytes;
    size_t pages = PP_MAX(PP_MIN(budget / 4, LARGEST_BOUNCE_BUFFER) / page, 1);
    void *memory = NULL;
    int error;

    do {
        link->bounce_size = pages * page;
        error =
            reserved_memory_open(pool, pages * page, RECEIVE_RIGHTS, &memory, &link->bounce_reg);
        pages /= 2;
    } while ((error == -EAGAIN || error == -E2BIG) && pages);
    link->bounce = memory;
    return error;
}

void link_close_bounce_buffer(struct link *link)
{
    reserved_memory_close(link->bounce, link->bounce_reg);
    link->bounce = NULL;
}

static int send_hello(struct link *link, struct hello hello)
{
    encode(&hello, sizeof hello);
    return channel_write(&link->channel, &hello, sizeof hello);
}

static int receive_hello(struct link *link, struct hello *hello)
{
    int error = channel_read(&link->channel, hello, sizeof *hello);

    return error ? error : decode_hello(hello, link->endpoint->transport->carrier);
}

static int greet(struct link *link, struct hello own)
{
    const struct transport *transport = link->endpoint->transport;
    struct hello peer;
    int error = send_hello(link, own);

    if (!error)
        error = receive_hello(link, &peer);
    return error || !transport->connect ? error : transport->connect(link, &peer);
}

static int answer(struct link *link, struct hello own)
{
    const struct transport *transport = link->endpoint->transport;
    struct hello peer;
    int error = receive_hello(link, &peer);

    if (error == -EPROTO)
        send_hello(link, own); /* so that the peer can name the mismatch too */
    if (!error && transport->listen)
        error = transport->listen(link, &own);
    if (!error)
        error = send_hello(link, own);
    return error || !transport->accept ? error : transport->accept(link, &own);
}

int link_open(struct link *link, struct endpoint *endpoint, const struct channel *channel,
              enum role role)
{
    struct hello own = {.magic = PROTOCOL_MAGIC,
                        .version = PROTOCOL_VERSION,
                        .carrier = endpoint->transport->carrier};

    *link = (struct link){.endpoint = endpoint, .channel = *channel};
    return role == INITIATOR ? greet(link, own) : answer(link, own);
}

void link_close(struct link *link)
{
    if (link->endpoint && link->endpoint->transport->disconnect)
        link->endpoint->transport->disconnect(link);
    link_close_bounce_buffer(link);
    *link = (struct link){0};
}

/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/channel.h"

#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/wait.h"

#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int set_wait(int fd, int direction, uint64_t seconds)
{
    struct timeval wait = {.tv_sec = (time_t)seconds};

    return setsockopt(fd, SOL_SOCKET, direction, &wait, sizeof wait);
}

static void switch_on(int fd, int level, int option)
{
    int on = 1;

    setsockopt(fd, level, option, &on, sizeof on);
}

int channel_init(struct channel *channel, int fd, uint64_t timeout)
{
    *channel = (struct channel){fd, timeout};
    switch_on(fd, IPPROTO_TCP, TCP_NODELAY);
    if (set_wait(fd, SO_RCVTIMEO, WAIT_MS / 1000) || set_wait(fd, SO_SNDTIMEO, WAIT_MS / 1000))
        return fail_to("set a socket's timeout");
    return 0;
}

int fail_peer_gone(void)
{
    return FAIL(-ECONNRESET, "the peer has gone: it died, or gave up and said why on its side");
}

int fail_peer_silent(const struct channel *channel)
{
    return FAIL(-ETIMEDOUT, "the peer has been silent for %" PRIu64 " s (see --timeout)",
                channel->timeout);
}

int fail_stream(int error_number)
{
    if (error_number == 0 || error_number == ECONNRESET || error_number == EPIPE)
        return fail_peer_gone();
    errno = error_number;
    return fail_to("exchange bytes with the peer");
}

static int move_all(const struct channel *channel, char *next, size_t left, bool outward)
{
    uint64_t silence = 0;

    while (left) {
        ssize_t moved =
            outward ? send(channel->fd, next, left, 0) : recv(channel->fd, next, left, 0);
        if (moved > 0) {
            next += moved;
            left -= (size_t)moved;
            silence = 0;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return fail_stream(moved ? errno : 0);
        } else if (errno == EAGAIN && ++silence >= channel->timeout) {
            return fail_peer_silent(channel);
        }
    }
    return 0;
}

int channel_write(const struct channel *channel, const void *bytes, size_t length)
{
    return move_all(channel, (char *)bytes, length, true);
}

int channel_read(const struct channel *channel, void *bytes, size_t length)
{
    return move_all(channel, bytes, length, false);
}

void channel_wait(const struct channel *channel)
{
    wait_for_input(&channel->fd, 1, WAIT_FOR_EVER); /* if it fails, the read that follows waits */
}

static int start_listening(int fd, const struct addrinfo *where, uint64_t timeout)
{
    (void)timeout;
    switch_on(fd, SOL_SOCKET, SO_REUSEADDR);
    /* librdmacm finds no device for an IPv4 address in IPv6 form. */
    switch_on(fd, IPPROTO_IPV6, IPV6_V6ONLY);
    return bind(fd, where->ai_addr, where->ai_addrlen) || listen(fd, 1);
}

static int start_connection(int fd, const struct addrinfo *where, uint64_t timeout)
{
    return set_wait(fd, SO_SNDTIMEO, timeout) || connect(fd, where->ai_addr, where->ai_addrlen);
}

static int open_tcp(const char *action, const char *host, uint64_t port, uint64_t timeout,
                    int (*start)(int fd, const struct addrinfo *where, uint64_t timeout))
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    char service[24];
    int fd = -1;

    (void)snprintf(service, sizeof service, "%" PRIu64, port);
    int error = getaddrinfo(host, service, &hints, &found);
    if (error)
        return FAIL(-ENXIO, "cannot %s %.255s: %s", action, host, gai_strerror(error));
    for (const struct addrinfo *where = found; where && fd < 0; where = where->ai_next) {
        fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        bool failed = fd < 0 || start(fd, where, timeout) != 0;
        error = errno == EINPROGRESS ? ETIMEDOUT : errno;
        if (failed && fd >= 0) {
            close(fd);
            fd = -1;
        }
    }
    freeaddrinfo(found);
    if (fd < 0)
        return FAIL(-EIO, "cannot %s %.255s port %s: %s", action, host, service, strerror(error));
    return fd;
}

int tcp_listen(const char *host, uint64_t port)
{
    return open_tcp("listen on", host, port, 0, start_listening);
}

int tcp_connect(const char *host, uint64_t port, uint64_t timeout)
{
    return open_tcp("connect to", host, port, timeout, start_connection);
}

int tcp_accept(int listener)
{
    int fd;

    do
        fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    while (fd < 0 && (errno == EINTR || errno == ECONNABORTED));
    if (fd < 0)
        fd = fail_to("accept a connection");
    close(listener);
    return fd;
}

struct address own_address(int fd)
{
    struct address address = {.length = sizeof address.storage};

    getsockname(fd, (struct sockaddr *)&address.storage, &address.length);
    return address;
}

struct address peer_address(int fd)
{
    struct address address = {.length = sizeof address.storage};

    getpeername(fd, (struct sockaddr *)&address.storage, &address.length);
    return address;
}

void address_set_port(struct address *address, uint16_t port)
{
    if (address->storage.ss_family == AF_INET)
        ((struct sockaddr_in *)&address->storage)->sin_port = htons(port);
    if (address->storage.ss_family == AF_INET6)
        ((struct sockaddr_in6 *)&address->storage)->sin6_port = htons(port);
}

struct address_text address_format(const struct address *address)
{
    struct address_text result;
    char host[64] = "an unknown address";
    char port[8] = "0";

    getnameinfo((const struct sockaddr *)&address->storage, address->length, host, sizeof host,
                port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    bool has_port = strcmp(port, "0") != 0;
    (void)snprintf(result.text, sizeof result.text, "%s%s%s", host, has_port ? " port " : "",
                   has_port ? port : "");
    return result;
}

bool address_is_loopback(const struct address *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&address->storage;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&address->storage;

    if (address->storage.ss_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return address->storage.ss_family != AF_INET6 || IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
}

bool peer_is_on_this_host(int fd)
{
    struct address own = own_address(fd);
    struct address peer = peer_address(fd);

    address_set_port(&own, 0);
    address_set_port(&peer, 0);
    return address_is_loopback(&own) || memcmp(&own.storage, &peer.storage, own.length) == 0;
}

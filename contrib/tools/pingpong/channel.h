/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The stream socket between two sides. It carries the protocol, shows when the peer has gone, and
 * is the path of the messages themselves unless they go by RDMA.
 *
 * Silence is counted in waits of one second rather than against a clock, so that a run survives
 * being suspended as a whole.
 */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_CHANNEL_H
#define PP_CONTRIB_TOOLS_PINGPONG_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#define WAIT_MS 1000

struct channel {
    int fd;
    uint64_t timeout; /* in seconds */
};

struct address {
    struct sockaddr_storage storage;
    socklen_t length;
};

struct address_text {
    char text[96];
};

int channel_init(struct channel *channel, int fd, uint64_t timeout);
int channel_write(const struct channel *channel, const void *bytes, size_t length);
int channel_read(const struct channel *channel, void *bytes, size_t length);
/* Waits with no deadline until there is something to read, or the peer has gone. */
void channel_wait(const struct channel *channel);

/* -ECONNRESET and -ETIMEDOUT. */
int fail_peer_gone(void);
int fail_peer_silent(const struct channel *channel);
/* For a read or write that gave this errno, or 0 for the end of the stream. */
int fail_stream(int error_number);

/* These return a descriptor. tcp_accept() closes the listener. */
int tcp_listen(const char *host, uint64_t port);
int tcp_accept(int listener);
int tcp_connect(const char *host, uint64_t port, uint64_t timeout);

struct address own_address(int fd);
struct address peer_address(int fd);
void address_set_port(struct address *address, uint16_t port);
/* "192.0.2.1 port 18517", or without the port if that is 0. */
struct address_text address_format(const struct address *address);
/* True for a Unix socket too. */
bool address_is_loopback(const struct address *address);
bool peer_is_on_this_host(int fd);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the two sides say to each other: big-endian 64-bit words. Nothing here does I/O, and nothing
 * that a peer sent is used before it has passed through here.
 *
 *     initiator                 responder
 *     hello             ->
 *                       <-      hello
 *     batch             ->                      any number of times:
 *                       <-      READY             for each round:
 *     message           ->                          through the transport
 *                       <-      message
 *                       <-      tally
 *     batch of 0 rounds ->
 */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_PROTOCOL_H
#define PP_CONTRIB_TOOLS_PINGPONG_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#define MAX_SIZE (UINT64_C(16) << 30)
#define MAX_BUFFERS (UINT64_C(1) << 20)
#define MAX_ROUNDS (UINT64_C(1) << 32)

#define PROTOCOL_MAGIC UINT64_C(0x70696e67706f6e67) /* "pingpong" */
#define PROTOCOL_VERSION 1
#define READY 'R'

enum carrier { CARRIER_SOCKET, CARRIER_RDMA, CARRIER_COUNT };
enum mode { MODE_CACHED, MODE_UNCACHED, MODE_COPIED, MODE_COUNT };

struct hello {
    uint64_t magic;
    uint64_t version;
    uint64_t carrier;
    uint64_t port;  /* where the responder waits for an RDMA connection... */
    uint64_t token; /* ...and what that has to show */
};

struct batch {
    uint64_t rounds;
    uint64_t first_round; /* with seed, this decides the contents */
    uint64_t seed;
    uint64_t size;
    uint64_t buffers;
    uint64_t mode;
    uint64_t churn;
};

/* What one side saw in one batch. */
struct tally {
    uint64_t verified_bytes;
    uint64_t wrong_bytes;
    uint64_t hits;
    uint64_t misses;
    uint64_t evictions;
    uint64_t invalidations;
    uint64_t split;            /* refused sends and receives that a stream pinned in pieces */
    uint64_t bounced;          /* those that it copied, in part or whole */
    uint64_t reused_addresses; /* churned buffers that came back where they had been */
};

/* Over RDMA: where the receiver wants the next bytes of a message written. */
struct window {
    uint64_t address;
    uint64_t length;
    uint64_t key;
};

/* Turns any of these structs into the order of the wire, in place. */
void encode(void *message, size_t size);

/* Each turns what came off the wire into host order, in place, and checks it. */
int decode_hello(struct hello *hello, enum carrier own_carrier);
int decode_batch(struct batch *batch, uint64_t max_memory);
int decode_tally(struct tally *tally, const struct batch *batch);
int decode_window(struct window *window, uint64_t bytes_left);

/* What one side allocates for a batch that is within the limits above. */
uint64_t batch_memory(const struct batch *batch);
void tally_add(struct tally *sum, const struct tally *part);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the blob server and its client agree on. The client sends a request. The server answers with
 * RDMA writes into the client's buffer. The immediate data of the last has the request's tag and an
 * errno. All numbers are big-endian.
 */
#ifndef BLOBS_H
#define BLOBS_H

#include <stddef.h>
#include <stdint.h>

enum {
    BLOB_COUNT = 5,
    HUGE_BLOB = BLOB_COUNT - 1, /* it lies in huge pages, and the others on the heap */
    CLIENT_DEPTH = 8            /* the requests that one client may have unanswered */
};

static const size_t blob_sizes[BLOB_COUNT] = {1000, 70001, 300000, (1 << 20) + 17, 3 << 20};

struct blob_request {
    uint64_t address; /* of the client's buffer */
    uint32_t rkey;
    uint32_t blob;
    uint32_t offset;
    uint32_t length;
    uint16_t tag;
    uint16_t unused[3];
};

static inline uint32_t blob_answer(uint16_t tag, int error)
{
    return (uint32_t)tag << 16 | (uint16_t)error;
}

/* No two pages are alike, so bytes from a wrong one are noticed. */
static inline unsigned char blob_byte(size_t blob, size_t offset)
{
    uint64_t mixed = ((uint64_t)blob << 32 | offset) * UINT64_C(0x9e3779b97f4a7c15);

    return (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 56;
}

#endif

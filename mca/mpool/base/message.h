/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream's message: the caller's ranges, what sort of memory each is, and how to copy it. */
#ifndef PP_MCA_MPOOL_BASE_MESSAGE_H
#define PP_MCA_MPOOL_BASE_MESSAGE_H

#include "mca/mpool/base/pool.h"
#include "opal/util/pages.h"

#include <sys/uio.h>

enum pp_memory {
    PP_MEMORY_PRIVATE,    /* the monitors know it to be mapped and writable, so memcpy() is safe */
    PP_MEMORY_OTHER,      /* the kernel copies it, and gives an error where memcpy() would crash */
    PP_MEMORY_UNCOPYABLE, /* it is mapped, but the processor cannot reach it */
    PP_MEMORY_FOREIGN     /* the caller or a kind says that it is not the host's */
};

/* One of the caller's iovecs, or several that are adjacent. */
struct pp_message_range {
    char *start;
    size_t length;
    enum pp_memory memory;
};

struct pp_position {
    const struct pp_message_range *range;
    size_t offset; /* within that range */
};

struct pp_message {
    struct pp_pool *pool;
    unsigned flags;
    uint64_t length;
    struct pp_message_range *ranges; /* none is empty, but for one that ends the list */
};

static inline bool pp_message_is_incoming(const struct pp_message *message)
{
    return message->flags & (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC);
}

static inline char *pp_position_address(struct pp_position position)
{
    return position.range->start + position.offset;
}

static inline size_t pp_rest_of_range(struct pp_position position)
{
    return position.range->length - position.offset;
}

static inline void pp_position_advance(struct pp_position *position, size_t length)
{
    position->offset += length;
    while (position->range->length && position->offset >= position->range->length) {
        position->offset -= position->range->length;
        position->range++;
    }
}

static inline size_t pp_offset_in_page(const char *address)
{
    return (uintptr_t)address & (pp_page_size - 1);
}

/* Sets the length and the ranges, for which there must be count + 1 places. */
int pp_message_take_ranges(struct pp_message *message, const struct iovec *iov, size_t count);
/* Sets each range's sort of memory. It finds most bad addresses, and a copy finds the rest. */
int pp_message_examine(struct pp_message *message);
/* Copies a part, which may span several ranges, to the buffer; or from it, if the message is
   incoming. The time is noted in costs, unless that is NULL. */
int pp_message_copy(const struct pp_message *message, struct pp_position position, char *buffer,
                    size_t length, struct pp_costs *costs);

/* Whether the range is PP_MEMORY_PRIVATE now. */
bool pp_memory_is_private(const struct pp_pool *pool, const char *start, size_t length);
bool pp_is_harmless_to_pin(struct pp_position position, size_t length);

#endif

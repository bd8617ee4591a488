/* SPDX-License-Identifier: BSD-3-Clause */
/* The buffers of one side, which come from plain malloc, and what is written in them. */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_BUFFERS_H
#define PP_CONTRIB_TOOLS_PINGPONG_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer_pair {
    char *outgoing;
    char *incoming;
};

struct buffers {
    struct buffer_pair *pairs;
    size_t count;
    size_t size;
    bool churn;
};

/* Keeps the buffers if they are of this kind already. buffers starts out zeroed. */
int buffers_provide(struct buffers *buffers, size_t count, size_t size, bool churn);
void buffers_free(struct buffers *buffers);
/* Frees a pair and allocates it again; counts the buffers that get their old address back. */
int buffers_churn(const struct buffers *buffers, struct buffer_pair *pair, uint64_t *reused);

/* The contents depend on the position and on the number of the message. */
void pattern_write(char *buffer, size_t size, uint64_t message);
size_t pattern_count_wrong(const char *buffer, size_t size, uint64_t message);

#endif

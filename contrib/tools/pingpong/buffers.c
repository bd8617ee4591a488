/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/buffers.h"

#include "contrib/tools/pingpong/failure.h"
#include "opal/util/compiler.h"
#include "opal/util/text.h"

#include <endian.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Churn is to give a buffer's pages back to the kernel and get new ones at the same address, which
   is what makes a cached registration stale. glibc does that for blocks above its threshold, unless
   its heap happens to have the room, so small buffers are padded with pages that nobody touches. */
#define MMAP_THRESHOLD (128 << 10)
#define LEAST_CHURNED_SIZE ((size_t)1 << 20)

#define PATTERN_STEP UINT64_C(0x9e3779b97f4a7c15)

static int allocate(const struct buffers *buffers, char **buffer)
{
    *buffer = malloc(buffers->churn ? PP_MAX(buffers->size, LEAST_CHURNED_SIZE) : buffers->size);
    if (!*buffer)
        return FAIL(-ENOMEM, "out of memory for a buffer of %s", PP_SIZE(buffers->size));
    memset(*buffer, 0, buffers->size); /* so that no page fault is timed */
    return 0;
}

void buffers_free(struct buffers *buffers)
{
    for (size_t i = 0; i < buffers->count; i++) {
        free(buffers->pairs[i].outgoing);
        free(buffers->pairs[i].incoming);
    }
    free(buffers->pairs);
    *buffers = (struct buffers){0};
}

int buffers_provide(struct buffers *buffers, size_t count, size_t size, bool churn)
{
    if (buffers->count == count && buffers->size == size && buffers->churn == churn)
        return 0;
    buffers_free(buffers);
#ifdef M_MMAP_THRESHOLD
    if (churn)
        mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD); /* or the first free would raise it */
#endif
    struct buffer_pair *pairs = calloc(count, sizeof *pairs);
    if (!pairs)
        return fail_to("allocate the list of buffers");
    *buffers = (struct buffers){pairs, count, size, churn};
    for (size_t i = 0; i < count; i++) {
        if (allocate(buffers, &pairs[i].outgoing) || allocate(buffers, &pairs[i].incoming))
            return -ENOMEM;
    }
    return 0;
}

static int reallocate(const struct buffers *buffers, char **buffer, uint64_t *reused)
{
    uintptr_t before = (uintptr_t)*buffer;

    free(*buffer);
    int error = allocate(buffers, buffer);
    *reused += (uintptr_t)*buffer == before;
    return error;
}

int buffers_churn(const struct buffers *buffers, struct buffer_pair *pair, uint64_t *reused)
{
    int error = reallocate(buffers, &pair->outgoing, reused);

    return error ? error : reallocate(buffers, &pair->incoming, reused);
}

/* Spreads the message's number over all bytes of the word. */
static uint64_t first_word(uint64_t message)
{
    uint64_t word = (message + 1) * PATTERN_STEP;

    word = (word ^ word >> 32) * PATTERN_STEP;
    return word ^ word >> 32;
}

void pattern_write(char *buffer, size_t size, uint64_t message)
{
    uint64_t word = first_word(message);
    uint64_t bytes = htole64(word);

    for (; size >= sizeof bytes; buffer += sizeof bytes, size -= sizeof bytes) {
        memcpy(buffer, &bytes, sizeof bytes);
        word += PATTERN_STEP;
        bytes = htole64(word);
    }
    memcpy(buffer, &bytes, size);
}

static size_t count_wrong_in_word(const char *found, size_t size, uint64_t word)
{
    size_t wrong = 0;

    for (size_t i = 0; i < size; i++)
        wrong += (uint8_t)found[i] != (uint8_t)(word >> 8 * i);
    return wrong;
}

size_t pattern_count_wrong(const char *buffer, size_t size, uint64_t message)
{
    uint64_t word = first_word(message);
    size_t wrong = 0;

    for (; size >= sizeof word; buffer += sizeof word, size -= sizeof word) {
        uint64_t bytes = htole64(word);
        if (memcmp(buffer, &bytes, sizeof bytes) != 0)
            wrong += count_wrong_in_word(buffer, sizeof word, word);
        word += PATTERN_STEP;
    }
    return wrong + count_wrong_in_word(buffer, size, word);
}

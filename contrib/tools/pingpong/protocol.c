/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/protocol.h"

#include "contrib/tools/pingpong/failure.h"
#include "opal/util/text.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

/* Far above any true count, and low enough that sums do not overflow. */
#define MAX_EVENTS (UINT64_C(1) << 48)
#define MAX_BATCH_BYTES (UINT64_C(1) << 56)
/* What malloc may add to a buffer: a page for its header. */
#define BUFFER_OVERHEAD 4096

void encode(void *message, size_t size)
{
    for (char *next = message; next < (char *)message + size; next += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, next, sizeof word);
        word = htobe64(word);
        memcpy(next, &word, sizeof word);
    }
}

static void decode(void *message, size_t size)
{
    encode(message, size); /* swapping bytes is its own inverse */
}

static int check_range(const char *what, uint64_t value, uint64_t least, uint64_t most)
{
    if (value >= least && value <= most)
        return 0;
    return FAIL(-EPROTO,
                "the peer sent %" PRIu64 " as %s, which must be from %" PRIu64 " to %" PRIu64,
                value, what, least, most);
}

int decode_hello(struct hello *hello, enum carrier own_carrier)
{
    static const char *const carriers[] = {"a socket", "RDMA"};

    decode(hello, sizeof *hello);
    if (hello->magic != PROTOCOL_MAGIC)
        return FAIL(-EPROTO, "the peer is not a pinpool-pingpong");
    if (hello->version != PROTOCOL_VERSION)
        return FAIL(-EPROTO,
                    "the peer speaks version %" PRIu64 " of the protocol, and this side %d",
                    hello->version, PROTOCOL_VERSION);
    if (check_range("its transport", hello->carrier, 0, CARRIER_COUNT - 1) ||
        check_range("its port", hello->port, 0, UINT16_MAX))
        return -EPROTO;
    if (hello->carrier != own_carrier)
        return FAIL(-EPROTO,
                    "the peer sends over %s, and this side over %s; give both the same "
                    "--mca pin",
                    carriers[hello->carrier], carriers[own_carrier]);
    return 0;
}

uint64_t batch_memory(const struct batch *batch)
{
    return 2 * batch->buffers * (batch->size + BUFFER_OVERHEAD);
}

int decode_batch(struct batch *batch, uint64_t max_memory)
{
    decode(batch, sizeof *batch);
    if (batch->rounds == 0)
        return 0;
    if (check_range("the message size", batch->size, 1, MAX_SIZE) ||
        check_range("the number of rounds", batch->rounds, 1, MAX_ROUNDS) ||
        check_range("the number of rounds", batch->rounds, 1, MAX_BATCH_BYTES / batch->size) ||
        check_range("the number of buffers", batch->buffers, 1, MAX_BUFFERS) ||
        check_range("the mode", batch->mode, 0, MODE_COUNT - 1) ||
        check_range("the churn flag", batch->churn, 0, 1))
        return -EPROTO;
    if (batch_memory(batch) > max_memory)
        return FAIL(-E2BIG, "the peer asks for %s of buffers, but --max-memory is %s",
                    PP_SIZE(batch_memory(batch)), PP_SIZE(max_memory));
    return 0;
}

int decode_tally(struct tally *tally, const struct batch *batch)
{
    uint64_t bytes = batch->rounds * batch->size;
    uint64_t transfers = 2 * batch->rounds;

    decode(tally, sizeof *tally);
    if (check_range("the bytes that it verified", tally->verified_bytes, bytes, bytes) ||
        check_range("the bytes that were wrong", tally->wrong_bytes, 0, bytes) ||
        check_range("its hits", tally->hits, 0, MAX_EVENTS) ||
        check_range("its misses", tally->misses, 0, MAX_EVENTS) ||
        check_range("its evictions", tally->evictions, 0, MAX_EVENTS) ||
        check_range("its invalidations", tally->invalidations, 0, MAX_EVENTS) ||
        check_range("its split transfers", tally->split, 0, transfers) ||
        check_range("its bounced transfers", tally->bounced, 0, transfers) ||
        check_range("its reused addresses", tally->reused_addresses, 0, transfers))
        return -EPROTO;
    return 0;
}

int decode_window(struct window *window, uint64_t bytes_left)
{
    decode(window, sizeof *window);
    if (check_range("a window's length", window->length, 1, bytes_left) ||
        check_range("a window's address", window->address, 0, UINT64_MAX - window->length) ||
        check_range("a window's key", window->key, 0, UINT32_MAX))
        return -EPROTO;
    return 0;
}

void tally_add(struct tally *sum, const struct tally *part)
{
    sum->verified_bytes += part->verified_bytes;
    sum->wrong_bytes += part->wrong_bytes;
    sum->hits += part->hits;
    sum->misses += part->misses;
    sum->evictions += part->evictions;
    sum->invalidations += part->invalidations;
    sum->split += part->split;
    sum->bounced += part->bounced;
    sum->reused_addresses += part->reused_addresses;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* All that a peer of pinpool-pingpong can say: whatever is accepted must be safe to act on. */
#include "test/fuzz/fuzz.h"
#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/protocol.h"

#include <stdbool.h>

#define MAX_MEMORY (UINT64_C(4) << 30)

struct conversation {
    struct hello hello;
    struct batch batch;
    struct window window;
    struct tally tally;
};

static bool accepted(int error)
{
    FUZZ_REQUIRE(!error || strstr(failure(), "the peer"));
    explain("nothing");
    return !error;
}

static void check_batch(const struct batch *batch)
{
    uint64_t bytes;

    FUZZ_REQUIRE(batch->size > 0 && batch->buffers > 0 && batch->mode < MODE_COUNT);
    FUZZ_REQUIRE(!__builtin_mul_overflow(batch->size, batch->buffers, &bytes));
    FUZZ_REQUIRE(bytes <= MAX_MEMORY / 2);
    FUZZ_REQUIRE(!__builtin_mul_overflow(batch->size, batch->rounds, &bytes));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct conversation wire = {0};

    if (size)
        memcpy(&wire, data, size < sizeof wire ? size : sizeof wire);
    struct conversation said = wire;
    if (!accepted(decode_hello(&said.hello, CARRIER_RDMA)))
        return 0;
    FUZZ_REQUIRE(said.hello.port <= UINT16_MAX && said.hello.carrier == CARRIER_RDMA);

    if (!accepted(decode_batch(&said.batch, MAX_MEMORY)) || !said.batch.rounds)
        return 0;
    check_batch(&said.batch);

    if (!accepted(decode_window(&said.window, said.batch.size)))
        return 0;
    FUZZ_REQUIRE(said.window.length <= said.batch.size && said.window.key <= UINT32_MAX);
    FUZZ_REQUIRE(said.window.address + said.window.length > said.window.address);

    if (!accepted(decode_tally(&said.tally, &said.batch)))
        return 0;
    FUZZ_REQUIRE(said.tally.wrong_bytes <= said.tally.verified_bytes);
    FUZZ_REQUIRE(said.tally.verified_bytes == said.batch.size * said.batch.rounds);

    encode(&said, sizeof said);
    FUZZ_REQUIRE(memcmp(&said, &wire, sizeof wire) == 0);
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* A kind from outside the library, for an imaginary accelerator. It does not link with libpinpool.
 */
#include "test/integration/kind/tagged.h"

PINPOOL_API struct tagged tagged;

static int classify(void *context, struct pinpool_memory *memory)
{
    (void)context;
    if (memory->descriptor >= 0 || memory->start - tagged.start >= tagged.length)
        return 0;
    memory->start = tagged.start;
    memory->length = tagged.length;
    memory->traits = PINPOOL_MEMORY_FOREIGN;
    return tagged.classify_error ? tagged.classify_error : 1;
}

static int stamp(void *context, const struct pinpool_memory *memory, struct pinpool_token *token)
{
    (void)context, (void)memory;
    token->words[0] = tagged.tag;
    tagged.tokens += !tagged.stamp_error;
    return tagged.stamp_error;
}

static int is_valid(void *context, const struct pinpool_token *token, uint64_t start,
                    uint64_t length)
{
    (void)context, (void)start, (void)length;
    if (tagged.on_check)
        tagged.on_check();
    return token->words[0] == tagged.tag;
}

static void drop(const struct pinpool_token *token)
{
    (void)token;
    tagged.tokens--;
}

static int open_kind(const struct pinpool_host *host, struct pinpool_kind *kind)
{
    (void)host;
    kind->classify = classify;
    kind->stamp = stamp;
    kind->is_valid = is_valid;
    kind->drop = drop;
    return 0;
}

PINPOOL_API const struct pinpool_kind_component pinpool_kind_tagged_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 50,
             .framework = "kind",
             .name = "tagged",
             .summary = "A test's memory"},
    .open = open_kind,
};

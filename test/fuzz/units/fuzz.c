/* SPDX-License-Identifier: BSD-3-Clause */
/* The value of LimitMEMLOCK=. Whole units, with sections and drop-ins, are the machine target's. */
#include "test/fuzz/fuzz.h"
#include "contrib/tools/doctor/units.h"

#include <inttypes.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pp_rlimit limit, again;
    char text[64];

    if (!parse_unit_limit((struct pp_span){(const char *)data, size}, &limit))
        return 0;
    FUZZ_REQUIRE(limit.soft <= limit.hard);
    if (limit.hard == UINT64_MAX)
        return 0;
    (void)snprintf(text, sizeof text, "%" PRIu64 ":%" PRIu64, limit.soft, limit.hard);
    FUZZ_REQUIRE(parse_unit_limit(pp_span_of(text), &again));
    FUZZ_REQUIRE(again.soft == limit.soft && again.hard == limit.hard);
    return 0;
}

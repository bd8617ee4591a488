/* SPDX-License-Identifier: BSD-3-Clause */
/* One line of limits.conf. The spelling that the doctor suggests must itself need no remark. */
#include "test/fuzz/fuzz.h"
#include "contrib/tools/doctor/limits_line.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct limits_line typed, corrected;

    parse_limits_line((struct pp_span){(const char *)data, size}, &typed);
    if (!typed.is_relevant || typed.exempts)
        return 0;
    FUZZ_REQUIRE(typed.sets || typed.misreading[0]);
    parse_limits_line(pp_span_of(typed.correction), &corrected);
    FUZZ_REQUIRE(corrected.sets && !corrected.misreading[0]);
    return 0;
}

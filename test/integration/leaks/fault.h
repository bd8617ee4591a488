/* SPDX-License-Identifier: BSD-3-Clause */
/* One failure to be injected. It lives in memory that the test shares with its child. */
#ifndef PP_TEST_INTEGRATION_LEAKS_FAULT_H
#define PP_TEST_INTEGRATION_LEAKS_FAULT_H

#include <stdatomic.h>
#include <stdbool.h>

struct fault {
    _Atomic bool armed;     /* by the child, around the calls under test */
    _Atomic long countdown; /* the chances to let pass; below 0 once it has struck */
    long system_call;       /* the number of the one that it struck */
};

static inline bool fault_strikes(struct fault *fault)
{
    return fault->armed && fault->countdown-- == 0;
}

#endif

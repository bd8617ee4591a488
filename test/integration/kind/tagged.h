/* SPDX-License-Identifier: BSD-3-Clause */
/* What a test shares with the kind in tagged.c. */
#ifndef PP_TEST_INTEGRATION_KIND_TAGGED_H
#define PP_TEST_INTEGRATION_KIND_TAGGED_H

#include <pinpool/component_kind.h>

struct tagged {
    /* The test sets these. The memory is one allocation, whose tag changes when it is replaced. */
    uint64_t start;
    uint64_t length;
    uint64_t tag;
    int classify_error;
    int stamp_error;
    void (*on_check)(void);

    _Atomic int tokens; /* stamped and not yet dropped */
};

#endif

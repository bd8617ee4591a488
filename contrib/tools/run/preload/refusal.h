/* SPDX-License-Identifier: BSD-3-Clause */
/* What follows when the device refuses a call. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_REFUSAL_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_REFUSAL_H

#include "contrib/tools/run/preload/exports.h"

#include <stdatomic.h>
#include <stdbool.h>

/* One for each kind of call, since some programs retry for ever and each kind gets one line. */
struct pp_run_call {
    const char *name;
    atomic_bool explained;
};

/* Of one call. It starts as zero. */
struct pp_run_tries {
    unsigned attempts;
    bool found_no_room; /* at the last attempt */
};

/* Call it with the refusal still in errno, which it keeps. It makes room and returns true, or else
   names the limit. bytes is what the call would have pinned, if known. */
bool pp_run_may_retry(struct pp_run_call *call, struct ibv_context *context, size_t bytes,
                      struct pp_run_tries *tries);

#endif

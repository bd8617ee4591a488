/* SPDX-License-Identifier: BSD-3-Clause */
/* Which slots of a buffer table are free. Safe from any thread. */
#ifndef PP_MCA_PIN_URING_SLOTS_H
#define PP_MCA_PIN_URING_SLOTS_H

#include "mca/pin/uring/ring.h"

struct pp_slots {
    unsigned first;
    unsigned count;
    _Atomic uint64_t taken[PP_URING_MAX_SLOTS / 64]; /* bit 0 is the slot first */
};

/* The lowest free slot, or -ENOMEM. */
int pp_slots_take(struct pp_slots *slots);
void pp_slots_give_back(struct pp_slots *slots, unsigned slot);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/pin/uring/slots.h"

#include <errno.h>
#include <stdatomic.h>

int pp_slots_take(struct pp_slots *slots)
{
    for (unsigned word = 0; word * 64 < slots->count; word++) {
        uint64_t taken = slots->taken[word];
        while (~taken) {
            unsigned bit = (unsigned)__builtin_ctzll(~taken);
            if (word * 64 + bit >= slots->count)
                break;
            if (atomic_compare_exchange_weak(&slots->taken[word], &taken,
                                             taken | UINT64_C(1) << bit))
                return (int)(slots->first + word * 64 + bit);
        }
    }
    return -ENOMEM;
}

void pp_slots_give_back(struct pp_slots *slots, unsigned slot)
{
    unsigned index = slot - slots->first;

    atomic_fetch_and(&slots->taken[index / 64], ~(UINT64_C(1) << index % 64));
}

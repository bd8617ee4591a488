/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mappings that are known to be watched, so that a miss in one makes no system call. The set is
 * bounded, and has a leaf lock of its own.
 */
#ifndef PP_MCA_MONITOR_BASE_KNOWN_H
#define PP_MCA_MONITOR_BASE_KNOWN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Reasons why not every request may be cached in a range. */
enum {
    PP_NEEDS_VOUCHING = 1,
    PP_NEEDS_PROMPT_MONITOR = 2 /* a late monitor would miss some changes to it */
};

struct pp_known_range {
    uintptr_t start;
    uintptr_t end;
    uint32_t monitors; /* a bit for each one that it has been through */
    unsigned needs;
};

/* A mapping is examined with no lock held. Meanwhile, each release narrows the window around the
   page, and only what is left in the window is remembered. */
struct pp_examination {
    uintptr_t page;
    uintptr_t window_start;
    uintptr_t window_end;
    struct pp_examination *next;
};

/* Rises whenever something known stops being true. Never 0. */
extern _Atomic uint64_t pp_known_generation __attribute__((visibility("hidden")));

bool pp_known_find(uintptr_t page, struct pp_known_range *range);

void pp_known_begin(struct pp_examination *examination, uintptr_t page);
/* Clips the range to the window and remembers it. False if the page itself was released, or if
   range is NULL. */
bool pp_known_finish(struct pp_examination *examination, struct pp_known_range *range);

void pp_known_forget(uintptr_t start, uintptr_t end);
void pp_known_forget_monitors(uint32_t monitors);
/* Forgets one range and returns it; false once none is left. Together they cover all that was
   ever remembered and has not been forgotten. */
bool pp_known_take(uintptr_t *start, uintptr_t *end);

void pp_known_clear(void);
void pp_known_reset_in_child(void);

#endif

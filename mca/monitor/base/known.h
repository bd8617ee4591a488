/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mappings that are known to be watched, so that a miss in one makes no system call. Forgetting
 * a mapping is always safe: the next miss examines it again. The set is bounded, and has a leaf
 * lock of its own. Hooks use only the "try" calls, which give up if that stays busy.
 *
 * It also has the private mappings that a monitor has seen being made. These are not watched yet,
 * but the kernel need not be asked what they are.
 */
#ifndef PP_MCA_MONITOR_BASE_KNOWN_H
#define PP_MCA_MONITOR_BASE_KNOWN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How often a hook tries a busy lock: for a few microseconds, which outlasts most holders that are
   running. */
#define PP_LOCK_TRIES 200

struct pp_known_range {
    uintptr_t start;
    uintptr_t end;
    uint32_t monitors;   /* a bit for each monitor that was asked to watch it */
    uint32_t seen_by;    /* the monitor that saw this private mapping being made, or 0 */
    bool needs_vouching; /* it is not private, or not writable */
};

/* A miss examines the mapping around a page with no lock held, so parts of that mapping may be
   released meanwhile. The window starts as the whole address space, and each release cuts it back
   towards the page. Only the part of the mapping that is still in the window is remembered. */
struct pp_examination {
    uintptr_t page;
    uintptr_t window_start;
    uintptr_t window_end;
    struct pp_examination *next;
};

/* Rises whenever a copy of something known may no longer be relied on. Never 0. */
extern _Atomic uint64_t pp_known_generation __attribute__((visibility("hidden")));

/* True, with its range, if those monitors watch the page. Otherwise an examination has begun, and
   the range is what is known of the page, or all zero. */
bool pp_known_find_or_begin(struct pp_examination *examination, uintptr_t page, uint32_t monitors,
                            bool vouched, struct pp_known_range *range);
/* Clips the range to the window and remembers it. False if the page itself was released, or if
   range is NULL. */
bool pp_known_finish(struct pp_examination *examination, struct pp_known_range *range);

/* It does nothing if the generation has risen, or the set is full. */
void pp_known_try_add_private(uintptr_t start, uintptr_t end, uint32_t seen_by,
                              uint64_t generation);

void pp_known_forget(uintptr_t start, uintptr_t end);
bool pp_known_try_forget(uintptr_t start, uintptr_t end);
void pp_known_forget_monitors(uint32_t monitors);
void pp_known_clear(void);
void pp_known_reset_in_child(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What differs between processors. A site is the one instruction that is replaced by a jump to a
 * stub. As it is only one, no thread can be in the middle of it, and a thread that is blocked in
 * the system call returns to code that has not changed.
 */
#ifndef PP_MCA_MONITOR_HOOKS_ARCH_H
#define PP_MCA_MONITOR_HOOKS_ARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PP_STUB_SIZE 64
#define PP_ANY_SYSCALL (-1L) /* as in syscall() */

/* The distance that a jump can surely cover. */
extern const uintptr_t pp_arch_reach;

struct pp_site {
    uint8_t *at;
    uint8_t *call; /* the system call instruction. The stub repeats all from `at` up to it */
};

/* The first site in the range that makes this system call, in the way that libc does; or NULLs. */
struct pp_site pp_arch_find_site(uint8_t *start, const uint8_t *end, long number);
/* Whether the site still has the instructions that a scan of its file found. */
bool pp_arch_is_unpatched(struct pp_site site);
/* The stub passes the calls that pp_intercepted names to pp_intercept(), and preserves every
   register that the system call would. */
void pp_arch_write_stub(uint8_t *stub, struct pp_site site);
/* The site must be writable. Other threads may be running it. Returns 0 or a negative errno. */
int pp_arch_redirect(uint8_t *site, const uint8_t *stub);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* The code in libc and the loader that is hooked, and who else changes it. */
#ifndef PP_MCA_MONITOR_HOOKS_LIBC_H
#define PP_MCA_MONITOR_HOOKS_LIBC_H

#include <stdbool.h>
#include <stdint.h>

/* False if libc is not a shared glibc. The other calls must not be made then. */
bool pp_libc_is_located(void);
/* Whether the address lies in the code of libc or of the loader. */
bool pp_libc_has(uintptr_t address);
/* Hooks every site that is not patched yet. Returns 0 or a negative errno. */
int pp_libc_hook(void);
/* Whether the functions differ from what pp_libc_hook() left. */
bool pp_libc_has_changed(void);
/* Whether we have hooked brk and nobody has patched it since. */
bool pp_libc_brk_is_ours(void);

/* For an mprotect. Returns whether the range holds hooked code. */
bool pp_libc_note_rights(uintptr_t start, uintptr_t end, bool writable);
/* Whether somebody has made hooked code writable, and so may be changing it. */
bool pp_libc_is_writable(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking the kernel whether pages are in this process's page tables. */
#ifndef PP_MCA_KIND_SHARED_PAGEMAP_H
#define PP_MCA_KIND_SHARED_PAGEMAP_H

#include <stdbool.h>
#include <stdint.h>

/* The process has one descriptor for this, from the first pp_pagemap_is_usable() until the last
   user leaves. */
void pp_pagemap_join(void);
void pp_pagemap_leave(void);

/* If it is not, the log says why, once. */
bool pp_pagemap_is_usable(void);
/* Takes whole pages, which must be mapped. False if one is missing, or if the kernel cannot be
 * asked. */
bool pp_pagemap_all_present(uintptr_t start, uintptr_t end);

#endif
